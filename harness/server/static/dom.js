// Building elements. A string is only ever a text node, so stored text cannot become markup.

function build(namespace, spec, children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElementNS(namespace, tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, children);
}

/** h("a.iri", { href }, "text", [more]): the attributes are optional, and falsy children are left out. */
export const h = (spec, ...children) => build("http://www.w3.org/1999/xhtml", spec, children);
export const svg = (spec, ...children) => build("http://www.w3.org/2000/svg", spec, children);

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** Fill `element` with what `make` resolves to, or with its error. Only the latest call counts. */
export async function load(element, make) {
  const mine = (element.loading = Symbol());
  element.ariaBusy = "true";
  const content = await make().catch(problem);
  if (element.loading !== mine) return;
  fill(element, content).ariaBusy = "false";
}

export const problem = (error) => h("p.problem", { role: "alert" }, error.message || "The inspector is locked.");
export const empty = (title, advice) => h("div.empty", h("strong", title), h("p", advice));
export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);
export const stat = (label, value, remark) => h("div.stat", h("span", label), h("strong", value), h("small", remark));
export const heading = (title, remark, ...actions) =>
  h("div.heading", h("div", h("h1", title), h("p.meta", remark)), h("div.actions", actions));
export const table = (names, rows) =>
  h("div.scroll", h("table",
    h("thead", h("tr", names.map((name) => h("th", name)))),
    h("tbody", rows.map((row) => h("tr", row.map((cell) => h("td", cell)))))));

/** A form that stays on the page. Ctrl-Enter submits it from a text area. */
export function form(spec, submit, ...children) {
  const onsubmit = (event) => (event.preventDefault(), submit());
  const onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && element.requestSubmit();
  const element = h(spec, { onsubmit, onkeydown }, children);
  return element;
}
