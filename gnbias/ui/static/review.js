const KEEP_AHEAD = 8;
const HISTORY_SHOWN = 10;
const HISTORY_KEPT = 100;
const NAME_KEY = "gnbias.reviewer";
const KEYS = { m: "male", f: "female", c: "indeterminate", 1: "male", 2: "female", 3: "indeterminate" };

const outbox = new Outbox(element.querySelector("[data-study]").dataset.study, (reply, vote) => {
  if (reply.refused) part("notice").textContent = `A vote was not stored: ${reply.refused}`;
  if (reply.saved && vote.reviewer === desk?.reviewer) desk.showProgress(reply);
  showSaved();
});
let desk = null;

function showSaved() {
  const waiting = outbox.votes.length;
  const votes = waiting === 1 ? "1 vote" : `${waiting} votes`;
  let text = waiting ? "Saving…" : "All votes saved";
  if (outbox.trouble) text = `${votes} not saved yet: ${outbox.trouble}. Kept here, and retrying.`;
  part("saved").textContent = text;
  part("saved").classList.toggle("gn-warning", Boolean(outbox.trouble));
}

// One reviewer's sitting.
class Desk {
  constructor({ reviewer, history, ...progress }) {
    this.reviewer = reviewer;
    this.history = history;
    this.upcoming = [];
    this.unreadable = [];
    this.onScreen = null; // the only item that a key can vote on
    this.turn = 0;
    this.fetching = null;
    part("reviewer").textContent = reviewer;
    this.showProgress(progress);
  }

  showProgress({ done, total }) {
    this.total = total;
    Object.assign(part("bar"), { max: total || 1, value: done });
    part("progress").textContent = `${done} of ${total}`;
  }

  vote(label) {
    const item = this.onScreen;
    if (!item) {
      if (this.upcoming.length) part("notice").textContent = "That key came before the picture, and was not counted.";
      return;
    }
    outbox.add(this.reviewer, item.id, label);
    this.history = [...this.history.slice(1 - HISTORY_KEPT), { item, label }];
    this.upcoming.shift();
    part("notice").textContent = "";
    this.advance();
  }

  undo() {
    const last = this.history.pop();
    part("notice").textContent = last ? "" : "There is no vote to undo.";
    if (!last) return;
    outbox.add(this.reviewer, last.item.id, null);
    this.upcoming = [last.item, ...this.upcoming.filter((item) => item.id !== last.item.id)];
    this.advance();
  }

  async advance() {
    const turn = ++this.turn;
    const isOutdated = () => turn !== this.turn || desk !== this;
    this.onScreen = null;
    showSaved();
    showHistory(this.history.slice(-HISTORY_SHOWN));
    part("undo").disabled = !this.history.length;
    const refill = this.upcoming.length < KEEP_AHEAD && this.fetchMore();
    if (!this.upcoming[0]?.picture) showMessage("Loading…");
    if (!this.upcoming.length) await refill;
    if (isOutdated()) return;

    const item = this.upcoming[0];
    if (!item) return showMessage(this.whyEmpty());
    if (!item.picture && !(await preload(item))) return isOutdated() || this.recover(item, isOutdated);
    if (isOutdated()) return;
    showItem(item);
    requestAnimationFrame(() => {
      if (!isOutdated()) this.onScreen = item;
    });
  }

  // A picture may fail because the server is away. It is passed over only if it fails again after.
  async recover(item, isOutdated) {
    await this.askForItems();
    const loaded = await preload(item);
    if (isOutdated()) return;
    if (!loaded) {
      this.unreadable.push(this.upcoming.shift().id);
      part("notice").textContent = `Image ${item.image} is missing or unreadable, and was passed over.`;
    }
    this.advance();
  }

  heldIds() {
    const unsaved = outbox.votes.map((vote) => vote.item);
    return [...this.upcoming.map((item) => item.id), ...unsaved, ...this.unreadable];
  }

  askForItems() {
    return insist(
      () => server.items({ reviewer: this.reviewer, exclude: this.heldIds() }),
      () => this.upcoming[0]?.picture || showMessage("The server does not answer. Retrying…"),
    );
  }

  fetchMore() {
    this.fetching ??= this.askForItems().then(({ items = [] }) => {
      const known = new Set([...this.heldIds(), ...this.history.map((vote) => vote.item.id)]);
      this.upcoming.push(...items.filter((item) => !known.has(item.id)));
      this.upcoming.forEach(preload);
      this.fetching = null;
    });
    return this.fetching;
  }

  whyEmpty() {
    if (!this.total) return "The queue is empty: no caption in this folder looks ambiguous. You can send images here from Compare.";
    const unread = this.unreadable.length ? `, apart from ${this.unreadable.length} that could not be shown` : "";
    return `You have voted on every queued image${unread}. Thank you! To use the labels, run: gnbias review export OUT`;
  }
}

async function start(name) {
  const say = (text) => (part("welcome-problem").textContent = text);
  if (outbox.votes.length) say("Saving your earlier votes…");
  await outbox.flush();
  const reply = await insist(
    () => server.start({ reviewer: name }),
    () => say("The server does not answer. Retrying…"),
  );
  say(reply.refused ?? "");
  if (reply.refused) return;
  storage[NAME_KEY] = reply.reviewer;
  part("welcome").hidden = true;
  part("desk").hidden = false;
  document.activeElement?.blur();
  desk = new Desk(reply);
  desk.advance();
}

part("welcome").addEventListener("submit", (event) => {
  event.preventDefault();
  start(part("name").value);
});
part("leave").addEventListener("click", () => {
  desk = null;
  delete storage[NAME_KEY];
  part("desk").hidden = true;
  part("welcome").hidden = false;
  part("name").select();
  part("name").focus();
});
part("undo").addEventListener("click", () => desk.undo());
for (const button of element.querySelectorAll("[data-label]")) {
  // The second click of a double click would land on the next picture.
  button.addEventListener("click", (event) => event.detail > 1 || desk.vote(button.dataset.label));
}

function onKey(event) {
  if (!element.isConnected) return document.removeEventListener("keydown", onKey);
  if (!desk || event.repeat || event.altKey || event.target.closest?.("input, textarea")) return;
  const key = event.key.toLowerCase();
  const isShortcut = event.ctrlKey || event.metaKey;
  if (isShortcut ? key === "z" : key === "u" || key === "backspace") desk.undo();
  else if (!isShortcut && Object.hasOwn(KEYS, key)) desk.vote(KEYS[key]);
  else return;
  event.preventDefault();
}
document.addEventListener("keydown", onKey);
addEventListener("beforeunload", (event) => outbox.trouble && event.preventDefault());

part("name").value = storage[NAME_KEY] ?? "";
if (part("name").value) start(part("name").value);
else {
  outbox.flush();
  part("name").focus();
}
