// The table of trials, and the forms that change one.

const PAGE = 25;
const listing = { sort: 0, descending: true, page: 0 };

function columns(status, trials) {
  const metrics = new Set([...status.objectives, ...status.constraints].map(({ metric }) => metric));
  trials.slice(-200).forEach((trial) => Object.keys(trial.metrics).forEach((metric) => metrics.add(metric)));
  const column = (title, value, more) => ({ title, value, ...more });
  const setting = (name) => column(name, (trial) => trial.config[name], { text: (trial) => `${trial.config[name] ?? ""}${trial.achieved?.[name] == null ? "" : ` → ${trial.achieved[name]}`}` });
  return [
    column("trial", (trial) => trial.trial_id),
    column("status", (trial) => trial.status, { text: (trial) => [trial.status, ...trial.flags].join(", ").replaceAll("_", " "), style: (trial) => trial.status }),
    ...[...metrics].map((metric) => column(metric, (trial) => trial.metrics[metric])),
    ...Object.keys(status.space).map(setting),
    column("chosen by", (trial) => trial.source),
    column("note", (trial) => trial.cause ?? trial.reason, { style: () => "note" }),
  ];
}

function drawTrials({ status, seq }, trials) {
  const words = $("filter").value.toLowerCase();
  show("trials", [seq, words, listing], () => {
    const all = columns(status, trials);
    const text = (column, trial) => column.text?.(trial) ?? brief(column.value(trial));
    const matching = trials.filter((trial) => !words || all.some((column) => text(column, trial).toLowerCase().includes(words)));
    const sorted = d3.sort(matching, (a, b) => {
      const [first, second] = [a, b].map((all[listing.sort] ?? all[0]).value);
      return (first == null) - (second == null) || (listing.descending ? d3.descending : d3.ascending)(first, second);
    });
    // A report is for printing too, so it shows all that it reasonably can.
    const size = SNAPSHOT ? 500 : PAGE;
    const pages = Math.max(1, Math.ceil(sorted.length / size));
    const page = Math.min(listing.page, pages - 1);
    const change = (to) => () => (Object.assign(listing, to), draw());
    const turn = (text, to) => h("button", { "data-key": text, disabled: to < 0 || to >= pages, onclick: change({ page: to }) }, text);
    show("pages", [page, pages, sorted.length], () => pages > 1 && [turn("Previous", page - 1), turn("Next", page + 1), h("p", { class: "faint" }, `Page ${page + 1} of ${pages}, ${sorted.length} trials`)]);
    if (!sorted.length) return empty(trials.length ? "No trial matches the filter." : "No trials yet.");

    const isNumber = all.map((column) => sorted.some((trial) => typeof column.value(trial) === "number"));
    const heading = ({ title }, sort) => {
      const order = sort === listing.sort && (listing.descending ? "descending" : "ascending");
      const onclick = change({ sort, descending: order !== "descending", page: 0 });
      return h("th", { scope: "col", "aria-sort": order, class: isNumber[sort] && "number" }, h("button", { "data-key": `sort ${sort}`, onclick }, title, order && (listing.descending ? " ↓" : " ↑")));
    };
    const action = (trial) => (["pending", "in_doubt"].includes(trial.status) ? button("Result", () => enterResult(trial), `act ${trial.trial_id}`) : button("Amend", () => amend(trial), `act ${trial.trial_id}`));
    const cell = (trial) => (column, index) => h("td", { class: column.style?.(trial) ?? (isNumber[index] && "number"), title: column.style && text(column, trial) }, text(column, trial));
    const row = (trial) => h("tr", {}, h("td", { class: "live" }, action(trial)), all.map(cell(trial)));
    return h("table", {}, h("thead", {}, h("tr", {}, h("th", { class: "live", "aria-label": "Action" }), all.map(heading))), h("tbody", {}, sorted.slice(page * size, (page + 1) * size).map(row)));
  });
}

// A number field would read "61,4" as 614 in some browsers, so the text is checked here.
function parsed(label, text) {
  const number = Number(text.trim().replace(/^([-+]?\d*),(\d{1,2}|\d{4,})$/, "$1.$2"));
  if (!text.trim() || !Number.isFinite(number)) throw new Error(`${label}: "${text}" is not a number. Write decimals with a point.`);
  return number;
}

const metricNames = (trial) => [...new Set([...[...view.status.objectives, ...view.status.constraints].map(({ metric }) => metric), ...Object.keys(trial?.metrics ?? {})])];
const metricFields = (trial) => metricNames(trial).map((label) => ({ label, value: trial?.metrics[label] }));
const filled = (names, texts) => Object.fromEntries(names.flatMap((name, index) => (texts[index].trim() ? [[name, parsed(name, texts[index])]] : [])));

function enterResult(trial) {
  const [id, names] = [trial.trial_id, metricNames(trial)];
  ask(`Result of trial ${id}`, inline(trial.config), [...metricFields(trial), { label: "Or why it failed" }], async (texts) => {
    const [metrics, reason] = [filled(names, texts), texts.at(-1).trim()];
    if (reason && Object.keys(metrics).length) throw new Error("Give either a result or a failure.");
    await (reason ? act("fail", { trial: id, reason }) : act("observe", { trial: id, metrics }));
  });
}

function amend(trial) {
  const names = metricNames(trial);
  ask(`Amend trial ${trial.trial_id}`, inline(trial.config), [...metricFields(trial), { label: "Reason", required: true }],
    async (texts) => act("amend", { trial: trial.trial_id, metrics: filled(names, texts), reason: texts.at(-1) }));
}

function enterTrial() {
  const active = (parameter) => parameter.values?.filter((value) => !parameter.retired?.includes(value));
  const fields = Object.entries(view.status.space).map(([label, parameter]) => ({ label, options: active(parameter), required: !parameter.when, placeholder: `${parameter.lower} to ${parameter.upper}${parameter.when ? ", where it applies" : ""}` }));
  const names = metricNames();
  ask("Enter a result", "For a pending trial, use the button in its row.", [...fields, ...metricFields()], async (texts) => {
    const setting = ({ label, options }, text) => (options ? options[text] : parsed(label, text));
    // The study drops what is inactive, and names what is missing.
    const entries = fields.flatMap((field, index) => (texts[index].trim() ? [[field.label, setting(field, texts[index])]] : []));
    const config = Object.fromEntries(entries);
    await act("submit", { config, metrics: filled(names, texts.slice(fields.length)) });
  });
}
