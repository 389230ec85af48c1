import { call, make, newToken, part, pause, sentence } from "../common/api.js";
import { Drafts } from "../common/drafts.js";
import { reportSeen, seenChannel } from "../common/seen.js";
import { prepareSignIn, showView, signOut, signedIn } from "../common/session.js";

const RULING_PAUSE_MS = 700; // after the list has moved up, so that a second click lands on nothing
const shown = { settled: false, page: 0 };
let session = null;
let drafts = null;
let links = []; // the server keeps only their hashes, so they stay here until they are dismissed

const draftKey = ({ form, name, type, value }) => [form.dataset.form, form.elements.namedItem("item")?.value, name, type === "checkbox" ? value : ""].join(" ");
const fieldsIn = (root) => [...root.querySelectorAll("[data-form] :is(input:not([type=hidden]), select, textarea)")];
const statusOf = (kind) => document.querySelector(`[data-status="${kind}"]`) ?? part("problem");
const numberIn = (fields, name) => (fields.get(name) === "" ? null : Number(fields.get(name)));

// The server has escaped all text in what it sends.
async function refresh(anyway = []) {
  const [overview, disputes] = await Promise.all([call("overview"), call("disputes", { ...shown, anyway })]);
  const { id, selectionStart, selectionEnd } = document.activeElement ?? {};
  part("overview").innerHTML = overview.html;
  part("disputes").innerHTML = disputes.html;
  shown.page = disputes.page;
  seenChannel.postMessage({ study: session.study, items: disputes.seen, what: "votes" });
  for (const field of fieldsIn(document)) {
    const draft = drafts.get(draftKey(field));
    if (draft !== undefined) Object.assign(field, field.type === "checkbox" ? { checked: draft === "true" } : { value: draft });
  }
  showLinks();
  const focused = id && (document.getElementById(id) ?? part("disputes"));
  if (focused) focused.focus({ preventScroll: true });
  if (focused?.setSelectionRange && Number.isInteger(selectionStart)) focused.setSelectionRange(selectionStart, selectionEnd);
}

function showLinks() {
  const rows = links.map((link) => {
    const field = make("input", { value: link.url, readOnly: true, onfocus: () => field.select() });
    const button = (text, onclick) => make("button", { type: "button", className: "gn-button", onclick }, text);
    const copy = button("Copy", async () => {
      field.focus();
      // A page that is not on HTTPS or loopback has no clipboard.
      const isCopied = await navigator.clipboard?.writeText(link.url).then(() => true, () => false);
      copy.textContent = isCopied ? "Copied" : "Now press Ctrl-C";
    });
    const dismiss = button("Dismiss", () => forgetLink(link.name));
    const label = make("label", { className: "gn-grow" }, `Link for ${link.name}, a ${link.role}. It is lost when you leave this page.`, field);
    return make("div", { className: "gn-row" }, label, copy, dismiss);
  });
  part("links").replaceChildren(...rows);
}

function forgetLink(name) {
  links = links.filter((link) => link.name !== name);
  showLinks();
}

// Resolves to the value of the chosen button, or to null for Cancel.
function choose(question, choices) {
  const dialog = part("question");
  const buttons = [...choices, ["Cancel", ""]].map(([text, value]) => make("button", { className: "gn-button", value, autofocus: !value }, text));
  part("question-text").textContent = question;
  part("choices").replaceChildren(...buttons);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((chosen) => (dialog.onclose = () => chosen(dialog.returnValue || null)));
}

const CANCELLED = Symbol();

