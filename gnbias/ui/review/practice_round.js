import { afterFrame, callUntilAnswered, part, sentence } from "../common/api.js";
import { preload, unload } from "./pictures.js";
import { Viewer, leaveAnswerButton } from "./viewer.js";

// A few people with feedback after each, before a reviewer's first vote. No answer is stored.
export class PracticeRound {
  constructor() {
    this.viewer = new Viewer();
    this.onScreen = null;
    this.resume = null;
  }

  async run() {
    const { items } = await callUntilAnswered("practice");
    items.forEach(preload);
    this.dress(true);
    for (const [place, item] of items.entries()) {
      Object.assign(part("bar"), { max: items.length, value: place });
      part("progress").textContent = `Practice ${place + 1} of ${items.length}`;
      this.viewer.say("Loading…");
      if (await preload(item)) await this.ask(item, place + 1 === items.length);
      else part("notice").textContent = `A practice picture was passed over. ${sentence(item.failure)}`;
    }
    this.viewer.say("Loading…");
    items.forEach(unload);
    await callUntilAnswered("practised").finally(() => this.dress(false));
  }

  async ask(item, isLast) {
    this.viewer.show(item);
    await afterFrame();
    Object.assign(this, { onScreen: item, shownAt: performance.now() });
    const { heading, text } = item.feedback[await new Promise((answered) => (this.resume = answered))];
    this.onScreen = null;
    part("feedback-heading").textContent = heading;
    part("feedback-text").textContent = text;
    part("next").textContent = isLast ? "Start the study" : "Next";
    this.showFeedback(true);
    part("next").focus();
    await new Promise((clicked) => (part("next").onclick = clicked));
    leaveAnswerButton();
    this.showFeedback(false);
  }

  act(name, pressedAt) {
    if (name === "scene" || name === "zoom") this.viewer.toggle(name === "zoom" ? "zoomed" : name);
    else if (this.onScreen?.feedback[name] && pressedAt >= this.shownAt) this.resume(name);
  }

  showFeedback(isShown) {
    part("feedback").hidden = !isShown;
    for (const button of document.querySelectorAll("[data-answer]")) button.disabled = isShown;
  }

  dress(isPractice) {
    document.querySelector(".gn-review").classList.toggle("gn-practising", isPractice);
  }
}
