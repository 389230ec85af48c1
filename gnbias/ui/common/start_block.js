// Not a module: rendering.py puts it into each block, with `urls`, the block's own modules.
// Blocks are drawn before their modules arrive, and they send events to each other. So they start
// together, and the visitor's last action until then is held, and done again.
const page = (window.gnbiasPage ??= holdEarlyActions());

function holdEarlyActions() {
  const page = { blocks: [], loading: 0, starts: [], repeat: null };
  const isInBlock = ({ target }) => page.blocks.some((block) => block.contains(target));
  const hold = (type, isOurs, repeatOf) => {
    const listener = (event) => {
      if (!page.loading || !isOurs(event)) return;
      event.preventDefault();
      event.stopPropagation();
      page.repeat = repeatOf(event);
    };
    addEventListener(type, listener, true);
  };
  const copyOf = ({ target, type, detail }) => () => target.dispatchEvent(new CustomEvent(type, { bubbles: true, detail }));

  // A browser opens its file picker only for a real click.
  hold("click", (event) => isInBlock(event) && !event.target.closest("label:has([type=file])"), ({ target }) => () => target.click());
  hold("change", isInBlock, copyOf);
  hold("gn-choose", () => true, copyOf);
  hold("paste", ({ clipboardData }) => clipboardData.files.length, (event) => {
    const clipboardData = new DataTransfer(); // the event's own is emptied once it is over
    for (const file of event.clipboardData.files) clipboardData.items.add(file);
    return () => event.target.dispatchEvent(new ClipboardEvent("paste", { bubbles: true, clipboardData }));
  });
  return page;
}

page.blocks.push(element);
page.loading += 1;
const starter = (module) => () => module.start({ element, props, trigger, upload, watch });
Promise.all(urls.map((url) => import(url)))
  .then((modules) => page.starts.push(...modules.map(starter)))
  .finally(() => {
    if (--page.loading) return;
    // Each by itself, so that one that fails does not stop the others.
    for (const step of [...page.starts.splice(0), page.repeat]) if (step) queueMicrotask(step);
    page.repeat = null;
  });