// Each takes a form's fields, and returns what to tell the lead.
const FORMS = {
  refresh: async () => "",
  async disputes(fields) {
    Object.assign(shown, JSON.parse(fields.get("shown") ?? "{}"));
  },
  async rule(fields, { dataset, form }) {
    const [item, image, answer] = [numberIn(fields, "item"), numberIn(fields, "image"), fields.get("answer") || null];
    await call("rule", { token: newToken(), item, image, answer, note: (fields.get("note") ?? "").toWellFormed() });
    const { name } = form.elements.image.dataset;
    return answer ? `Ruled “${dataset.name}” on image ${name}. You can withdraw it under “Show the rulings”.` : `Withdrew the ruling on image ${name}.`;
  },
  async plan(fields) {
    const numbers = ["size", "sample", "votes", "lease_minutes", "min_size"].map((name) => [name, numberIn(fields, name)]);
    const plan = { ...Object.fromEntries(numbers), reasons: fields.getAll("reason"), people: fields.get("people"), consensus: fields.get("consensus") };
    const { queued } = await call("plan", { plan });
    return `Saved. The queue holds ${queued.toLocaleString()} people.`;
  },
  async guidelines(fields) {
    const { version } = await call("guidelines", { text: fields.get("text") });
    return `Reviewers are asked to accept version ${version}.`;
  },
  async invite(fields) {
    const asked = Object.fromEntries(fields);
    let { question, name, role, code } = await call("invite", asked);
    if (question) {
      const change = role === asked.role ? [] : [[`New link, and make them a ${asked.role}`, asked.role]];
      role = await choose(question, [[`New link for ${name}, still a ${role}`, role], ...change]);
      if (!role) return CANCELLED;
      ({ code } = await call("invite", { name, role, confirmed: true }));
    }
    forgetLink(name);
    links.push({ name, role, url: `${location.origin}/review#invite=${code}` });
    showLinks();
    return `Send ${name} their link. It is their password.`;
  },
  async revoke(fields) {
    const name = fields.get("name");
    if (!(await choose(`${name}’s link stops working at once. Their votes stay.`, [["Revoke it", "yes"]]))) return CANCELLED;
    await call("revoke", { name });
    forgetLink(name);
    return `${name}’s link is revoked.`;
  },
  async export(fields) {
    const { awaited } = await call("export-cost");
    const question = `The export shows captions and votes of people who still await your blind vote: ${awaited.toLocaleString()}.`;
    if (awaited && !(await choose(question, [["Download anyway; you will not vote on these", "yes"]]))) return CANCELLED;
    const zip = await call("export", { min_votes: numberIn(fields, "min_votes") }, { as: "blob" });
    const download = `gnbias-export-${new Date().toISOString().slice(0, 10)}.zip`;
    make("a", { href: URL.createObjectURL(zip), download }).click();
    return `Downloaded ${download}. gnbias retrain takes it as it is.`;
  },
};

async function submit(form, submitter) {
  const kind = form.dataset.form;
  const tell = (text, isProblem = false) => {
    statusOf(kind).textContent = text;
    statusOf(kind).classList.toggle("gn-warning", isProblem);
  };
  const fields = new FormData(form, submitter);
  const sent = fieldsIn(form).map((field) => [draftKey(field), drafts.get(draftKey(field))]);
  if (kind === "rule") allowRulings(false);
  tell("Working…");
  try {
    const told = await FORMS[kind](fields, submitter);
    if (told === CANCELLED) return tell("");
    // What was typed while the server worked is still a draft.
    for (const [key, text] of sent) if (drafts.get(key) === text) drafts.delete(key);
    if (kind !== "export") await refresh(fields.getAll("anyway").map(Number));
    tell(told ?? "");
  } catch (refusal) {
    tell(`${kind === "export" ? "No export was made. " : ""}${sentence(refusal)}`, true);
  } finally {
    if (kind === "rule") pause(RULING_PAUSE_MS).then(() => allowRulings(true));
  }
}

function allowRulings(allowed) {
  part("rulings").disabled = !allowed;
}

export function start({ element }) {
  prepareSignIn();
  element.addEventListener("submit", (event) => {
    if (!event.target.dataset.form) return;
    event.preventDefault();
    submit(event.target, event.submitter);
  });
  element.addEventListener("click", (event) => {
    if (event.detail > 1 && event.target.closest("[data-form] button")) event.preventDefault();
  });
  element.addEventListener("input", ({ target }) => {
    if (target.form?.dataset.form) drafts.set(draftKey(target), String(target.type === "checkbox" ? target.checked : target.value));
  });
  for (const button of element.querySelectorAll("[data-sign-out]")) button.addEventListener("click", signOut);

  signedIn().then(async (found) => {
    if (found.role !== "lead") return showView("not-lead");
    session = found;
    drafts = new Drafts(session, "study");
    showView("opening");
    await reportSeen(session).then(() => refresh()).catch((refusal) => (part("problem").textContent = sentence(refusal)));
    showView("study");
  });
}
