const RETRY_MS = 1000;
const ANSWER_MS = 10000;
const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));

// Gradio's server functions resolve to undefined on any failure, so only a reply counts as one.
async function insist(call, onSilence) {
  for (;;) {
    const reply = await Promise.race([call().catch(() => {}), pause(ANSWER_MS)]);
    if (reply && !reply.other_study) return reply;
    onSilence(reply);
    await pause(RETRY_MS);
  }
}

// A browser may forbid storage. Votes then wait in memory alone.
const storage = (() => {
  try {
    localStorage.setItem("gnbias.probe", "");
    localStorage.removeItem("gnbias.probe");
    return localStorage;
  } catch {
    return {};
  }
})();

// Votes on their way to the server: sent one at a time, in order, until each is acknowledged.
// Each has a storage key of its own, so they outlive a reload and two tabs cannot overwrite them.
class Outbox {
  constructor(study, onChange) {
    this.study = study;
    this.prefix = `gnbias.vote.${study}.`;
    this.onChange = onChange;
    this.trouble = null;
    this.lastTime = 0;
    const keys = Object.keys(storage).filter((key) => key.startsWith(this.prefix));
    this.votes = keys.sort().map((key) => JSON.parse(storage[key]));
    this.sending = null;
  }

  add(reviewer, item, label) {
    this.lastTime = Math.max(Date.now(), this.lastTime + 1);
    const random = crypto.getRandomValues(new Uint32Array(2)).join("-");
    const vote = { study: this.study, token: `${this.lastTime}-${random}`, reviewer, item, label };
    this.votes.push(vote);
    storage[this.prefix + vote.token] = JSON.stringify(vote);
    this.flush();
  }

  flush() {
    this.sending ??= this.sendAll().finally(() => {
      this.sending = null;
      if (this.votes.length) this.flush();
    });
    return this.sending;
  }

  async sendAll() {
    while (this.votes.length) {
      const vote = this.votes[0];
      const reply = await insist(
        () => server.save(vote),
        (refusal) => {
          this.trouble = refusal ? "the server now has another database" : "the server does not answer";
          this.onChange({}, vote);
        },
      );
      this.trouble = null;
      this.votes.shift();
      delete storage[this.prefix + vote.token];
      this.onChange(reply, vote);
    }
  }
}
