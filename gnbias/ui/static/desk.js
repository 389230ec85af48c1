const HISTORY_SHOWN = 12;
const PICTURES_KEPT = 30;
const POLL_MS = 3000;
const RECOUNT_MS = 30_000;
const WHY_IDLE = {
  nothing_queued: "Nothing is queued. The lead can widen the study on the Study page, and anyone can send images here from Compare.",
  complete: "Every queued person has all their votes. Thank you!",
  others_needed: "You have answered everyone who needs you. Thank you! The rest wait for other reviewers.",
  practised: "That was the practice set. A real study works just the same, and keeps your answers.",
  held: "The last people are with other reviewers. Any that they leave will appear here.",
};

// One reviewer's sitting: the queue ahead, their history behind, and which of them is on screen.
class Desk {
  constructor(outbox, history, onRefusal) {
    Object.assign(this, { outbox, history, onRefusal }); // the history is newest first
    this.stage = new Stage();
    this.supply = new Supply(outbox, {
      onSilence: (refusal) => this.stage.item || this.stage.say(`${sentence(refusal)} Retrying…`),
      onRefusal,
    });
    this.past = null; // the history entry that is being looked at again
    this.onScreen = null; // the only item that a key can vote on
    this.turn = 0;
    this.counts = { done: 0, left: 0, at: 0 };
  }

  close() {
    this.turn = NaN; // equal to no turn, so whatever is under way stops
    this.onScreen = null;
  }

  notify(text) {
    part("notice").textContent = text;
  }

  vote(answer, pressedAt) {
    const item = this.onScreen;
    // A key can wait in the browser's queue while the next picture is drawn.
    if (!item || pressedAt < this.shownAt) {
      if (this.past || this.supply.next) this.notify("That key came before the picture, and was not counted.");
      return;
    }
    const entry = this.past ?? { item };
    const note = part("note").value.trim().toWellFormed();
    const seconds = Math.round(pressedAt - this.shownAt) / 1000;
    Object.assign(entry, { answer, note, saw_scene: Boolean(entry.saw_scene || item.sawScene) });
    this.outbox.add(item, { answer, note, seconds, saw_scene: entry.saw_scene });
    this.notify("");
    if (!this.past) {
      this.supply.remove(item);
      this.history = [entry, ...this.history.filter((each) => each.item.id !== item.id)];
      if (this.history[PICTURES_KEPT]) unload(this.history[PICTURES_KEPT].item);
      this.count(+1);
    }
    this.look(null);
  }

  undo() {
    const [last] = this.history;
    if (!last) return this.notify("There is no vote to undo.");
    if (last.revealed) {
      this.notify("You have seen the captions, so your blind vote stays. A new answer is recorded beside it.");
      return this.look(last);
    }
    this.history.shift();
    this.outbox.add(last.item, { answer: null });
    this.supply.putBack(Object.assign(last.item, { note: last.note, sawScene: last.saw_scene }));
    this.notify("");
    this.count(-1);
    this.look(null);
  }

  // +1 is further back. Before the newest vote comes the queue.
  async step(direction) {
    const place = this.history.indexOf(this.past) + direction;
    if (place >= this.history.length && place > 0) await this.loadOlder();
    this.notify(place < this.history.length ? "" : "There is no earlier vote.");
    if (place >= -1 && place < this.history.length) this.look(this.history[place] ?? null);
  }

  async loadOlder() {
    const before = this.history.findLast(({ number }) => number)?.number;
    const { history = [] } = before ? await call("history", { before }).catch(() => ({})) : {};
    const known = new Set(this.history.map(({ item }) => item.id));
    this.history.push(...history.filter(({ item }) => !known.has(item.id)));
  }

  toggle(what) {
    this.stage.toggle(what);
    if (this.stage.item && this.stage.scene) this.stage.item.sawScene = true;
  }

