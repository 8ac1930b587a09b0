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
    if (html !== element.loaded) element.innerHTML = element.loaded = html;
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
  audit: async () => {
    const wasOpen = $("progress").querySelector("details")?.open;
    await load($("progress"), "audit");
    if (wasOpen) $("progress").querySelector("details")?.setAttribute("open", "");
  },
};

const boxes = () => [...$("found").querySelectorAll("input")];

function tick(box) {
  const { entity, size } = box.closest(".entity").dataset;
  const row = JSON.parse(box.dataset.row);
  if (box.checked) ticks.set(box.dataset.row, { row, version: box.dataset.version, entity, size: Number(size) });
  else ticks.delete(box.dataset.row);
}

function showTicks() {
  for (const box of boxes()) box.checked = ticks.has(box.dataset.row);
  draw();
}

// What the ticked rows ask for: some rows of one entity leave it, and rows of several entities join them.
function regrouping() {
  const all = [...ticks.values()];
  const entities = [...new Set(all.map((each) => each.entity))];
  const ids = all.map((each) => each.row[1]).join(", ");
  if (entities.length > 1) {
    const names = entities.join(" and ");
    return { path: "join", label: `Join entities ${names}`, text: `entities ${names} joined` };
  }
  if (!all.length || all.length === all[0].size) return null;
  const label = all.length === 1 ? "Take out this row" : `Take out these ${all.length} as one entity`;
  return { path: "take-out", label, text: `${ids} taken out of entity ${entities[0]}` };
}

function drawTicks() {
  const action = regrouping();
  $("regroup").hidden = !action;
  $("regroup").textContent = action?.label;
  $("untick").hidden = !ticks.size;
  const ticked = `Ticked: ${[...ticks.values()].map((each) => each.row[1]).join(", ")}`;
  $("tick-hint").textContent = ticks.size ? ticked : "Tick rows to take them out, or one in each entity to join those.";
}

// After a refusal the ticks go to the rows as they are now, if those are in sight.
async function tickAgain(earlier, refused) {
  if (refused) await lists.entities();
  for (const [key, each] of earlier) if (!refused) ticks.set(key, each);
  for (const box of boxes()) {
    box.checked = earlier.has(box.dataset.row);
    if (refused) tick(box);
  }
  draw();
}

function regroup() {
  const { path, text } = regrouping();
  const earlier = new Map(ticks);
  const rows = [...ticks.values()].map((each) => [...each.row, each.version]);
  ticks.clear();
  showTicks();
  take({ subject: ticks, text, view: "entities", failed: (refusal) => tickAgain(earlier, refusal) }, path, { rows });
}

function revise(article, same) {
  const pair = JSON.parse(article.dataset.pair);
  const word = { true: "same", false: "different", null: "withdrawn" }[same];
  const text = `${pair[1]} and ${pair[3]}: ${word}`;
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
  tick(event.target);
  draw();
};
$("regroup").onclick = regroup;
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
