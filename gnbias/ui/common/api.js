// The practice set changes both. `standIns` are by path: what answers in the server's place.
export const server = { root: "/study-api", standIns: {} };
export const RETRY_MS = 1000;
export const part = (name) => document.querySelector(`[data-part="${name}"]`);
export const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));
// A hidden tab draws no frames.
export const afterFrame = () => Promise.race([new Promise(requestAnimationFrame), pause(100)]).then(() => pause(0));

// `status` is 0 where the server did not answer. `upstream` says that another server failed ours.
export class Refusal extends Error {
  constructor(status, message, upstream = false) {
    super(message);
    Object.assign(this, { status, upstream });
    this.mayPass = status === 0 || status === 429 || status >= 500;
  }
}

// Resolves only to a whole, good reply.
export async function request(path, options, as) {
  try {
    const response = await fetch(`${server.root}/${path}`, options);
    if (response.ok) return await response[as]();
    const { problem, upstream } = await response.json().catch(() => ({}));
    // Without a problem of ours, this may be a proxy's answer while the app restarts.
    throw problem ? new Refusal(response.status, problem, upstream) : new Refusal(500, `the server answered with error ${response.status}`);
  } catch (error) {
    throw error instanceof Refusal ? error : new Refusal(0, "the server does not answer");
  }
}

export async function call(path, body = {}, { patienceMs = 600_000, as = "json", keepalive } = {}) {
  if (Object.hasOwn(server.standIns, path)) return server.standIns[path](body);
  const headers = { "Content-Type": "application/json" };
  return request(path, { method: "POST", headers, body: JSON.stringify(body), signal: AbortSignal.timeout(patienceMs), keepalive }, as);
}

// For calls that do no harm if repeated: tries until the server gives a yes or a no.
export async function callUntilAnswered(path, body, onSilence = () => {}, first = () => {}) {
  for (;;) {
    try {
      await first();
      return await call(path, body, { patienceMs: 10_000 });
    } catch (refusal) {
      if (!refusal.mayPass) throw refusal;
      onSilence(refusal);
      await pause(RETRY_MS);
    }
  }
}

export const sentence = ({ message }) => `${message.replace(/^[a-z](?!\S*[/.]\w)/, (first) => first.toUpperCase())}${/[.?]$/.test(message) ? "" : "."}`;
export const make = (tag, properties, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
};
export const invitationCode = (link) => link.split("invite=").pop().trim();
export const newToken = (time = Date.now()) => [time, ...crypto.getRandomValues(new Uint32Array(2))].join("-");

// A browser may forbid storage, or have filled it. What would go there then lives in memory alone.
export function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

export const storedKeys = (prefix) => withStorage((storage) => Object.keys(storage).filter((key) => key.startsWith(prefix))) ?? [];

export const newSecret = () => [...crypto.getRandomValues(new Uint8Array(24))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
export const numberIn = (fields, name) => (fields.get(name) === "" ? null : Number(fields.get(name)));
export const save = (blob, download) => make("a", { href: URL.createObjectURL(blob), download }).click();

export async function copyFrom(field, button) {
  field.focus();
  field.select();
  // A page that is not on HTTPS or loopback has no clipboard.
  const isCopied = await navigator.clipboard?.writeText(field.value).then(() => true, () => false);
  button.textContent = isCopied ? "Copied" : "Now press Ctrl-C";
}
