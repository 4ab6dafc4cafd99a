// Keeps the page's copy of the study, and draws it. A report has a snapshot and no connection.

const SNAPSHOT = JSON.parse($("snapshot").textContent);
const trials = [];
let view, model, recommendation, journal = [];

function merge(update) {
  if (update.is_whole) [trials.length, journal] = [0, []];
  update.trials.forEach((trial) => (trials[trial.trial_id - 1] = trial));
  journal = journal.concat(update.journal).slice(-200);
  view = update;
}

function draw() {
  const { status, seq, now } = view;
  const [state, finish] = [stateOf(status), forecast(view, trials)];
  document.querySelector("main").hidden = false;
  document.title = `${status.name || "Study"} · labloop`;
  $("name").textContent = status.name || "Study";
  Object.assign($("state"), { textContent: SNAPSHOT ? `${state}, as of ${clock(now)}` : state, className: `pill ${state === "not running" ? "" : state}` });
  show("controls", [status.mode, state], () => state !== "finished" && controls(status.mode));
  show("attention", [status.in_doubt, status.lost, status.slots.filter((slot) => slot.reason || slot.state === "silent"), status.awaiting_approval, status.instructions, status.agent?.trouble], () => needs(status, trials));
  show("summary", [seq, recommendation, finish], () => summary(view, recommendation, finish));
  show("progress", seq, () => progressCharts(view, trials));
  show("slots", status.slots, () => status.slots.map(({ name, state, trial_id }) => h("span", { class: `pill ${state}` }, `${name}: ${state}${trial_id ? `, trial ${trial_id}` : ""}`)));
  show("timeline", [seq, status.pending && Math.floor(now / 5000)], () => timeline(trials, now));
  $("agent-panel").hidden = !status.agent && !journal.length;
  $("instruct").hidden = !status.agent;
  show("agent", status.agent, () => status.agent && agentSummary(status.agent));
  show("journal", journal.at(-1)?.seq ?? 0, () => journal.map((entry) => journalEntry(entry, status.instructions)).reverse());
  show("model", model ?? null, () => (model ? modelCharts(model, status.space) : empty("The model's view appears after a few results.")));
  drawTrials(view, trials);
}

async function download() {
  const { csv } = SNAPSHOT ?? (await request("export", {})).result;
  h("a", { href: URL.createObjectURL(new Blob([csv], { type: "text/csv" })), download: "trials.csv" }).click();
}

$("filter").addEventListener("input", () => ((listing.page = 0), draw()));
$("download").addEventListener("click", () => download().catch((fault) => toast(fault.message)));
if (SNAPSHOT) {
  document.body.className = "report";
  ({ model, recommendation } = SNAPSHOT);
  merge(SNAPSHOT.view);
  draw();
} else {
  goLive();
}
