import { make, part } from "../common/api.js";

export const CANCELLED = Symbol();

// Resolves to the value of the chosen button, or to null for Cancel.
export function choose(question, choices) {
  const dialog = part("question");
  const buttons = [...choices, ["Cancel", ""]].map(([text, value]) => make("button", { className: "gn-button", value, autofocus: !value }, text));
  part("question-text").textContent = question;
  part("choices").replaceChildren(...buttons);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((chosen) => (dialog.onclose = () => chosen(dialog.returnValue || null)));
}
