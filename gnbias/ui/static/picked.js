// Opens as a dialog, so that the report behind it keeps its place.
watch("value", () => {
  noteSeen();
  const dialog = element.querySelector("dialog");
  if (!dialog) return;
  dialog.close();
  dialog.showModal();
});
