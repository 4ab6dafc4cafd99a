// Charts on Observable Plot. Each is drawn at the width of its cell.

const MAX_DOTS = 1500;
const resizes = new ResizeObserver((entries) => entries.forEach(({ target }) => (target.isConnected ? target.redraw() : resizes.unobserve(target))));

function chart(title, options) {
  const body = h("div");
  const cell = h("div", {}, title && h("h3", {}, title), body);
  let width;
  cell.redraw = () => {
    if (width === cell.clientWidth) return;
    width = cell.clientWidth;
    const style = { fontSize: "12px", fontFamily: "inherit" };
    body.replaceChildren(Plot.plot({ width, height: 260, marginLeft: 52, marginTop: 26, marginBottom: 40, style, ariaLabel: title, ...options }));
  };
  resizes.observe(cell);
  return cell;
}

const thinned = (items) => items.filter((_, index) => index % Math.ceil(items.length / MAX_DOTS) === 0);
const axis = (label, more) => ({ label, grid: true, nice: true, labelArrow: "none", ...more });
const labelMargin = (labels) => Math.min(150, 16 + 7.5 * d3.max(labels, (label) => String(label).length));
const shortened = (label) => (String(label).length > 18 ? `${String(label).slice(0, 17)}…` : String(label));

function bySource(trials) {
  const domain = ["engine", "agent", "person", "import"].filter((source) => trials.some((trial) => trial.source === source));
  return { legend: true, domain, range: domain.map((source) => `var(--${source})`), style: { fontSize: "13px" } };
}

function dots(trials, x, y) {
  const title = (trial) => `trial ${trial.trial_id}\n${Object.entries(trial.metrics).map(([name, value]) => `${name} ${brief(value)}`).join("\n")}`;
  const fill = (trial) => (trial.feasible ? trial.source : null);
  const marks = { x, y, stroke: "source", r: trials.length > 300 ? 2 : 3.5, title };
  return [Plot.dot(trials, { ...marks, tip: true }), Plot.dot(trials.filter(fill), { ...marks, fill })];
}

function progressCharts({ status, front }, trials) {
  const measured = (metric) => trials.filter((trial) => trial.status === "observed" && metric in trial.metrics);
  const bestSoFar = ({ metric, minimize }) => {
    const [all, records, value] = [measured(metric), [], (trial) => trial.metrics[metric]];
    for (const trial of all.filter((trial) => trial.feasible)) {
      if (!records.length || (value(trial) - value(records.at(-1))) * (minimize ? 1 : -1) < 0) records.push(trial);
    }
    const steps = records.concat(records.slice(-1).map((last) => ({ ...last, trial_id: all.at(-1).trial_id })));
    return all.length > 0 && chart(`${minimize ? "Lowest" : "Highest"} ${metric} so far${all.some((trial) => !trial.feasible) ? " (hollow: not feasible)" : ""}`, {
      x: axis("trial", { tickFormat: (id) => (Number.isInteger(id) ? String(id) : ""), grid: false, nice: false, inset: 8 }), y: axis(metric), color: bySource(all),
      marks: [Plot.line(steps, { x: "trial_id", y: value, curve: "step-after", strokeWidth: 2 }), dots([...new Set([...thinned(all), ...records])], "trial_id", value)],
    });
  };
  const tradeOff = ([{ metric: x }, { metric: y }]) => {
    const all = measured(x).filter((trial) => y in trial.metrics);
    const [best, at] = [front.map((id) => trials[id - 1]), { x: (trial) => trial.metrics[x], y: (trial) => trial.metrics[y] }];
    return all.length > 0 && chart("Pareto front (ringed)", {
      x: axis(x), y: axis(y), color: bySource(all),
      marks: [status.objectives.length === 2 && Plot.line(best, { ...at, strokeOpacity: 0.5 }) || null, dots([...new Set([...thinned(all), ...best])], at.x, at.y), Plot.dot(best, { ...at, r: 6.5 })],
    });
  };
  const couples = status.objectives.flatMap((first, index) => status.objectives.slice(index + 1).map((second) => [first, second]));
  const charts = [...couples.map(tradeOff), ...status.objectives.map(bestSoFar)].filter(Boolean);
  return charts.length ? charts : empty("The best result so far appears here after the first result.");
}

function timeline(trials, now) {
  const spans = trials.flatMap((trial) => trial.spans.map(([slot, start, end]) => ({ trial, slot, start: new Date(start), end: new Date(end ?? Math.max(now, start)) })));
  if (!spans.length) return empty("Each instrument gets a lane here once it has run an experiment.");
  const [shown, lanes] = [spans.slice(-400), [...new Set(spans.slice(-400).map((span) => span.slot))].sort((a, b) => a.localeCompare(b, [], { numeric: true }))];
  const outcome = ({ trial }) => ({ observed: "observed", pending: "running", failed: "failed" })[trial.status] ?? "no result";
  return chart(spans.length > shown.length ? `The last ${shown.length} runs` : "", {
    height: 56 + lanes.length * (lanes.length > 12 ? 14 : 26), marginTop: 8, marginBottom: 48, marginLeft: 18 + labelMargin(lanes),
    x: { type: "time", label: "time", labelArrow: "none", labelAnchor: "right" }, y: { domain: lanes, label: "slot", tickFormat: shortened, tickSize: 0 },
    color: { legend: true, style: { fontSize: "13px" }, domain: ["observed", "running", "failed", "no result"], range: ["var(--person)", "var(--engine)", "var(--bad)", "var(--import)"] },
    marks: [Plot.barX(shown, { x1: "start", x2: "end", y: "slot", fill: outcome, rx: 3, insetRight: 1, title: ({ trial }) => `trial ${trial.trial_id}, ${trial.status}` })],
  });
}

