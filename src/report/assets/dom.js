// Small helpers. Text only ever enters the page as a text node.

const $ = (id) => document.getElementById(id);

function h(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

const drawn = new Map();

// Redraws only on a change, so that focus and selections survive an update.
function show(id, facts, draw) {
  const key = JSON.stringify(facts);
  if (drawn.get(id) === key) return;
  drawn.set(id, key);
  const focused = $(id).contains(document.activeElement) && document.activeElement.dataset.key;
  $(id).replaceChildren(...[draw()].flat(Infinity).filter(Boolean));
  if (focused) [...$(id).querySelectorAll("[data-key]")].find((node) => node.dataset.key === focused)?.focus();
}

const empty = (text) => h("p", { class: "empty" }, text);
const button = (text, onclick, key = text) => h("button", { type: "button", class: "live", "data-key": key, onclick }, text);
const brief = (value, digits = 5) => (typeof value === "number" && !Number.isInteger(value) ? String(+value.toPrecision(digits)) : String(value ?? ""));
const inline = (values) => Object.entries(values).map(([name, value]) => `${name} ${value}`).join(", ");
const pairs = (values) => h("dl", {}, Object.entries(values).map(([name, value]) => [h("dt", {}, name), h("dd", {}, String(value))]));
const clock = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

let toastTimer;
function toast(text) {
  Object.assign($("toast"), { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").hidden = true), 8000);
}

// A modal form. `submit` gets each field's text; if it throws, the form stays open with the message.
function ask(title, note, fields, submit) {
  const dialog = document.querySelector("dialog");
  const error = h("p", { class: "failed", role: "alert" });
  const inputs = fields.map(({ options, label, ...attributes }) =>
    options ? h("select", {}, options.map((text, value) => h("option", { value }, String(text)))) : h("input", attributes));
  const confirm = h("button", { class: "primary" }, "Confirm");
  const onsubmit = async (event) => {
    event.preventDefault();
    confirm.disabled = true;
    await submit(inputs.map((input) => input.value)).then(() => dialog.close(), (fault) => (error.textContent = fault.message));
    confirm.disabled = false;
  };
  dialog.ariaLabel = title;
  dialog.replaceChildren(h("form", { onsubmit }, h("h2", {}, title), note && h("p", { class: "faint" }, note),
    fields.map((field, index) => h("label", {}, field.label, inputs[index])), error,
    h("div", { class: "buttons" }, confirm, button("Cancel", () => dialog.close()))));
  dialog.showModal();
}
