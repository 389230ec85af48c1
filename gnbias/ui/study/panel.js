import { call, callUntilAnswered, make, pause, sentence } from "../common/api.js";

const POLL_MS = 1000;

// A part of the page whose work runs on the server. It holds no state, so a new tab shows the same.
export class Panel {
  // Each of `actions` takes a form's fields and the form. Any other form calls the route of its name.
  constructor(element, route, actions, onJobEnd = () => {}) {
    Object.assign(this, { element, route, actions, onJobEnd, onView: () => {}, html: null, isBusy: false, isPolling: false });
    this.content = make("div", { className: "gn-stack" });
    this.status = make("p", { className: "gn-warning", role: "alert" });
    element.replaceChildren(this.content, this.status);
    element.addEventListener("submit", (event) => {
      event.preventDefault();
      if (!this.isBusy) this.submit(event.target);
    });
  }

  async submit(form) {
    const { action } = form.dataset;
    [this.isBusy, this.status.textContent] = [true, ""];
    try {
      await (this.actions[action]?.(new FormData(form), form) ?? call(`${this.route}/${action}`));
      await this.show(true);
    } catch (refusal) {
      this.status.textContent = sentence(refusal);
    } finally {
      this.isBusy = false;
    }
  }

  // `hasActed` says that a job may have begun and ended since the last look.
  async show(hasActed = false) {
    const tell = (refusal) => (this.status.textContent = sentence(refusal));
    let isCutOff = false;
    const view = await callUntilAnswered(`${this.route}/view`, {}, (refusal) => (isCutOff = Boolean(tell(refusal)))).catch((refusal) => void tell(refusal));
    if (!view) return;
    if (view.html !== this.html) this.draw(view.html);
    else if (isCutOff) this.status.textContent = "";
    this.onView(view);
    if (view.progress) {
      this.showProgress(view.progress);
      this.poll();
    } else if (hasActed) this.onJobEnd();
  }

  async poll() {
    if (this.isPolling) return;
    this.isPolling = true;
    await pause(POLL_MS);
    this.isPolling = false;
    this.show(true);
  }

  // The server has escaped all text.
  draw(html) {
    const hadFocus = this.element.contains(document.activeElement);
    this.content.innerHTML = this.html = html;
    this.status.textContent = "";
    // A keyboard goes on from here, and a screen reader says what came of it.
    if (hadFocus) Object.assign(this.content.querySelector("[data-outcome]") ?? this.element, { tabIndex: -1 }).focus({ preventScroll: true });
  }

  showProgress({ step, done, total, left, can_cancel }) {
    const piece = (name) => this.content.querySelector(`[data-job="${name}"]`);
    if (total) Object.assign(piece("bar"), { max: total, value: done });
    else piece("bar").removeAttribute("value");
    if (piece("step").textContent !== `${step}.`) piece("step").textContent = `${step}.`;
    piece("count").textContent = total ? `${done.toLocaleString()} of ${total.toLocaleString()}.` : "";
    piece("left").textContent = left;
    piece("cancel").hidden = !can_cancel;
  }
}
