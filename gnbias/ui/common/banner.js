import { callUntilAnswered, part, pause } from "./api.js";

const BANNER_MS = { busy: 1000, calm: 15_000 };

// Another part of the page may just have started something to report.
const nudged = () => new Promise((wake) => addEventListener("gnbias-status", wake, { once: true }));

export async function start({ element }) {
  let shown = "[]";
  do {
    const { notices, opening } = await callUntilAnswered("status");
    if (JSON.stringify(notices) !== shown) {
      shown = JSON.stringify(notices);
      const lines = notices.map(({ text, is_problem }) =>
        Object.assign(document.createElement("p"), { textContent: text, className: is_problem ? "gn-card gn-problem" : "gn-card" }),
      );
      part("notices").replaceChildren(...lines);
    }
    await Promise.race([pause(BANNER_MS[opening ? "busy" : "calm"]), nudged()]);
  } while (element.isConnected);
}
