// On a phone the result is below the controls, where a tap would seem to have done nothing.
watch("value", () => {
  noteSeen();
  const { top } = element.getBoundingClientRect();
  if (top > innerHeight / 2) element.scrollIntoView({ behavior: "smooth" });
});
