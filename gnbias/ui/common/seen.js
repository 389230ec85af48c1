import { call, storedKeys, withStorage } from "./api.js";

// The server records what a signed-in reviewer is shown. What a signed-out browser is shown stays
// in that browser, which reports it for whoever signs in there.
const SEEN_A_REQUEST = 5000;
const seenPrefix = (study) => `gnbias.seen.${study}.`;
export const seenChannel = new BroadcastChannel("gnbias-seen"); // a Review page in another tab listens
const reportedSeen = new Set();

// Call this whenever new HTML is shown: seen.html marks what it holds.
export function noteSeen(element) {
  for (const marker of element.querySelectorAll("[data-seen]")) {
    const { study, images, stored } = JSON.parse(marker.dataset.seen);
    if (!stored) withStorage((storage) => images.forEach((image) => storage.setItem(seenPrefix(study) + image, "")));
    seenChannel.postMessage({ study, images, what: "captions" });
  }
}

// Call this before asking for work, voting or sending.
export async function reportSeen({ study, name }) {
  const prefix = seenPrefix(study);
  const keys = storedKeys(prefix).filter((key) => !reportedSeen.has(name + key));
  while (keys.length) {
    const step = keys.splice(0, SEEN_A_REQUEST);
    await call("seen", { images: step.map((key) => Number(key.slice(prefix.length))) }, { patienceMs: 10_000 });
    for (const key of step) reportedSeen.add(name + key);
  }
}
