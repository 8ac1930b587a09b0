// The page as a whole: its views, the matcher's status, and the keyboard and mouse.

const VIEWS = ["pairs", "entities", "decisions", "audit"];
const QUIET = 5000; // milliseconds between looks at the status
const BUSY = 400; // the same while a worker applies something
const LOW = 7; // with fewer cards than this, more are fetched even while a worker is busy
const SHORTCUTS = { s: "same", d: "different", k: "skip", u: "undo", "/": "entities-tab", escape: "pairs-tab" };
// Where a layout has no Latin letters, the keys in these places.
const PLACES = { KeyS: "s", KeyD: "d", KeyK: "k", KeyU: "u", Slash: "/" };

let view = "pairs";
let model = null;
let timer;

function draw() {
  for (const deck of Object.values(decks)) deck.draw();
  $("audit-question").hidden = !decks.audit.cards.length;
  $("answers").hidden = !decks[view];
  for (const button of $("answers").children) button.disabled = !decks[view]?.ready;
  $("ticked").hidden = view !== "entities";
  drawTicks();
  $("undo").disabled = !steps.length;
  $("last").textContent = steps.at(-1)?.text ?? "";
}

function show(wanted) {
  if (view !== wanted) document.querySelector("main").scrollTo(0, 0);
  view = wanted;
  for (const each of VIEWS) {
    $(each).hidden = each !== view;
    $(`${each}-tab`).ariaPressed = each === view;
  }
  lists[view]?.();
  decks[view]?.refill();
  draw();
}

// The scroll keys act on what has the focus, and so does Space.
function focusMain() {
  document.querySelector("main").focus({ preventScroll: true });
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
  let pause = QUIET;
  try {
    const status = await ask("status");
    $("status").textContent = describe(status);
    $("retrain").textContent = status.unlearnt ? `Retrain on ${status.unlearnt} new` : "Retrain";
    $("retrain").disabled = Boolean(status.step);
    if (model !== null && model !== status.model) decks.pairs.cards.splice(1);
    model = status.model;
    if (status.pending && status.worker_running && !status.problem) pause = BUSY;
    if (pause === QUIET || decks[view]?.cards.length < LOW) decks[view]?.refill();
    if (pause === QUIET && !unsaved && listsAreStale) {
      listsAreStale = Boolean(status.pending);
      lists[view]?.();
    }
  } catch (error) {
    $("status").textContent = error.message;
  }
  clearTimeout(timer);
  timer = setTimeout(watch, pause);
}

function shortcut(event) {
  const key = event.key.toLowerCase();
  return SHORTCUTS[key] ?? (/^[a-z]$/.test(key) ? undefined : SHORTCUTS[PLACES[event.code]]);
}

$("same").onclick = () => decks[view].answer("same");
$("different").onclick = () => decks[view].answer("different");
$("skip").onclick = () => decks[view].answer("skipped");
$("undo").onclick = undo;
$("retrain").onclick = () => {
  $("retrain").disabled = true;
  save("retrain", () => ask("retrain", {}));
};
for (const each of VIEWS) $(`${each}-tab`).onclick = () => show(each);
$("entities-tab").addEventListener("click", () => $("words").select());

// The second click of a double click would act on what the reader has not seen yet.
document.addEventListener(
  "click",
  (event) => {
    if (!event.detail || !event.target.closest("button")) return;
    focusMain();
    if (event.detail > 1) event.stopPropagation();
  },
  { capture: true },
);
document.onkeydown = (event) => {
  if (event.repeat && event.target.matches("button")) event.preventDefault();
  const typing = event.target.type === "search" && event.key !== "Escape";
  if (typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const button = $(shortcut(event));
  if (button?.checkVisibility()) {
    event.preventDefault();
    focusMain();
    button.click();
  }
};
window.onbeforeunload = (event) => {
  if (unsaved) event.preventDefault();
};
window.onpagehide = () => ask("leave", { page: pageId }, { keepalive: true }).catch(() => {});

focusMain();
show(view);
watch();
