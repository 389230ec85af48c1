// Stands in for the study's server, so that practice votes never leave this page.
async function startPractice() {
  apiRoot = "/practice-api";
  const { items, guidelines } = await insist("set");
  const answered = new Set();
  const left = () => items.filter(({ id }) => !answered.has(id));
  standIns = {
    session: () => ({ name: "Practice", study: "practice", guidelines: { version: 1, text: guidelines } }),
    accept: () => ({}),
    leave: () => ({}),
    history: () => ({ history: [] }),
    progress: () => ({ done: answered.size, left: left().length }),
    items: ({ holding, passed }) => ({
      items: structuredClone(left().filter(({ id }) => ![...holding, ...passed].includes(id))),
      lost: [],
      idle: "practised",
    }),
    votes({ votes }) {
      for (const { item, answer } of votes) answered[answer ? "add" : "delete"](item);
      return { outcomes: votes.map(() => "stored") };
    },
  };
  for (const each of element.querySelectorAll("[data-practice]")) each.hidden = each.dataset.practice === "no";
}
