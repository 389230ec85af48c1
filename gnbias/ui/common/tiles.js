export function start({ element, trigger }) {
  element.addEventListener("click", (event) => {
    const tile = event.target.closest("[data-key]");
    if (tile) trigger("click", { key: tile.dataset.key });
  });
}
