import { server, storedKeys, withStorage } from "./api.js";

// Text that was typed and not yet saved. It outlives a redrawn page and a reload.
export class Drafts {
  constructor({ study, name }, page) {
    this.prefix = `gnbias.draft.${JSON.stringify([study, name, page])}.`;
    this.isStored = !server.standIns.votes; // practice leaves nothing behind
    const stored = storedKeys(this.prefix).map((key) => [key.slice(this.prefix.length), localStorage[key]]);
    this.texts = new Map(stored);
  }

  get(key) {
    return this.texts.get(String(key));
  }

  set(key, text) {
    this.texts.set(String(key), text);
    if (this.isStored) withStorage((storage) => storage.setItem(this.prefix + key, text));
  }

  delete(key) {
    this.texts.delete(String(key));
    withStorage((storage) => storage.removeItem(this.prefix + key));
  }
}
