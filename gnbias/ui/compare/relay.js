// Gradio puts each reply into this block, which shows nothing. result.js listens.
export function start({ watch, props }) {
  watch("value", () => document.dispatchEvent(new CustomEvent("gn-reply", { detail: JSON.parse(JSON.stringify(props.value)) })));
}
