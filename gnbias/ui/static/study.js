const shown = { settled: false, page: 0 };

// The server has escaped all text in what it sends.
async function refresh() {
  const [overview, disputes] = await Promise.all([call("overview"), call("disputes", shown)]);
  const focused = document.activeElement?.id;
  part("overview").innerHTML = overview.html;
  part("disputes").innerHTML = disputes.html;
  if (focused) (document.getElementById(focused) ?? part("disputes")).focus({ preventScroll: true });
}

const numberIn = (fields, name) => (fields.get(name) === "" ? null : Number(fields.get(name)));

// Each takes a form's fields, and returns what to tell the lead.
const FORMS = {
  refresh: async () => "",
  async disputes(fields) {
    Object.assign(shown, JSON.parse(fields.get("shown")));
  },
  async rule(fields) {
    await call("rule", { item: numberIn(fields, "item"), answer: fields.get("answer") || null, note: fields.get("note") ?? "" });
  },
  async plan(fields) {
    const numbers = ["size", "sample", "votes", "lease_minutes"].map((name) => [name, numberIn(fields, name)]);
    const plan = { ...Object.fromEntries(numbers), reasons: fields.getAll("reason"), consensus: fields.get("consensus") };
    const { queued } = await call("plan", { plan });
    return `Saved. The queue holds ${queued.toLocaleString()} people.`;
  },
  async guidelines(fields) {
    const { version } = await call("guidelines", { text: fields.get("text") });
    return `Reviewers are asked to accept version ${version}.`;
  },
  async invite(fields) {
    const { code } = await call("invite", Object.fromEntries(fields));
    return `Send this link to ${fields.get("name")}. It is shown only now: ${location.origin}/review#invite=${code}`;
  },
  async revoke(fields) {
    await call("revoke", { name: fields.get("name") });
  },
  async export(fields) {
    const zip = await call("export", { min_votes: numberIn(fields, "min_votes") }, { as: "blob" });
    const download = `gnbias-export-${new Date().toISOString().slice(0, 10)}.zip`;
    Object.assign(document.createElement("a"), { href: URL.createObjectURL(zip), download }).click();
    return `Downloaded ${download}. gnbias retrain takes it as it is.`;
  },
};

element.addEventListener("submit", async (event) => {
  const kind = event.target.dataset.form;
  if (!kind) return;
  event.preventDefault();
  const tell = (text, isProblem = false) => {
    const status = element.querySelector(`[data-status="${kind}"]`) ?? part("problem");
    status.textContent = text;
    status.classList.toggle("gn-warning", isProblem);
  };
  tell("Working…");
  try {
    const told = await FORMS[kind](new FormData(event.target, event.submitter));
    if (kind !== "export") await refresh();
    tell(told ?? "");
  } catch (refusal) {
    tell(sentence(refusal), true);
  }
});
for (const button of element.querySelectorAll("[data-sign-out]")) button.addEventListener("click", signOut);

signedIn().then(async ({ role }) => {
  if (role !== "lead") return showView("not-lead");
  showView("opening");
  await refresh().catch((refusal) => (part("problem").textContent = sentence(refusal)));
  showView("study");
});
