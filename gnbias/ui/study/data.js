import { RETRY_MS, Refusal, call, callUntilAnswered, invitationCode, part, pause, request, sentence } from "../common/api.js";
import { Panel } from "./panel.js";

const TRIES_A_PART = 5;
const megabytes = (bytes) => Math.ceil(bytes / 2 ** 20).toLocaleString();

async function sendPart(path, body) {
  for (let tries = 1; ; tries++) {
    try {
      return await request(path, { method: "POST", body }, "json");
    } catch (refusal) {
      if (!refusal.mayPass || tries === TRIES_A_PART) throw refusal;
      await pause(RETRY_MS);
    }
  }
}

async function upload(fields, form) {
  const file = fields.get("zip");
  if ((await file.slice(0, 2).text()) !== "PK") throw new Refusal(400, `${file.name} is not a zip file. Put the pictures and their captions in one folder, and zip that`);
  const { arrival, part: partBytes } = await call("data/upload", { name: file.name.toWellFormed(), size: file.size });
  const sending = form.querySelector("[data-sending]");
  const [bar, stop, count] = sending.querySelectorAll("progress, button, span");
  let isStopped = false;
  stop.onclick = () => (isStopped = true);
  sending.hidden = false;
  try {
    for (let start = 0; start < file.size && !isStopped; start += partBytes) {
      Object.assign(bar, { max: file.size, value: start });
      count.textContent = `${megabytes(start)} of ${megabytes(file.size)} MB. Keep this tab open until it has arrived.`;
      await sendPart(`data/part?${new URLSearchParams({ arrival, start })}`, file.slice(start, start + partBytes));
    }
  } finally {
    if (sending.contains(document.activeElement)) form.elements.zip.focus();
    sending.hidden = true;
  }
  await (isStopped ? call("data/discard") : call("data/read", { arrival }));
}

export const dataPanel = (onJobEnd) =>
  new Panel(part("data"), "data", {
    upload,
    folder: (fields) => call("data/folder", Object.fromEntries(fields)),
    read: (fields, { dataset }) => call("data/read", { arrival: dataset.arrival, reading: Object.fromEntries(fields) }),
    show: (_, { dataset }) => call("data/show", { arrival: dataset.arrival }),
    load: (_, { dataset }) => call("data/load", { arrival: dataset.arrival }).then(() => dispatchEvent(new Event("gnbias-status"))),
  }, onJobEnd);

// Before there is a study, a lead signs in here to bring its first data set.
export async function offerFirstDataSet(panel) {
  const { closed, opening, way, is_lead } = await callUntilAnswered("session");
  if (!closed) return;
  // Until the stored study is back, the server cannot tell who is a lead.
  if (opening) return pause(300).then(() => offerFirstDataSet(panel));
  part("first-lead").hidden = is_lead;
  for (const each of part("first-lead").querySelectorAll("[data-first-way]")) each.hidden = each.dataset.firstWay !== way;
  part("first-lead").onsubmit = async (event) => {
    event.preventDefault();
    const typed = event.target.elements.secret.value;
    const say = (text) => (part("first-problem").textContent = text);
    try {
      await call("sign-in", { way, secret: way === "name" ? typed : invitationCode(typed) });
      say("That invitation is a reviewer’s. This needs a lead’s.");
      await offerFirstDataSet(panel);
      panel.element.focus();
    } catch (refusal) {
      say(sentence(refusal));
    }
  };
  if (!is_lead) return;
  part("first-data").append(panel.element);
  await panel.show();
}
