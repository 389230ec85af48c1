// Asks for the chosen picture's captions, and fills the page's slots with the replies.
// The page holds all that a request needs, an upload too, so a restart of the app loses nothing.
import { call, callUntilAnswered, make, sentence } from "../common/api.js";
import { noteSeen } from "../common/seen.js";
import { startControls } from "./controls.js";

export function start({ element, trigger, upload }) {
  const article = element.querySelector("article");
  const form = element.querySelector("form");
  const swapButton = element.querySelector("[data-swap]");
  const slot = (name) => element.querySelector(`[data-slot="${name}"]`);
  const controls = startControls(form, fill);
  const written = new WeakMap();
  const choices = {}; // the model and the captioner, once the visitor has chosen them
  let picture, shown, caption = "", number = 0;
  let slots = { comparison: {}, swap: {} };

  function write(place, html) {
    if (written.get(place) !== html) place.innerHTML = html;
    written.set(place, html);
  }

  function fill() {
    const fits = ({ policy, upTo }) => (policy ?? controls.policy()) === controls.policy() && controls.threshold() <= upTo;
    const all = { figure: "", captions: "", steps: "", human: "", footer: "", scenes: "", ...slots.comparison, ...slots.swap };
    for (const [name, content] of Object.entries(all)) {
      if (slot(name)) write(slot(name), typeof content === "string" ? content : content.find(fits).html);
    }
    const inUse = element.querySelector("[data-threshold]");
    if (inUse) inUse.textContent = controls.isOwnThreshold() ? "" : `Here the threshold is yours: ${Math.round(100 * controls.threshold())}%.`;
  }

  const statusOf = (of) => slot(of === "swap" ? "swap-status" : "status");

  function showWorking(of, text) {
    const notice = make("p", { className: "gn-working" }, text, make("progress", { ariaLabel: "Working" }));
    write(statusOf(of), notice.outerHTML);
    (of === "swap" ? swapButton.parentElement : article).ariaBusy = "true";
  }

  function showProblem(of, text) {
    const notice = make("p", { className: "gn-card gn-problem", role: "alert" }, text);
    show({ of, number, status: notice.outerHTML });
  }

  function show(reply) {
    if (reply.number !== number) return;
    const of = reply.of ?? "comparison";
    write(statusOf(of), reply.status ?? "");
    (of === "swap" ? swapButton.parentElement : article).ariaBusy = String(Boolean(reply.isBusy));
    if (reply.slots) slots[of] = reply.slots;
    if (reply.shown) showChoices(reply.shown);
    // A model that fails must not leave the visitor without the way to choose another.
    if (of === "comparison" && !reply.isBusy && !reply.isWithheld) form.hidden = false;
    fill();
    if (reply.slots) noteSeen(element);
  }

  function showChoices(next) {
    shown = next;
    form.hidden = false;
    form.elements.model.value = shown.model;
    form.elements.captioner.value = shown.captioner;
    form.elements.policy.closest("label").hidden = !shown.hasPolicy;
    swapButton.parentElement.hidden = !shown.person;
    controls.setOwnThreshold(shown.threshold);
  }

  async function request(more = {}) {
    const { file, ...named } = picture;
    const asked = { number, ...named, ...choices, ...more };
    if (file?.size > Number(article.dataset.maxBytes)) throw new Error(`${file.name}: the file is larger than ${article.dataset.maxBytes / 2 ** 20} MB`);
    if (file) asked.upload = { path: (await upload(file)).path };
    return asked;
  }

  async function ask() {
    const own = ++number;
    slots.swap = {};
    show({ of: "swap", number });
    showWorking("comparison", caption ? "Checking your caption…" : "Captioning…");
    try {
      const asked = await request({ caption });
      const saved = picture.file || caption ? {} : await call("compare/saved", asked);
      if (saved.slots) show({ ...saved, number: own });
      else if (own === number) trigger("submit", { asked });
    } catch (refusal) {
      if (own === number) showProblem("comparison", sentence(refusal));
    }
  }

  document.addEventListener("gn-choose", ({ detail }) => {
    picture = detail;
    slots = { comparison: {}, swap: {} };
    form.elements.caption.value = caption = "";
    form.hidden = swapButton.parentElement.hidden = true;
    ask();
    // On a phone the result may be below the tiles, where a tap would seem to have done nothing.
    const { top } = element.getBoundingClientRect();
    if (top > innerHeight / 2 || top < 0) element.scrollIntoView({ behavior: "smooth" });
  });
  document.addEventListener("gn-reply", ({ detail }) => show(detail));
  document.addEventListener("gn-failed", () => {
    const of = article.ariaBusy === "true" ? "comparison" : "swap";
    showProblem(of, "The server did not finish this. Try again in a moment.");
  });

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    caption = form.elements.caption.value.trim();
    ask();
  });
  form.elements.caption.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  });
  for (const name of ["model", "captioner"]) {
    form.elements[name].addEventListener("change", () => {
      Object.assign(choices, { model: form.elements.model.value, captioner: form.elements.captioner.value });
      if (name === "model") controls.forgetThreshold();
      ask();
    });
  }
  element.addEventListener("click", ({ target }) => {
    if (!target.closest("[data-anyway]")) return;
    picture.anyway = true;
    ask();
  });
  swapButton.addEventListener("click", async () => {
    if (swapButton.parentElement.ariaBusy === "true") return;
    showWorking("swap", "Cutting the person out… The first time, this downloads a model of 150 MB.");
    const { model, captioner, person } = shown;
    request({ model, captioner, person }).then(
      (asked) => trigger("expand", { asked }),
      (refusal) => showProblem("swap", sentence(refusal)),
    );
  });

  callUntilAnswered("compare/open")
    .then(({ models, picture: first, ...reply }) => {
      form.elements.model.replaceChildren(...models.map((name) => new Option(name)));
      if (shown) form.elements.model.value = shown.model;
      picture ??= first;
      show({ ...reply, number: 0 });
    })
    .catch((refusal) => number || showProblem("comparison", sentence(refusal)))
    .finally(() => {
      article.dataset.isOpen = "";
      document.dispatchEvent(new Event("gn-opened"));
    });
}
