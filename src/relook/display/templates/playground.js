const [form, about, result, panel] = ["form", "#about", "main", "aside"].map((name) => document.querySelector(name));
const {text, token} = form.elements;
const WRONG_TOKEN = "the token is missing or wrong. Ask whoever runs this server for it.";
const PROBLEMS = {
  401: WRONG_TOKEN,
  413: "the text is too long for this server. Try a shorter part.",
  429: "the server is busy. Try again in a moment.",
};
let running, opened;

// Gives HTML in which the server has escaped every text, or throws what to tell the user.
async function ask(path, options) {
  const secret = token?.value.trim() ?? "";
  if (/[^ -~]/.test(secret)) throw new Error(WRONG_TOKEN); // No header could hold it.
  const headers = {"Content-Type": "application/json", ...(secret && {Authorization: `Bearer ${secret}`})};
  let answer, body;
  try {
    answer = await fetch(path, {headers, redirect: "manual", ...options});
    body = await answer.text();
  } catch {
    throw new Error("the server cannot be reached. Check your connection, and that it is still running.");
  }
  if (answer.ok) return body;
  if (answer.type === "opaqueredirect") throw new Error("a proxy wants you to sign in again. Reload the page.");
  throw new Error(PROBLEMS[answer.status] ?? detail(body) ??
    `a proxy in front of the server could not get an answer (status ${answer.status}). Try again in a moment.`);
}

function detail(body) {
  try {
    return JSON.parse(body).detail;
  } catch {} // A proxy's own page.
}

function line(words, attributes) {
  return Object.assign(document.createElement("p"), {textContent: words}, attributes);
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  running?.abort(); // The server then drops that work.
  const {signal} = running = new AbortController();
  show(null);
  result.replaceChildren(line("Reading…", {className: "note", role: "status"}));
  try {
    const html = await ask("view", {method: "POST", body: JSON.stringify({texts: [text.value], explain: true}), signal});
    result.innerHTML = html;
    const entities = result.querySelectorAll(".relook-text mark");
    for (const entity of entities) Object.assign(entity, {role: "button", tabIndex: 0, ariaExpanded: "false"});
    if (entities.length) result.prepend(line("Select an entity to see its evidence.", {className: "note"}));
  } catch (error) {
    if (!signal.aborted) result.replaceChildren(line(`No result: ${error.message}`, {role: "alert"}));
  }
});

async function describe() {
  try {
    about.innerHTML = await ask("about");
  } catch (error) {
    about.replaceChildren(line(`No labels or samples: ${error.message}`, {className: "note"}));
  }
}

if (token) token.addEventListener("change", describe);
else describe();

about.addEventListener("click", ({target}) => {
  if (!target.matches("button")) return;
  text.value = target.value;
  form.requestSubmit();
});

// Opens the evidence on an entity, or with null closes it.
function show(entity) {
  if (opened) opened.ariaExpanded = "false";
  opened = entity;
  panel.hidden = !entity;
  if (!entity) return;
  entity.ariaExpanded = "true";
  const {start, end} = entity.dataset;
  const touches = (row) => +row.dataset.start < +end && +start < +row.dataset.end;
  const evidence = result.querySelector(".relook-evidence")?.cloneNode(true);
  for (const row of evidence?.querySelectorAll("tbody tr") ?? []) if (!touches(row)) row.remove();
  panel.querySelector("b").textContent = entity.dataset.text;
  const none = line("The first look settled this one, so nothing was looked up.");
  panel.lastChild.replaceChildren(evidence?.querySelector("tbody tr") ? evidence : none);
  if (entity.getBoundingClientRect().bottom > panel.getBoundingClientRect().top) entity.scrollIntoView();
  panel.focus({preventScroll: true});
}

function dismiss() {
  opened?.focus();
  show(null);
}

function select({target}) {
  const entity = target.closest("[role=button]");
  if (entity) show(entity === opened ? null : entity);
}

result.addEventListener("click", select);
result.addEventListener("keydown", (event) => {
  if (!event.target.matches("[role=button]") || !["Enter", " "].includes(event.key)) return;
  event.preventDefault();
  select(event);
});
panel.querySelector("button").addEventListener("click", dismiss);
document.addEventListener("keydown", ({key}) => key === "Escape" && dismiss());