  async reveal() {
    if (!part("reveal").hidden) return this.look(null);
    const entry = this.past ?? this.history[0];
    if (!entry) return this.notify("Captions are shown only after a vote.");
    this.look(entry, { scene: true });
    const turn = this.turn;
    part("reveal").hidden = false;
    for (const name of ["human", "models"]) part(name).textContent = "Loading…";
    await this.outbox.flush();
    for (const [name, path] of [["human", "reveal"], ["models", "reveal-models"]]) {
      if (turn !== this.turn) return;
      entry.revealed = true;
      // The server has escaped all text in it.
      const reply = await call(path, { image: entry.item.image }).catch((refusal) => refusal);
      if (turn === this.turn) part(name)[reply.html ? "innerHTML" : "textContent"] = reply.html ?? sentence(reply);
    }
  }

  // Shows an entry of the history, or with null the next person in the queue.
  async look(past, view) {
    const turn = ++this.turn;
    const isOutdated = () => turn !== this.turn;
    this.past = past;
    this.onScreen = null;
    part("reveal").hidden = true;
    // Only the picture is drawn before the next frame. The rest can wait for the one after.
    const refill = afterFrame().then(() => {
      this.showSurroundings();
      if (!past && !Number.isNaN(this.turn)) return this.supply.topUp();
    });
    const wanted = () => past?.item ?? this.supply.next;
    if (!wanted()?.picture && (this.stage.item || wanted())) this.stage.say("Loading…");
    if (!wanted()) await refill;
    if (isOutdated()) return;
    const item = wanted();
    if (!item) return this.wait(isOutdated);
    if (!item.picture && !(await preload(item))) return isOutdated() || this.recover(item, isOutdated);
    if (isOutdated()) return;
    this.stage.show(item, view);
    part("note").value = (past ?? item).note ?? "";
    requestAnimationFrame(() => {
      if (!isOutdated()) Object.assign(this, { onScreen: item, shownAt: performance.now() });
    });
  }

  async wait(isOutdated) {
    const unread = this.supply.unreadable.length;
    this.stage.say(`${WHY_IDLE[this.supply.idle] ?? "Loading…"}${unread ? ` ${unread} could not be shown.` : ""}`);
    await this.recount();
    await pause(this.supply.idle ? POLL_MS : 0);
    // A hidden tab would take leases that nobody works on.
    while (document.hidden) await pause(POLL_MS);
    if (!isOutdated()) this.look(null);
  }

  // A picture may fail because the server is away. It is passed over only if it fails again after.
  async recover(item, isOutdated) {
    await this.supply.ask();
    const loaded = await preload(item);
    if (isOutdated()) return;
    if (loaded) return this.look(this.past);
    this.notify(`Image ${item.image} is missing or unreadable, and was passed over.`);
    if (this.past) return this.stage.say("This picture cannot be shown.");
    this.supply.unreadable.push(item.id);
    this.supply.remove(item);
    this.look(null);
  }

  showSurroundings() {
    const place = this.history.indexOf(this.past);
    const first = Math.max(place - 2, 0);
    showHistory(this.history.slice(first, first + HISTORY_SHOWN), this.past, (entry) => this.look(entry));
    part("back").hidden = !this.past;
    part("earlier").textContent = this.past ? answerName(this.past.answer) : "";
    part("undo").disabled = part("show-captions").disabled = !this.history.length;
  }

  count(step) {
    this.counts.done += step;
    this.counts.left = Math.max(this.counts.left - step, 0);
    const { done, left, at } = this.counts;
    Object.assign(part("bar"), { max: done + left || 1, value: done });
    part("progress").textContent = `${done.toLocaleString()} of ${(done + left).toLocaleString()}`;
    if (Date.now() - at > RECOUNT_MS) this.recount();
  }

  // Others' votes shorten the queue too.
  async recount() {
    this.counts.at = Date.now();
    await this.outbox.flush();
    const { lastTime } = this.outbox;
    const counts = await call("progress").catch(() => null);
    if (counts && lastTime === this.outbox.lastTime) Object.assign(this.counts, counts);
    this.count(0);
  }
}
