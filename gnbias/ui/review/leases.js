import { callUntilAnswered } from "../common/api.js";
import { reportSeen, reportedSeen } from "../common/seen.js";
import { preload } from "./pictures.js";

const KEEP_AHEAD = 16;
const REFILL_UNDER = 12;
const RENEW_MS = 30_000;

// The people leased to this reviewer, with their pictures loaded ahead.
export class Leases {
  constructor(outbox, { onSilence, onRefusal, onSeen }) {
    Object.assign(this, { outbox, onSilence, onRefusal, onSeen });
    this.upcoming = [];
    this.unreadable = [];
    this.idle = null; // why the server had no more
    this.askedAt = 0;
    this.asking = null;
  }

  get next() {
    return this.upcoming[0];
  }

  putBack(item) {
    this.upcoming = [item, ...this.upcoming.filter(({ id }) => id !== item.id)];
  }

  remove(item) {
    this.upcoming = this.upcoming.filter(({ id }) => id !== item.id);
  }

  // Only work renews the leases, so a page that is left open soon holds nothing.
  topUp() {
    if (this.upcoming.length < REFILL_UNDER || Date.now() - this.askedAt > RENEW_MS) return this.ask();
  }

  ask() {
    this.asking ??= this.request().catch(this.onRefusal).finally(() => (this.asking = null));
    return this.asking;
  }

  async request() {
    const unsaved = () => this.outbox.votes.map((vote) => vote.item);
    // In the order of answering, by which the server places its check items.
    const held = () => [...new Set([...unsaved(), ...this.upcoming.map(({ id }) => id)])];
    const [holding, inFlight] = [held(), unsaved()];
    const count = Math.max(KEEP_AHEAD - this.upcoming.length, 0);
    const asked = { ...this.outbox.sender, count, holding, passed: this.unreadable };
    const { items, lost, seen, idle, loaded } = await callUntilAnswered("items", asked, this.onSilence, () => reportSeen(this.outbox.sender));
    // The study may have gained a picture whose captions this browser showed before.
    const hasGrown = loaded !== (this.loaded ?? loaded);
    if (hasGrown) reportedSeen.clear();
    Object.assign(this, { loaded, askedAt: hasGrown ? 0 : Date.now() });
    this.idle = idle;
    // The first stays even if it was lost: no picture changes under a reviewer's eyes.
    this.upcoming = this.upcoming.filter(({ id }, place) => !place || !lost.includes(id) || inFlight.includes(id));
    const known = held();
    this.upcoming.push(...items.filter(({ id }) => !known.includes(id)));
    this.onSeen((item) => seen.includes(item.id));
    this.upcoming.forEach(preload);
  }
}
