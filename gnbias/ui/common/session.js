import { RETRY_MS, call, callUntilAnswered, invitationCode, part, pause, sentence } from "./api.js";
import { joinByLink } from "./join.js";

// Shows one of the page's `data-view` sections.
export function showView(name) {
  for (const view of document.querySelectorAll("[data-view]")) view.hidden = view.dataset.view !== name;
}

// Resolves to the session once there is a study. The banner tells how far it is.
// With `orNone`, also once it is known that there is none.
async function studyOpen(orNone = false) {
  for (;;) {
    const session = await callUntilAnswered("session", {}, (refusal) => (part("opening").textContent = `${sentence(refusal)} Retrying…`));
    part("cancel-download").hidden = session.way !== "name" || !session.downloading;
    if (!session.closed || (orNone && !session.opening)) return session;
    showView(session.opening ? "opening" : "no-study");
    part("download").hidden = session.way !== "name";
    await pause(session.opening ? 300 : RETRY_MS);
  }
}

// Resolves to the session once someone is signed in, by cookie, invitation link or form.
export async function signedIn(complaint = "") {
  const say = (text) => (part("sign-in-problem").textContent = text);
  const signIn = (way, secret) => call("sign-in", { way, secret }).then(() => say(""), (refusal) => say(sentence(refusal)));
  say(complaint);
  // An invitation needs no open study, since its lead may have to bring the data set.
  const { closed } = await studyOpen(location.hash.includes("invite="));
  if (location.hash.includes("invite=")) {
    const code = invitationCode(location.hash);
    history.replaceState(null, "", location.pathname + location.search);
    await signIn("invitation", code);
    if (closed && location.pathname === "/study") location.reload();
  } else if (await joinByLink(showView)) {
    say((await studyOpen()).name ? "" : "This browser refuses the study’s cookie. Allow cookies for this site, and reload the page.");
  }
  for (;;) {
    const session = await studyOpen();
    // After a bad link, an earlier cookie must not quietly stand in for the invited person.
    if (session.name && !part("sign-in-problem").textContent) {
      part("me").textContent = session.name;
      return session;
    }
    showView("sign-in");
    if (session.refusal && !part("sign-in-problem").textContent) say(sentence({ message: session.refusal }));
    for (const each of document.querySelectorAll("[data-way]")) each.hidden = each.dataset.way !== session.way;
    if (session.guest) say(`${session.guest} is not on this study’s list of reviewers.`);
    if (session.way === "hub") return new Promise(() => {}); // its link leaves the page
    const form = document.querySelector(`form[data-way="${session.way}"]`);
    form.elements.secret.focus();
    await new Promise((submitted) => (form.onsubmit = (event) => submitted(event.preventDefault())));
    const typed = form.elements.secret.value;
    await signIn(session.way, session.way === "name" ? typed : invitationCode(typed));
  }
}

export async function signOut() {
  await callUntilAnswered("leave").catch(() => {});
  await callUntilAnswered("sign-out");
  location.reload();
}

// Call this once, on a page that has sign_in.html.
export function prepareSignIn() {
  for (const path of ["download", "cancel-download"]) {
    part(path).onclick = () => callUntilAnswered(path).then(() => dispatchEvent(new Event("gnbias-status")));
  }
  // Inside the frame of huggingface.co, a browser may refuse the sign-in cookie.
  if (window !== top) part("hub").target = "_blank";
  addEventListener("hashchange", () => location.reload());
}
