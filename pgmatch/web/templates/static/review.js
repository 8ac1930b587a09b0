// The page holds a batch of questions, so the next one shows at once while the answer is saved behind it.
// All HTML comes from the server, already escaped; whatever else is shown goes in as text.

const LOW = 10; // fetch more questions when this few are left
const $ = (id) => document.getElementById(id);
const keyOf = (card) => JSON.stringify(card.pair);

let cards = []; // the first is on show
const passed = new Map(); // answered or skipped, by key
const steps = []; // what undo takes back, the latest last
let saving = Promise.resolve();
let unsaved = 0;
let fetching = false;
let exhausted = false;
let model = null;
let foundIsStale = false;
let searches = 0;
let timer;

async function ask(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path + location.search, body && post).catch(() => {
    throw new Error("pgmatch review has stopped. Start it again, and open the new address.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function complain(error) {
  $("error").textContent = error?.message ?? "";
  $("error").hidden = !error;
}

// Writes go one at a time, in the order of the keys that were pressed.
function save(write) {
  complain(null);
  unsaved++;
  saving = saving.then(write).catch(complain).finally(() => {
    if (--unsaved === 0) watch();
    draw();
  });
}

function draw() {
  const key = cards.length ? keyOf(cards[0]) : "";
  if ($("card").dataset.pair !== key) {
    $("card").dataset.pair = key;
    $("card").innerHTML = cards[0]?.html ?? "";
    if (!$("pairs").hidden) document.querySelector("main").scrollTo(0, 0);
  }
  $("waiting").hidden = cards.length > 0 || exhausted;
  $("done").hidden = cards.length > 0 || !exhausted;
  for (const button of $("answers").children) button.disabled = !cards.length;
  $("undo").disabled = !steps.length;
  $("last").textContent = steps.at(-1)?.text ?? "";
}

// After a retraining, `afresh` replaces the questions behind the one on show.
async function refill(afresh = false) {
  if (!afresh && (fetching || exhausted || cards.length > LOW)) return;
  fetching = true;
  try {
    const held = [...passed.values(), ...(afresh ? cards.slice(0, 1) : cards)].map((card) => card.pair);
    const more = await ask("questions", { held });
    if (afresh) cards = cards.slice(0, 1);
    const keys = new Set(cards.map(keyOf));
    cards.push(...more.filter((card) => !passed.has(keyOf(card)) && !keys.has(keyOf(card))));
    exhausted = !more.length;
  } catch (error) {
    complain(error);
  }
  fetching = false;
  draw();
}

function bringBack(card) {
  passed.delete(keyOf(card));
  cards = [card, ...cards.filter((other) => keyOf(other) !== keyOf(card))];
}

function record(step, path, body) {
  steps.push(step);
  if (!path) return;
  save(async () => {
    try {
      step.saved = await ask(path, body);
      foundIsStale = true;
    } catch (error) {
      if (steps.includes(step)) steps.splice(steps.indexOf(step), 1);
      // The card is not slipped under the reader's next key: it comes after the one on show.
      if (step.card && passed.delete(keyOf(step.card))) cards.splice(1, 0, step.card);
      if (!step.card) search();
      throw new Error(`Not saved (${step.text}). ${error.message}`);
    }
  });
}

function answer(word) {
  const card = cards.shift();
  passed.set(keyOf(card), card);
  const step = { card, text: `${card.pair[1]} and ${card.pair[3]}: ${word}` };
  record(step, word !== "skipped" && "answer", { pair: card.pair, same: word === "same" });
  draw();
  refill();
}

function undo() {
  const step = steps.pop();
  if (step.card) bringBack(step.card);
  open(step.card ? "pairs" : "entities");
  save(async () => {
    if (!step.saved) return;
    await ask("undo", step.saved);
    foundIsStale = true;
  });
  draw();
}

function ticked(entity) {
  return [...entity.querySelectorAll("input:checked")];
}

function offerTakeOut(entity) {
  const button = entity.querySelector(".take-out");
  const count = ticked(entity).length;
  button.dataset.prompt ??= button.textContent;
  button.disabled = count === 0;
  button.textContent = [button.dataset.prompt, "Take out this row"][count] ?? `Take out these ${count} as one entity`;
}

function takeOut(entity) {
  const rows = ticked(entity).map((box) => JSON.parse(box.dataset.row));
  entity.inert = true;
  record({ text: `${rows.map((row) => row[1]).join(", ")} taken out of entity ${entity.dataset.entity}` }, "take-out", { rows });
  draw();
}

async function search() {
  const mine = ++searches;
  foundIsStale = false;
  try {
    const { html } = await ask("search", { words: $("words").value });
    if (mine === searches) $("found").innerHTML = html;
  } catch (error) {
    complain(error);
  }
}

function open(view) {
  if ($(view).hidden && view === "entities") search();
  for (const other of ["pairs", "entities"]) {
    $(other).hidden = other !== view;
    $(`${other}-tab`).ariaPressed = other === view;
  }
  $("answers").hidden = view !== "pairs";
}

function describe(status) {
  if (status.problem) return `Stopped: ${status.problem}`;
  if (status.state === "paused") return "Saved. The matcher is paused";
  if (status.pending && !status.worker_running) return "Saved. Waiting for a worker";
  if (status.step) return `Retraining: ${status.step}…`;
  if (status.pending) return "Applying…";
  return `${status.same} same · ${status.different} different · model ${status.model}`;
}

async function watch() {
  let pause = 5000;
  try {
    const status = await ask("status");
    $("status").textContent = describe(status);
    $("retrain").textContent = status.unlearnt ? `Retrain on ${status.unlearnt} new` : "Retrain";
    $("retrain").disabled = Boolean(status.step);
    refill(model !== null && model !== status.model);
    model = status.model;
    if (status.pending && status.worker_running && !status.problem) pause = 400;
    if (!status.pending && !unsaved && foundIsStale && !$("entities").hidden) search();
  } catch (error) {
    $("status").textContent = error.message;
  }
  clearTimeout(timer);
  timer = setTimeout(watch, pause);
}

$("same").onclick = () => answer("same");
$("different").onclick = () => answer("different");
$("skip").onclick = () => answer("skipped");
$("undo").onclick = undo;
$("retrain").onclick = () => {
  $("retrain").disabled = true;
  save(() => ask("retrain", {}));
};
$("pairs-tab").onclick = () => open("pairs");
$("entities-tab").onclick = () => {
  open("entities");
  $("words").select();
};
$("search").onsubmit = (event) => {
  event.preventDefault();
  $("words").blur();
  search();
};
$("found").onchange = (event) => offerTakeOut(event.target.closest(".entity"));
$("found").onclick = (event) => {
  if (event.target.matches(".take-out")) takeOut(event.target.closest(".entity"));
};
document.onkeydown = (event) => {
  const typing = event.target === $("words") && event.key !== "Escape";
  if (typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const buttons = { s: "same", d: "different", k: "skip", u: "undo", "/": "entities-tab", escape: "pairs-tab" };
  const button = $(buttons[event.key.toLowerCase()]);
  if (button?.checkVisibility()) {
    event.preventDefault();
    button.click();
  }
};
window.onbeforeunload = (event) => {
  if (unsaved) event.preventDefault();
};

draw();
refill();
watch();
