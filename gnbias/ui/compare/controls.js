// The threshold and the policy. They pick among versions that the page already has.
export function startControls(form, onChange) {
  const { threshold: slider, typedThreshold: typed, policy } = form.elements;
  let own = 0; // the model's
  let chosen = null; // the visitor's, which stays from picture to picture
  const threshold = () => chosen ?? own;
  const showThreshold = () => (slider.value = typed.value = threshold());

  slider.addEventListener("input", () => {
    chosen = slider.valueAsNumber;
    showThreshold();
    onChange();
  });
  // Half a number, or none, changes nothing. Leaving the field shows the one in force.
  typed.addEventListener("input", () => {
    if (!(typed.valueAsNumber >= Number(slider.min) && typed.valueAsNumber <= 1)) return;
    slider.value = chosen = typed.valueAsNumber;
    onChange();
  });
  typed.addEventListener("blur", showThreshold);
  typed.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    showThreshold();
  });
  policy.addEventListener("change", onChange);

  return {
    threshold,
    isOwnThreshold: () => threshold() === own,
    policy: () => policy.value,
    forgetThreshold: () => (chosen = null),
    setOwnThreshold(value) {
      own = value;
      if (document.activeElement !== typed) showThreshold();
    },
  };
}
