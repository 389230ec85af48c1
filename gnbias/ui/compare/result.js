import { noteSeen } from "../common/seen.js";

// On a phone the result is below the controls, where a tap would seem to have done nothing.
export function start({ element, watch }) {
  watch("value", () => {
    noteSeen(element);
    const { top } = element.getBoundingClientRect();
    if (top > innerHeight / 2) element.scrollIntoView({ behavior: "smooth" });
  });
}
