// A bench's results, on the report's components.

const { suite, seeds, workers, model, methods, tasks } = JSON.parse($("snapshot").textContent);
const row = (tag, cells) => h("tr", {}, cells.map((cell) => h(tag, {}, String(cell ?? ""))));
const score = (value, margin) => (value == null ? "not applicable" : `${value.toFixed(3)}${margin == null ? "" : ` ± ${margin.toFixed(3)}`}`);
const totals = { "model calls": "calls", tokens: "tokens", "points where the engine stood in": "stand_ins", seconds: "seconds" };

$("name").textContent = suite;
$("setting").textContent = `${seeds} seeds, ${workers} at a time${model ? `, with ${model.name} (${inline(model.ablation)})` : ""}. Higher is better; ± is the 95% interval over seeds.`;
$("scores").append(h("table", {},
  h("thead", {}, row("th", ["task", ...methods.map(({ method }) => method)])),
  h("tbody", {},
    row("th", ["all that apply", ...methods.map((method) => score(method.score, method.ci95))]),
    tasks.map((task) => row("td", [task.task, ...task.methods.map((method) => score(method.score))])),
    Object.entries(totals).filter(([, field]) => methods.some((method) => method[field] != null)).map(([title, field]) => row("td", [title, ...methods.map((method) => method[field])])))));

$("regrets").append(...tasks.map(({ task, optimum_is_known, methods }) => {
  const points = methods.flatMap(({ method, regret_quartiles }) => regret_quartiles.map((quartiles, step) => ({ method, step: step + 1, quartiles })));
  const [least, most] = d3.extent(points.flatMap(({ quartiles }) => quartiles).filter((regret) => regret > 0));
  const at = (index) => ({ quartiles }) => Math.max(quartiles[index], least ?? 0, (most ?? 0) / 1e6);
  return chart(`${task}${optimum_is_known ? "" : " (against the best run)"}`, {
    x: axis("new experiments", { nice: false }), y: axis("regret", least && { type: "log", tickFormat: "~g", ticks: 5 }), color: { legend: true, domain: methods.map(({ method }) => method) },
    marks: [Plot.areaY(points, { x: "step", y1: at(0), y2: at(2), fill: "method", fillOpacity: 0.15 }), Plot.line(points, { x: "step", y: at(1), stroke: "method", strokeWidth: 2 })],
  });
}));
