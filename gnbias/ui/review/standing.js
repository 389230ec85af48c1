import { call, pause, withStorage } from "../common/api.js";

const POLL_MS = 10_000;

// Where the server says that someone stands: how many of their votes it holds, whether the lead has
// stopped them, and when the study was last restored. An open page has to notice the last two.
export class Standing {
  constructor({ study, name }, { onRestore, onStopChange = () => {}, onRefusal }) {
    Object.assign(this, { sender: { study, name }, onRestore, onStopChange, onRefusal, now: null, most: 0 });
    this.key = `gnbias.saved.${JSON.stringify([study, name])}`;
  }

  // Only a restore takes votes out of the log. Answering again, or a merge, makes up for them.
  get dropped() {
    return this.now ? this.most - this.now.votes : 0;
  }

  // `added` is how many votes the same reply has acknowledged.
  update(next, added = 0) {
    const before = this.now;
    const isRestored = before && before.restored_at !== next.restored_at;
    // Replies may come out of order.
    this.now = before && !isRestored ? { ...next, votes: Math.max(before.votes, next.votes) } : next;
    const known = Math.max(this.most, Number(withStorage((storage) => storage.getItem(this.key))) || 0);
    this.most = Math.max(known + (isRestored ? added : 0), next.votes);
    if (this.most) withStorage((storage) => storage.setItem(this.key, this.most));
    if (isRestored) this.onRestore();
    else if (before && before.stopped !== next.stopped) this.onStopChange();
  }

  async ask() {
    this.update(await call("standing", this.sender, { patienceMs: 10_000 }));
  }

  async watch() {
    const look = () => document.hidden || this.ask().catch((refusal) => refusal.mayPass || this.onRefusal(refusal));
    addEventListener("focus", look);
    for (;;) await pause(POLL_MS).then(look);
  }
}
