// Requests, notices, and the steps that undo takes back.
// All HTML comes from the server, already escaped; whatever else is shown goes in as text.

const $ = (id) => document.getElementById(id);

const steps = []; // the latest last
const notices = new Map(); // by what each is about
let saving = Promise.resolve();
let unsaved = 0;
let undoing = 0;

async function ask(path, body, options = {}) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path + location.search, body && { ...post, ...options }).catch(() => {
    throw new Error("pgmatch review cannot be reached. If it has stopped, start it again and open the new address.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// A notice stays until it is dismissed or its subject is tried again, however fast the reader goes on.
function tell(subject, text) {
  notices.get(subject)?.remove();
  notices.delete(subject);
  if (!text) return;
  const notice = Object.assign(document.createElement("p"), { className: "warning", textContent: text });
  const dismiss = Object.assign(document.createElement("button"), { textContent: "Dismiss" });
  dismiss.onclick = () => tell(subject, null);
  notice.append(dismiss);
  notices.set(subject, notice);
  $("error").append(notice);
}

// Writes go one at a time, in the order of the keys that were pressed.
function save(subject, write) {
  tell(subject, null);
  unsaved++;
  saving = saving
    .then(write)
    .catch((error) => tell(subject, error.message))
    .finally(() => {
      if (--unsaved === 0) watch();
      draw();
    });
  draw();
}

// A step has a `subject`, a `text`, and the `view` to go back to. It may have what to do once it is `stored`, has
// `failed` (given the server's refusal, if there was one) or is `undone`.
function take(step, path, body) {
  steps.push(step);
  save(step.subject, async () => {
    const reply = await ask(path, body).catch((error) => ({ lost: error.message }));
    listsAreStale = true;
    step.undo = reply.undo;
    if (!reply.undo) forget(step);
    if (reply.lost || reply.refused) {
      step.failed?.(reply.refused && reply);
      throw new Error(`Not saved (${step.text}). ${reply.lost ?? reply.refused}`);
    }
    tell(step.subject, reply.note);
    step.stored?.(reply);
  });
}

function forget(step) {
  if (steps.includes(step)) steps.splice(steps.indexOf(step), 1);
}

// A step stays until the server has taken it back, so that a failed undo can be tried again.
function undo() {
  const step = steps.findLast((each) => !each.undoing);
  if (!step) return;
  step.undoing = true;
  undoing++;
  save(step.subject, async () => {
    try {
      if (!steps.includes(step)) throw new Error("It was never saved.");
      const reply = step.undo ? await ask("undo", step.undo) : {};
      forget(step);
      if (reply.refused) throw new Error(reply.refused);
      listsAreStale = true;
      step.undone?.();
      show(step.view);
    } catch (error) {
      throw new Error(`Not undone (${step.text}). ${error.message}`);
    } finally {
      step.undoing = false;
      undoing--;
    }
  });
}
