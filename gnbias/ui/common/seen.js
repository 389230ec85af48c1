import { call, storedKeys, withStorage } from "./api.js";

// The server records what a signed-in reviewer is shown. What it cannot record stays in the browser,
// which reports it for whoever signs in there: the study's images by number, and by file name
// the pictures that no study holds yet.
const SEEN_A_REQUEST = 2000;
const FILE_PREFIX = "gnbias.seen-file.";
const imagePrefix = (study) => `gnbias.seen.${study}.`;
export const seenChannel = new BroadcastChannel("gnbias-seen"); // a Review page in another tab listens
export const reportedSeen = new Set();

// Call this whenever new HTML is shown: seen.html marks what it holds.
export function noteSeen(element) {
  for (const marker of element.querySelectorAll("[data-seen]")) {
    const { study, images = [], stored, files = [] } = JSON.parse(marker.dataset.seen);
    const keys = [...(stored ? [] : images).map((image) => imagePrefix(study) + image), ...files.map((name) => FILE_PREFIX + name.toWellFormed())];
    withStorage((storage) => keys.forEach((key) => storage.setItem(key, "")));
    seenChannel.postMessage({ study, images, what: "captions" });
  }
}

// Call this before asking for work, voting or sending.
export async function reportSeen({ study, name }) {
  for (const [field, prefix] of [["images", imagePrefix(study)], ["files", FILE_PREFIX]]) {
    const keys = storedKeys(prefix).filter((key) => !reportedSeen.has(name + key));
    while (keys.length) {
      const step = keys.splice(0, SEEN_A_REQUEST);
      await call("seen", { [field]: step.map((key) => key.slice(prefix.length)) }, { patienceMs: 10_000 });
      for (const key of step) reportedSeen.add(name + key);
    }
  }
}
