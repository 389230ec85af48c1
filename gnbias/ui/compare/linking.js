// Pointing at a person word, or focusing it, lights that person's box, and the reverse.
const TIED = "[data-people]";
const peopleOf = (node) => node.dataset.people.split(" ").filter(Boolean);

function belongTogether(chosen, other) {
  // Two referents may have one box, and still do not light each other.
  if (chosen.dataset.referent && other.dataset.referent) return chosen.dataset.referent === other.dataset.referent;
  return peopleOf(chosen).some((person) => peopleOf(other).includes(person));
}

export function start({ element }) {
  const light = (target) => {
    const chosen = target?.closest?.(TIED);
    for (const each of element.querySelectorAll(TIED)) {
      each.classList.toggle("gn-lit", Boolean(chosen) && belongTogether(chosen, each));
    }
  };
  element.addEventListener("pointerover", ({ target }) => light(target.closest(TIED) ?? document.activeElement));
  element.addEventListener("pointerleave", () => light(document.activeElement));
  element.addEventListener("focusin", ({ target }) => light(target));
  element.addEventListener("focusout", () => light(null));
}
