import { callUntilAnswered, newSecret, part, sentence, withStorage } from "./api.js";

// Prolific's name for it, Mechanical Turk's, and one for any other site.
const ID_PARAMETERS = ["prolific_pid", "workerid", "participant"];
const SUBMISSION_PARAMETERS = ["session_id", "assignmentid"];

// The same for each try, so that a lost reply or a cleared cookie costs nobody their place.
const secrets = new Map();
function secretFor(code, participant) {
  const key = `gnbias.participant.${JSON.stringify([code, participant.toLowerCase()])}`;
  if (!secrets.has(key)) secrets.set(key, withStorage((storage) => storage.getItem(key)) ?? newSecret());
  withStorage((storage) => storage.setItem(key, secrets.get(key)));
  return secrets.get(key);
}

// If the address is a crowd link, resolves once its participant is signed in.
export async function joinByLink(showView) {
  const address = new URL(location);
  const code = address.searchParams.get("join");
  if (code === null) return false;
  // A site leaves its placeholder in the link when it is only previewed.
  const given = (names) => [...address.searchParams].find(([name, value]) => names.includes(name.toLowerCase()) && value.trim() && !value.includes("{"))?.[1].trim();
  const submission = given(SUBMISSION_PARAMETERS);
  let participant = given(ID_PARAMETERS);
  const form = part("join");
  for (;;) {
    const asked = participant && { code, participant, submission, secret: secretFor(code, participant) };
    const refusal = asked ? await callUntilAnswered("join", asked).then(() => null, (each) => each) : {};
    if (!refusal) break;
    const [isBadId, isSomeoneElse] = [!asked || refusal.status === 422, refusal.status === 409];
    showView("join");
    part("join-problem").textContent = asked ? sentence(refusal) : "";
    form.hidden = !isBadId;
    part("join-instead").hidden = !isSomeoneElse;
    (isBadId ? form.elements.participant : part("join-instead")).focus();
    await new Promise((again) => {
      form.onsubmit = (event) => {
        event.preventDefault();
        participant = form.elements.participant.value.trim();
        address.searchParams.set("participant", participant);
        for (const name of [...address.searchParams.keys()]) if (!["join", "participant"].includes(name)) address.searchParams.delete(name);
        again();
      };
      part("join-instead").onclick = () => callUntilAnswered("sign-out").then(again);
    });
  }
  history.replaceState(null, "", address);
  return true;
}
