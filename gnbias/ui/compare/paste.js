// Gradio pastes only through its own button. This makes Ctrl-V work anywhere on the page.
export function start() {
  document.addEventListener("paste", (event) => {
    const input = document.querySelector("#upload input[type=file]");
    if (!input || !event.clipboardData.files.length) return;
    event.preventDefault();
    input.files = event.clipboardData.files;
    input.dispatchEvent(new Event("change", { bubbles: true }));
  });
}
