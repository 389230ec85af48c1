element.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-send]");
  if (!button) return;
  const images = JSON.parse(button.dataset.send);
  button.nextElementSibling.textContent = await call("send", { images }).then(
    ({ sent }) => (sent ? `Sent ${images.length > 1 ? `${sent} ` : ""}to the front of the review queue.` : "Sent before."),
    (refusal) => (refusal.status === 401 ? "Not sent: sign in on the Review page first." : `Not sent: ${refusal.message}.`),
  );
});
