// The connection: logs in, follows the study, and sends a person's actions.

async function request(path, flags) {
  const headers = { Authorization: `Bearer ${sessionStorage.token}`, "Content-Type": "application/json" };
  const response = await fetch(`api/${path}`, { method: flags ? "POST" : "GET", headers, body: JSON.stringify(flags), signal: AbortSignal.timeout(flags ? 120000 : 10000) });
  const reply = await response.json();
  if (reply.ok === false) throw Object.assign(new Error(reply.error), { status: response.status });
  return reply;
}

async function act(verb, flags = {}) {
  const { warnings } = await request(verb, flags);
  if (warnings) toast(warnings.join(". "));
  refresh();
}

const attempt = (verb, flags) => act(verb, flags).catch((fault) => toast(fault.message));

// One at a time, so that each update continues the last.
let refreshing = Promise.resolve();
const refresh = () => (refreshing = refreshing.then(update));

async function update() {
  try {
    const next = await request(`view?after=${view?.seq ?? 0}`);
    if (view && next.status.study_id !== view.status.study_id) return location.reload();
    merge(next);
    $("connection").hidden = true;
  } catch (fault) {
    const text = fault.status === 401 ? "You are not logged in. Open the address that labloop printed." : "The connection is lost, so this page may be out of date. If the run has ended, labloop serve shows its study.";
    return Object.assign($("connection"), { textContent: text, hidden: false });
  }
  draw();
  refreshModel();
}

const modelChoice = {};
let modelled, isModelling;

// A fit takes the campaign's CPU, so it is asked for only after a change, and then rests.
async function refreshModel() {
  const key = JSON.stringify([view.seq, modelChoice]);
  if (isModelling || key === modelled) return;
  [isModelling, modelled] = [true, key];
  const [began, probe] = [Date.now(), (verb, flags) => request(verb, flags).then(({ result }) => result, () => undefined)];
  if (view.status.observed > 1) {
    recommendation = view.status.is_moo ? undefined : (await probe("incumbent", {}))?.recommendation;
    model = await probe("landscape", modelChoice);
    if (!model) Object.keys(modelChoice).forEach((flag) => delete modelChoice[flag]);
  }
  const picker = (label, flag, names, chosen) => names.length > 1 && h("label", {}, label, h("select", { "data-key": flag, onchange: ({ target }) => ((modelChoice[flag] = target.value), refresh()) },
    names.map((name) => h("option", { value: name, selected: name === chosen }, name))));
  const names = Object.keys(view.status.space);
  show("model-controls", [model?.metric, model?.surface?.x, model?.surface?.y, metricNames()], () => model && [picker("Metric", "metric", metricNames(), model.metric),
    model.surface && names.length > 2 && [picker("Map across", "x", names, model.surface.x), picker("and up", "y", names, model.surface.y)]]);
  draw();
  setTimeout(() => (isModelling = false), Math.max(500, 5 * (Date.now() - began)));
}

function logIn() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  sessionStorage.token = token;
  history.replaceState(null, "", location.pathname);
}

async function goLive() {
  logIn();
  addEventListener("hashchange", logIn);
  $("enter").addEventListener("click", enterTrial);
  $("instruct").addEventListener("submit", (event) => {
    event.preventDefault();
    act("instruct", { text: event.target.elements.text.value }).then(() => event.target.reset(), (fault) => toast(fault.message));
  });
  for (;;) {
    await refresh().catch((fault) => ((refreshing = Promise.resolve()), console.error(fault)));
    await new Promise((wake) => setTimeout(wake, document.hidden ? 10000 : 1000));
  }
}
