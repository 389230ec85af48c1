import { call, invitationCode, make, sentence } from "./api.js";
import { reportSeen } from "./seen.js";

const ASK_FOR = {
  name: "Your name, which is stored with what you send",
  invitation: "Your invitation link or code, from the study’s lead",
};

async function send(people, status) {
  try {
    const session = await call("session");
    if (!session.name && !session.closed) return askWhoSends(session, people, status);
    await reportSeen(session);
    status.textContent = (await call("send", { people })).message;
  } catch (refusal) {
    status.textContent = `Not sent. ${sentence(refusal)}`;
  }
}

// Here and not on another page, which would lose the picture.
function askWhoSends({ way, guest }, people, status) {
  if (guest) return status.replaceChildren(`Not sent: ${guest} is not on this study’s list of reviewers.`);
  if (way === "hub") {
    const link = { href: "/login/huggingface?_target_url=/review", target: "_blank", className: "gn-link" };
    return status.replaceChildren(make("a", link, "Sign in with Hugging Face"), " in a new tab. Then send it again here.");
  }
  const field = make("input", { required: true, autocomplete: "off" });
  const problem = make("span", { className: "gn-warning" });
  const button = make("button", { className: "gn-button gn-primary" }, "Sign in and send");
  const form = make("form", { className: "gn-row gn-sender" }, make("label", { className: "gn-grow" }, ASK_FOR[way], field), button, problem);
  form.onsubmit = (event) => {
    event.preventDefault();
    call("sign-in", { way, secret: way === "name" ? field.value : invitationCode(field.value) }).then(
      () => send(people, status),
      (refusal) => (problem.textContent = sentence(refusal)),
    );
  };
  status.replaceChildren(form);
  field.focus();
}

export function start({ element }) {
  element.addEventListener("click", (event) => {
    const button = event.target.closest("[data-send]");
    const status = button && (button.closest(".gn-send") ?? button.parentElement).querySelector("[role=status]");
    if (status && event.detail <= 1) send(JSON.parse(button.dataset.send), status);
  });
}