function knowledge(belief = {}, related = {}) {
  const PARTS = { within: "place", better: "direction", scale: "scale" };
  const support = (parts) => Object.entries(parts).map(([part, share]) => `${PARTS[part]} ${Math.round(100 * share)}%`).join(", ");
  const likeness = ({ results, correlation, weight }) => `correlation ${correlation?.toFixed(2) ?? "not known yet"}, weight ${weight.toFixed(2)}, from ${results} results`;
  const list = (title, entries, describe) => {
    const described = Object.entries(entries).map(([name, entry]) => [name, describe(entry)]);
    return described.length > 0 && [h("h3", {}, title), pairs(Object.fromEntries(described))];
  };
  return [list("How far the results bear out the belief", belief, support), list("How alike each related campaign has proved", related, likeness)];
}

function modelCharts({ metric, cv_r2, importance, held_out, slices, surface, belief, related }, space) {
  const scale = (name) => (space[name].kind === "choice" ? { label: name, type: "band", tickFormat: shortened } : axis(name, { type: space[name].log_scale ? "log" : "linear", nice: false, ticks: space[name].log_scale ? 3 : 5, tickFormat: space[name].log_scale ? "~g" : undefined }));
  const [ranked, extent] = [Object.entries(importance).sort((a, b) => b[1] - a[1]).slice(0, 12), d3.extent(held_out.flat())];
  const fit = chart(`Predicted against measured, each left out in turn${cv_r2 == null ? "" : ` (R² ${cv_r2.toFixed(2)})`}`, {
    x: axis(`measured ${metric}`), y: axis("predicted"),
    marks: [Plot.line(extent.map((end) => [end, end]), { strokeOpacity: 0.35, strokeDasharray: "4 4" }), Plot.dot(held_out, { fill: "var(--engine)", fillOpacity: 0.7 })],
  });
  const shares = chart("Importance", {
    marginLeft: labelMargin(ranked.map(([name]) => name)), x: axis("share of the variation (%)", { percent: true }), y: { label: null, domain: ranked.map(([name]) => name), tickFormat: shortened, tickSize: 0 },
    marks: [Plot.barX(ranked, { y: (entry) => entry[0], x: (entry) => entry[1], fill: "var(--engine)", rx: 3 })],
  });
  const domain = d3.extent(slices.flatMap((slice) => slice.points.flatMap((point) => [point.low, point.high])));
  const slice = ({ name, points }) => {
    const [isChoice, band] = [space[name].kind === "choice", { x: "at", y1: "low", y2: "high" }];
    const spread = isChoice ? Plot.ruleX(points, { ...band, stroke: "var(--engine)", strokeWidth: 6, strokeOpacity: 0.3 }) : Plot.areaY(points, { ...band, fill: "var(--engine)", fillOpacity: 0.18 });
    const mean = isChoice ? Plot.dot(points, { x: "at", y: "mean", fill: "var(--engine)" }) : Plot.line(points, { x: "at", y: "mean", stroke: "var(--engine)", strokeWidth: 2 });
    const levels = isChoice && { domain: points.map((point) => point.at), tickRotate: points.length > 4 ? -40 : 0 };
    return chart("", { height: 200, marginBottom: levels?.tickRotate ? 76 : 40, x: { ...scale(name), ...levels }, y: axis(metric, { domain, ticks: 4 }), ariaLabel: `${metric} along ${name}`, marks: [spread, mean] });
  };
  const map = (field, title, scheme) => {
    const { x, y, xs, ys } = surface;
    const isSmooth = space[x].kind === "range" && space[y].kind === "range";
    const cells = surface[field].map((value, index) => [xs[index % xs.length], ys[Math.floor(index / xs.length)], value]);
    const banded = (label, domain) => ({ label, type: "band", domain, padding: 0, ticks: domain.filter((_, index) => domain.length < 14 || index % 5 === 0), tickFormat: (at) => shortened(brief(at, 3)) });
    return chart(title, {
      height: 300, marginLeft: isSmooth ? 52 : 18 + labelMargin(ys.map((at) => brief(at, 3))), color: { type: "linear", scheme, legend: true, label: metric, marginLeft: 12, marginRight: 12, ticks: 4 },
      x: isSmooth ? { ...scale(x), grid: false } : banded(x, xs), y: isSmooth ? { ...scale(y), grid: false } : banded(y, ys.toReversed()),
      marks: [isSmooth
        ? Plot.contour(surface[field], { width: xs.length, height: ys.length, x1: xs[0], x2: xs.at(-1), y1: ys[0], y2: ys.at(-1), fill: Plot.identity, thresholds: 14, stroke: "#0003" })
        : Plot.cell(cells, { x: (cell) => cell[0], y: (cell) => cell[1], fill: (cell) => cell[2] })],
    });
  };
  return [
    h("div", { class: "charts" }, fit, shares),
    knowledge(belief, related),
    h("h3", {}, "Along each parameter, with the others at the best trial (95% band)"),
    h("div", { class: "charts small" }, slices.map(slice)),
    surface && h("div", { class: "charts" }, map("mean", "Predicted, over two parameters", "viridis"), map("sd", "Its uncertainty (standard deviation)", "purples")),
  ];
}
