// What the server draws whole: entities, decisions, and the audit's progress.

const DECISIONS = 20; // listed at first, and added by each "Show older"
const ticks = new Map(); // by row. They outlast a search, so that entities from two searches can be joined.
let listsAreStale = false;
let searched = "";
let filter = { words: "", count: DECISIONS };

// Shows only the reply to the latest request, and leaves the element alone if nothing has changed.
async function load(element, path, body) {
  const request = (element.request = Symbol());
  try {
    const { html } = await ask(path, body);
    if (request !== element.request) return;
    const wasOpen = element.querySelector("details")?.open;
    if (html !== element.loaded) element.innerHTML = element.loaded = html;
    if (wasOpen) element.querySelector("details")?.setAttribute("open", "");
    tell(element, null);
  } catch (error) {
    tell(element, error.message);
  }
}

const lists = {
  entities: async () => {
    await load($("found"), "entities", { words: searched });
    showTicks();
  },
  decisions: () => load($("decided"), "decisions", filter),
  audit: () => load($("progress"), "audit"),
};

const boxes = () => [...$("found").querySelectorAll("input")];

function tick(box, ticked) {
  const { entity, size } = box.closest(".entity").dataset;
  const row = JSON.parse(box.dataset.row);
  if (ticked) ticks.set(box.dataset.row, { row, version: box.dataset.version, entity, size: Number(size) });
  else ticks.delete(box.dataset.row);
}

function showTicks() {
  for (const box of boxes()) box.checked = ticks.has(box.dataset.row);
  draw();
}

const tickedIds = () => [...ticks.values()].map((each) => each.row[1]).join(", ");
const tickedEntities = () => [...new Set([...ticks.values()].map((each) => each.entity))];

// The two buttons keep their places, so that a tick left over in another entity cannot turn one action into the other.
function drawTicks() {
  const entities = tickedEntities();
  const [first] = ticks.values();
  $("take-out").disabled = entities.length !== 1 || ticks.size === first.size;
  $("take-out").textContent = ticks.size > 1 ? `Take out these ${ticks.size} as one entity` : "Take out this row";
  $("join").disabled = entities.length < 2;
  $("join").textContent = `Join entities ${entities.length > 1 ? entities.join(" and ") : ""}`;
  $("untick").hidden = !ticks.size;
  $("tick-hint").textContent = ticks.size ? `Ticked: ${tickedIds()}` : "Tick rows first.";
}

// After a refusal the ticks go to the rows as they are now, if those are in sight.
async function tickAgain(earlier, refused) {
  if (refused) {
    await lists.entities();
    for (const box of boxes().filter((each) => earlier.has(each.dataset.row))) tick(box, true);
  } else {
    for (const [key, each] of earlier) ticks.set(key, each);
  }
  showTicks();
}

function regroup(path, text) {
  const earlier = new Map(ticks);
  const rows = [...ticks.values()].map((each) => [...each.row, each.version]);
  ticks.clear();
  showTicks();
  const stored = ({ overturned }) => {
    if (overturned) tell(ticks, `That overruled earlier decisions: ${overturned}. Undo puts them back.`);
  };
  const failed = (refusal) => tickAgain(earlier, refusal);
  take({ subject: ticks, text, view: "entities", stored, failed }, path, { rows });
}

function revise(article, same) {
  const pair = JSON.parse(article.dataset.pair);
  const word = { true: "same", false: "different", null: "withdrawn" }[same];
  const text = `${word}: ${pair[1]} and ${pair[3]}`;
  const stored = () => {
    if (same === null) decks.pairs.passed.delete(JSON.stringify(pair)); // it may be asked again
    lists.decisions();
  };
  const step = { subject: JSON.stringify(pair), text, view: "decisions", stored, failed: lists.decisions };
  take(step, same === null ? "withdraw" : "answer", { deck: "unsure", pair, version: article.dataset.version, same });
}

function actOnAudit(button) {
  const { action, confirm: question } = button.dataset;
  if (question && !confirm(question)) return;
  button.disabled = true;
  if (action === "draw-audit") button.textContent = "Drawing, which scores every candidate…";
  save(action, async () => {
    try {
      await ask(action, {});
      if (action === "draw-audit") decks.audit.restart();
    } finally {
      $("progress").loaded = null;
      $("progress").querySelector("details")?.removeAttribute("open");
      lists.audit();
    }
  });
}

function onSearch(form, run) {
  form.onsubmit = (event) => {
    event.preventDefault();
    focusMain();
    run(form.querySelector("input").value);
  };
}

onSearch($("search"), (words) => {
  searched = words;
  lists.entities();
});
onSearch($("filter"), (words) => {
  filter = { words, count: DECISIONS };
  lists.decisions();
});
$("found").onchange = (event) => {
  tick(event.target, event.target.checked);
  draw();
};
$("take-out").onclick = () => regroup("take-out", `taken out of entity ${tickedEntities()}: ${tickedIds()}`);
$("join").onclick = () => regroup("join", `joined: entities ${tickedEntities().join(" and ")}`);
$("untick").onclick = () => {
  ticks.clear();
  showTicks();
};
$("decided").onclick = ({ target }) => {
  if (target.dataset.same) revise(target.closest(".decision"), JSON.parse(target.dataset.same));
  if (!target.matches(".older")) return;
  filter.count += DECISIONS;
  lists.decisions();
};
$("progress").onclick = ({ target }) => {
  if (target.dataset.action) actOnAudit(target);
};
