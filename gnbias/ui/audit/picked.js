import { noteSeen } from "../common/seen.js";

// Opens as a dialog, so that the report behind it keeps its place.
export function start({ element, watch }) {
  watch("value", () => {
    noteSeen(element);
    const dialog = element.querySelector("dialog");
    if (!dialog) return;
    dialog.close();
    dialog.showModal();
  });
}
