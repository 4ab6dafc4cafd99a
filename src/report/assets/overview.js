// The top of the page: the campaign's state, what needs a person, and the headline figures.

function stateOf(status) {
  if (status.remaining === 0 && status.pending === 0) return "finished";
  if (status.mode !== "active") return status.mode;
  return status.lease ? "running" : "not running";
}

function controls(mode) {
  const stop = () => ask("Stop the campaign?", "Running experiments finish, and nothing new starts.", [], () => act("stop"));
  return [mode === "active" ? button("Pause", () => attempt("pause"), "toggle") : button("Resume", () => attempt("resume"), "toggle"), mode !== "stopped" && button("Stop", stop)];
}

function needs(status, trials) {
  const need = (title, text, ...buttons) => h("div", { class: "need" }, h("p", {}, h("strong", {}, `${title} `), text), buttons);
  const doubt = (trial) => {
    const settle = (as) => () => attempt("settle", { trial: trial.trial_id, as });
    const rerun = () => ask(`Run trial ${trial.trial_id} again?`, "It may have run already. The rerun is a new trial, and uses budget.", [], () => act("settle", { trial: trial.trial_id, as: "rerun" }));
    return need(`Trial ${trial.trial_id} is in doubt:`, trial.cause, button("Enter result", () => enterResult(trial)), button("Mark lost", settle("lost")), button("Rerun", rerun));
  };
  const slot = ({ name, state, reason }) => {
    const release = () => ask(`Release slot ${name}?`, "Check that the instrument is safe. It gets an experiment at once.", [], () => act("release", { slot: name }));
    return need(`Slot ${name} is ${state}:`, reason ?? "its worker has not been heard from. Check its machine.", reason && button("Release", release));
  };
  const approval = ({ trial_id: trial, config, reason }) =>
    need(`Trial ${trial} awaits approval:`, `${inline(config)} (${reason})`, button("Approve", () => attempt("approve", { trial })), button("Reject", () => attempt("reject", { trial })));
  const instruction = ({ id, text }) => need("Nothing new starts until the agent answers:", text, button("Withdraw", () => attempt("instruct", { withdraw: id })));
  return [
    trials.filter((trial) => trial.status === "in_doubt").map(doubt),
    status.slots.filter(({ state }) => state === "held" || state === "silent").map(slot),
    status.awaiting_approval.map((id) => approval(trials[id - 1])),
    status.instructions.filter(({ answer, withdrawn }) => answer == null && !withdrawn).map(instruction),
    status.agent?.trouble && need("The engine is standing in for the agent:", status.agent.trouble),
  ];
}

function forecast({ status, now }, trials) {
  const closed = trials.findLast((trial) => trial.closed_at);
  if (stateOf(status) === "finished") return closed && `Finished ${clock(d3.max(trials.slice(-300), (trial) => trial.closed_at))}`;
  const times = trials.slice(-100).flatMap((trial) => trial.spans).filter((span) => span[2]).map(([, start, end]) => end - start);
  const working = status.slots.filter(({ state }) => state !== "held" && state !== "silent").length;
  if (stateOf(status) !== "running" || !times.length || !working) return null;
  return `Expected to finish ${clock(now + (d3.mean(times) * (status.remaining + status.pending / 2)) / working)}`;
}

function summary({ status, front }, recommendation, finish) {
  const card = (title, ...body) => h("div", { class: "card" }, h("h3", {}, title), body);
  const figure = (value, unit) => h("div", { class: "figure" }, `${value} `, h("small", {}, unit));
  const { metric } = status.objectives[0];
  const counts = ["observed", "pending", "failed", "stopped", "in_doubt", "lost"].filter((kind) => status[kind]).map((kind) => [kind.replace("_", " "), status[kind]]);
  const none = empty(status.observed ? "No result meets the constraints yet." : "No result yet. Start the campaign, or enter one below.");
  const goals = Object.fromEntries(status.objectives.map(({ metric, minimize }) => [metric, minimize ? "minimize" : "maximize"]));
  return [
    status.is_moo
      ? card("Pareto front", front.length ? figure(front.length, "trials that no other beats") : none, pairs(goals))
      : card("Best measured", status.best ? [figure(brief(status.best.metrics[metric], 4), `${metric}, trial ${status.best.trial_id}`), pairs(status.best.config)] : none),
    !status.is_moo && card("Recommended settings", recommendation
      ? [figure(`${brief(recommendation.mean[metric], 4)} ± ${brief(recommendation.sd[metric], 2)}`, `predicted, trial ${recommendation.trial_id}`), pairs(recommendation.config)]
      : empty("The model recommends settings once it has a few results.")),
    card("Budget", figure(status.spent, status.budget ? `of ${status.budget} experiments` : "experiments, with no limit"),
      status.budget && h("progress", { value: status.spent, max: status.budget, "aria-label": "Budget used" }), finish && h("p", {}, finish), pairs(Object.fromEntries(counts))),
  ];
}

function agentSummary({ role, trials, calls, input_tokens, output_tokens, cost, report }) {
  const spent = `${(input_tokens + output_tokens).toLocaleString()} tokens${cost ? `, costing ${cost.toFixed(2)}` : ""}`;
  return [h("p", { class: "faint" }, `Role: ${role}. It chose ${trials} trials in ${calls} calls, with ${spent}.`), report && h("p", { class: "prose" }, report)];
}

function journalEntry(entry, instructions) {
  const { text: said, changes = [] } = instructions[entry.instruction - 1] ?? {};
  const [who, text] = {
    instructed: ["You", entry.text],
    answered: ["Answer", [entry.answer, h("p", {}, h("strong", {}, "What really changed: "), changes.join(". "))]],
    withdrawn: ["You withdrew", said],
    woken: ["Woken", entry.cause],
    opened: [`Chose trial ${entry.trial}`, entry.reason],
    consulted: ["Agent", [entry.text, entry.calls?.map((call) => h("code", {}, call))]],
    reopened: ["Engine", "The search stalled within the agent's bounds, so they were reopened."],
  }[entry.event];
  return h("li", {}, h("strong", {}, `${who} `), h("span", { class: "faint" }, `${clock(entry.at)} `), text);
}
