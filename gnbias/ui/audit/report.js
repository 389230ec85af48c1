import { save } from "../common/api.js";
import { noteSeen } from "../common/seen.js";

// A report carries its own files, as gzip in base64: see reports/downloads.py.
async function download({ name, packed }) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  save(await new Response(stream, { headers: { "Content-Type": "application/octet-stream" } }).blob(), name);
}

// Gradio would start a run without a file that is still on its way. One listener serves the page.
let waiting;
document.addEventListener("click", (event) => {
  const button = event.target.closest(".gn-run");
  const isUploading = () => document.querySelector(".gn-upload .uploading");
  if (!button || !isUploading()) return;
  event.stopPropagation();
  clearInterval(waiting);
  waiting = setInterval(() => {
    if (isUploading()) return;
    clearInterval(waiting);
    setTimeout(() => button.click(), 200);
  }, 200);
}, true);

// Gradio's button for adding files holds a second button, and is named "common.upload".
// audit.css hides the inner one, and the outer one does its work.
const ADD_FILES = ".gn-upload .icon-button:has(input[type=file])";
document.addEventListener("click", ({ target }) => {
  if (!target.matches("input")) target.closest(ADD_FILES)?.querySelector("input").click();
});
function nameAddButtons() {
  for (const button of document.querySelectorAll(ADD_FILES)) button.ariaLabel = button.title = "Add files";
}
new MutationObserver(nameAddButtons).observe(document.body, { childList: true, subtree: true });
nameAddButtons();

export function start({ element, watch }) {
  element.addEventListener("click", (event) => {
    const button = event.target.closest("[data-packed]");
    if (button) download(button.dataset);
  });
  let wasWorking = false;
  watch("value", () => {
    noteSeen(element);
    const working = element.querySelector("[data-working]");
    if (working && !wasWorking) working.scrollIntoView({ block: "nearest" });
    // The pressed button was switched off, and lost the focus. Someone typing elsewhere keeps theirs.
    const heading = wasWorking && !working && element.querySelector("h1, h2");
    if (heading && !document.activeElement.matches("input, textarea")) {
      heading.tabIndex = -1;
      heading.focus({ preventScroll: true });
      heading.scrollIntoView({ block: heading.matches("h1") ? "start" : "center" });
    }
    wasWorking = Boolean(working);
  });
}
