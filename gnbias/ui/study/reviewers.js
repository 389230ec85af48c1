// The forms that bring reviewers in and leave them out. Each returns what to tell the lead.
import { call, copyFrom, make, numberIn, part, save } from "../common/api.js";
import { CANCELLED, choose, edit } from "./dialog.js";

const LINKS_SHOWN = 20; // of a longer list, which is better read as a sheet
let links = []; // the server keeps only their hashes, so they stay here until they are dismissed
let sheets = []; // likewise

const button = (text, onclick) => make("button", { type: "button", className: "gn-button", onclick }, text);
const saveSheet = (text, name) => save(new Blob([/[^\0-\x7f]/.test(text) ? "\ufeff" : "", text], { type: "text/csv" }), name);
const counted = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

export function showLinks() {
  const rows = links.map((link) => {
    const field = make("input", { value: link.url, readOnly: true, onfocus: () => field.select() });
    const copy = button("Copy", () => copyFrom(field, copy));
    const dismiss = button("Dismiss", () => forgetLink(link.name));
    const label = make("label", { className: "gn-grow" }, `Link for ${link.name}, a ${link.role}. It is lost when you leave this page.`, field);
    return make("div", { className: "gn-row" }, label, copy, dismiss);
  });
  const again = sheets.map(({ text, count }) => button(`Download the ${counted(count, "link")} again`, () => saveSheet(text, "gnbias-invitations.csv")));
  part("links").replaceChildren(make("div", { className: "gn-row" }, ...again), ...rows);
  part("only-here").hidden = !["localhost", "127.0.0.1", "[::1]"].includes(location.hostname);
}

function forgetLink(name) {
  links = links.filter((link) => link.name !== name);
  showLinks();
}

export const REVIEWER_FORMS = {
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
  async "invite-many"(fields) {
    const { invited, known, sheet } = await call("invite-many", { names: fields.get("names").toWellFormed(), address: location.origin });
    const passed = known.length ? ` Already in the study, so left as they are: ${known.join(", ")}.` : "";
    if (!invited.length) return `Nobody was invited.${passed}`;
    if (invited.length <= LINKS_SHOWN) links.push(...invited.map(([name, url]) => ({ name, role: "reviewer", url })));
    sheets.push({ text: sheet, count: invited.length });
    saveSheet(sheet, "gnbias-invitations.csv");
    return `Downloaded gnbias-invitations.csv, with ${counted(invited.length, "link")}. Each is a password, so send everyone only their own. Keep the file: the links are not shown again.${passed}`;
  },
  async revoke(fields) {
    const name = fields.get("name");
    if (!(await choose(`${name}’s link stops working at once. Their votes stay.`, [["Revoke it", "yes"]]))) return CANCELLED;
    await call("revoke", { name });
    forgetLink(name);
    return `${name}’s link is revoked.`;
  },
  async exclude(fields) {
    const name = fields.get("name");
    const question = `${name} gets no more work, their votes stop counting, and their people go back to the queue. You can take this back. The data statement will give the reason. Exclude them for:`;
    const reason = await choose(question, JSON.parse(part("reviewers").dataset.reasons));
    if (!reason) return CANCELLED;
    const { votes } = await edit("exclude", { name, reason }, fields);
    return `${name} is excluded, with ${counted(votes, "vote")}.`;
  },
  async include(fields) {
    const { votes } = await edit("exclude", { name: fields.get("name"), reason: null }, fields);
    return `${fields.get("name")} is included again, with ${counted(votes, "vote")}.`;
  },
  async "reviewers-sheet"() {
    saveSheet((await call("reviewers-sheet")).sheet, "gnbias-reviewers.csv");
    return "Downloaded gnbias-reviewers.csv. It holds names and participant ids, so do not publish it.";
  },
  async "crowd-link"(fields) {
    const link = { ...Object.fromEntries(fields), places: numberIn(fields, "places"), quota: numberIn(fields, "quota") };
    await call("crowd-link", link);
    return "The link is above. Give it to the site as the study’s address, and set the same completion code there.";
  },
  async "crowd-link-change"(fields) {
    const name = fields.get("name");
    if (fields.get("change") === "places") {
      await edit("crowd-link-places", { name, places: numberIn(fields, "places") }, fields);
      return `“${name}” now has ${counted(numberIn(fields, "places"), "place")}.`;
    }
    const question = `Nobody new can join by “${name}”, and it cannot be opened again. All votes stay. What about those who have begun?`;
    const state = await choose(question, [["Close it: they may finish", "closed"], ["Revoke it: they stop at once", "revoked"]]);
    if (!state) return CANCELLED;
    return `“${name}” is ${(await call("crowd-link-end", { name, state })).state}.`;
  },
};
