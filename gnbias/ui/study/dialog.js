import { call, make, part } from "../common/api.js";

export const CANCELLED = Symbol();
export const DROPPED = Symbol(); // the lead gave up their change, so its drafts go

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

// Sends a change with what the form had shown, and asks before it replaces anything else.
// Rejects with CANCELLED or DROPPED if nothing was saved.
export async function edit(path, change, fields) {
  const base = JSON.parse(fields.get("base"));
  for (;;) {
    const reply = await call(path, { ...change, base });
    if (!reply.question) return reply;
    const kept = await choose(reply.question, [["Replace it with mine", "mine"], ["Keep it, and drop mine", "theirs"]]);
    if (kept !== "mine") throw kept ? DROPPED : CANCELLED;
    Object.assign(base, reply.now);
  }
}
