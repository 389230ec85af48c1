element.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-send]");
  if (!button) return;
  const status = button.nextElementSibling;
  const reply = await server.send(Number(button.dataset.send));
  status.textContent = reply ?? "Not sent: the server did not answer.";
});

// On a phone the result is below the controls, where a tap would seem to have done nothing.
watch("value", () => {
  const { top } = element.getBoundingClientRect();
  if (top > innerHeight / 2) element.scrollIntoView({ behavior: "smooth" });
});
