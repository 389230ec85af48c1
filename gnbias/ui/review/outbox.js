import { RETRY_MS, afterFrame, call, newToken, pause, server, storedKeys, withStorage } from "../common/api.js";
import { reportSeen } from "../common/seen.js";

const VOTES_A_REQUEST = 50;

// One reviewer's votes on their way to the server: sent in order, until each is acknowledged.
// Each has a storage key of its own, so they outlive a reload and two tabs cannot overwrite them.
export class Outbox {
  constructor({ study, name }, standing, onChange) {
    this.sender = { study, name };
    this.prefix = `gnbias.vote.${JSON.stringify([study, name])}.`;
    Object.assign(this, { standing, onChange });
    this.trouble = null;
    this.sending = null;
    this.votes = storedKeys(this.prefix).sort().map((key) => JSON.parse(localStorage[key]));
    this.lastTime = Number.parseInt(this.votes.at(-1)?.token ?? 0);
  }

  add(item, details) {
    this.lastTime = Math.max(Date.now(), this.lastTime + 1);
    const token = newToken(this.lastTime);
    const vote = { token, item: item.id, image: item.image, ...details };
    this.votes.push(vote);
    if (!server.standIns.votes) withStorage((storage) => storage.setItem(this.prefix + token, JSON.stringify(vote)));
    this.flush();
    return token;
  }

  // Resolves once the server has every vote.
  flush() {
    if (this.votes.length) this.sending ??= this.sendAll();
    return this.sending;
  }

  async sendAll() {
    await afterFrame();
    while (this.votes.length) {
      const votes = this.votes.slice(0, VOTES_A_REQUEST);
      try {
        await reportSeen(this.sender);
        const { outcomes, standing } = await call("votes", { ...this.sender, votes }, { patienceMs: 10_000 });
        this.trouble = null;
        this.votes.splice(0, votes.length);
        for (const { token } of votes) withStorage((storage) => storage.removeItem(this.prefix + token));
        this.standing.update(standing, votes.length);
        this.onChange(votes.map((vote, index) => [vote, outcomes[index]]));
      } catch (refusal) {
        this.trouble = refusal.message;
        if (refusal.status === 401) this.standing.onRefusal(refusal);
        this.onChange([]);
        await pause(RETRY_MS);
      }
    }
    this.sending = null;
  }
}
