let apiRoot = "/study-api";
let standIns = {}; // by path: what answers in the server's place
const RETRY_MS = 1000;
const part = (name) => element.querySelector(`[data-part="${name}"]`);
const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));
// A hidden tab draws no frames.
const afterFrame = () => Promise.race([new Promise(requestAnimationFrame), pause(100)]).then(() => pause(0));

// `status` is 0 where the server did not answer.
class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
    this.mayPass = status === 0 || status === 429 || status >= 500;
  }
}

// Resolves only to a whole, good reply.
async function call(path, body = {}, { patienceMs = 600_000, as = "json", keepalive } = {}) {
  if (Object.hasOwn(standIns, path)) return standIns[path](body);
  try {
    const response = await fetch(`${apiRoot}/${path}`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(patienceMs),
      keepalive,
    });
    if (response.ok) return await response[as]();
    const { problem } = await response.json();
    if (problem) throw new Refusal(response.status, problem);
  } catch (error) {
    if (error instanceof Refusal) throw error;
  }
  throw new Refusal(0, "the server does not answer");
}

// For calls that do no harm if repeated: tries until the server gives a yes or a no.
async function insist(path, body, onSilence = () => {}) {
  for (;;) {
    try {
      return await call(path, body, { patienceMs: 10_000 });
    } catch (refusal) {
      if (!refusal.mayPass) throw refusal;
      onSilence(refusal);
      await pause(RETRY_MS);
    }
  }
}

const sentence = ({ message }) => `${message[0].toUpperCase()}${message.slice(1)}.`;
