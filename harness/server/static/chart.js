// Tokens a turn by section, against the budget and the full history, and what that was billed.

import { fill, h, stat, svg } from "./dom.js";
import { compact, number, percent, sum } from "./format.js";
import { block, href } from "./iris.js";
import { SECTIONS, present, swatch } from "./sections.js";

const HEIGHT = 260, LEFT = 44, TOP = 12, BOTTOM = 24;
const LINES = { budget: "Budget", full: "Full history", cached: "Read from cache" };

const total = (point) => sum(Object.values(point.sections ?? {}));

/** A round distance that divides `span` into about `parts`. */
function stride(span, parts) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(1, span / parts)));
  return unit * ([1, 2, 5].find((factor) => unit * factor >= span / parts) ?? 10);
}

const multiples = (step, most) => Array.from({ length: Math.floor(most / step) + 1 }, (_, index) => index * step);

function stats({ points, bill }) {
  const last = points.findLast((point) => point.sections);
  const peak = points.reduce((a, b) => (total(b) > total(a) ? b : a));
  const saving = bill && 1 - (bill.turns + bill.worker) / bill.full;
  return h("div.stats",
    stat("Largest request", last ? number(total(peak)) : "–", last ? `of a budget of ${number(peak.budget)} tokens` : "no request was sent"),
    stat("Full history", number(points.at(-1).full), `tokens by turn ${number(points.at(-1).number)}`),
    stat("Read from cache", bill ? percent(bill.cached) : "–", bill ? "of the input tokens" : "nothing was billed"),
    stat(saving < 0 ? "Billed extra" : "Billed saving", bill ? percent(Math.abs(saving)) : "–",
      bill ? `${compact(bill.turns)} + worker ${compact(bill.worker)}, against ${compact(bill.full)}` : "nothing was billed"));
}

function tip(point) {
  const row = (name, label, value) => h("div", swatch(name), label, h("b.end", number(value)));
  return [
    h("strong", `Turn ${number(point.number)}`, point.sections ? ` · ${number(total(point))} tokens` : " · no request"),
    present(point.sections).reverse().map(([name, size]) => row(name, SECTIONS[name], size)),
    Object.entries(LINES).map(([name, label]) => point[name] != null && row(name, label, point[name])),
  ];
}

function plot({ points, step }, session, width, whole, tooltip) {
  const most = (measure) => Math.max(...points.map(measure));
  const near = most((point) => Math.max(total(point), point.budget ?? 0)) * 1.25;
  const top = Math.max(10, near, whole || !near ? most((point) => point.full) * 1.05 : 0);
  const slot = (width - LEFT) / Math.max(points.length, 12), floor = HEIGHT - BOTTOM;
  const x = (index) => LEFT + slot * (index + 0.5);
  const y = (tokens) => floor - (tokens / top) * (floor - TOP);

  const bar = (point, index) => {
    let below = 0;
    const onpointerenter = () => {
      fill(tooltip, tip(point)).hidden = false;
      const left = x(index) > width / 2 ? x(index) - tooltip.offsetWidth - slot : x(index) + slot;
      tooltip.style.left = `${Math.max(0, Math.min(left, width - tooltip.offsetWidth))}px`;
    };
    return svg("a.bar", { href: href(block(session, point.number)), "aria-label": `Turn ${point.number}`, tabindex: -1, onpointerenter },
      svg("rect.slot", { x: x(index) - slot / 2, y: 0, width: slot, height: floor }),
      present(point.sections).map(([name, size]) =>
        svg(`rect.${name}`, { x: x(index) - slot * 0.39, y: y((below += size)), width: slot * 0.78, height: floor - y(size) })));
  };
  const line = (name) => {
    const piece = {
      full: (index, level) => `${index ? "L" : "M"}${x(index)},${level}`,
      budget: (index, level) => `${points[index - 1]?.budget ? "L" : "M"}${x(index) - slot / 2},${level}h${slot}`,
      cached: (index, level) => `M${x(index) - slot * 0.39},${level}h${slot * 0.78}`,
    }[name];
    const d = points.map((point, index) => (point[name] || name === "full" ? piece(index, y(point[name])) : ""));
    return svg(`path.${name}`, { d: d.join("") });
  };
  const turns = points.length * step;
  return svg("svg", { width, height: HEIGHT, role: "group", "aria-label": "Tokens a turn", onpointerleave: () => (tooltip.hidden = true) },
    multiples(stride(top, 5), top).map((tokens) => [
      svg("line.grid", { x1: LEFT, x2: width, y1: y(tokens), y2: y(tokens) }),
      svg("text", { x: LEFT - 8, y: y(tokens) + 4, "text-anchor": "end" }, compact(tokens))]),
    multiples(stride(turns, width / 110), turns).slice(1).map((turn) =>
      svg("text", { x: Math.min(x(turn / step - 1), width - 3.5 * number(turn).length), y: HEIGHT - 5, "text-anchor": "middle" }, number(turn))),
    points.map(bar), Object.keys(LINES).map(line));
}

export default function chart(data, session) {
  if (!data.points.length) return null;
  const canvas = h("div.plot"), tooltip = h("div.tooltip", { hidden: true });
  const whole = h("input", { type: "checkbox", onchange: () => draw() });
  const draw = () => canvas.clientWidth && fill(canvas, plot(data, session, canvas.clientWidth, whole.checked, tooltip), tooltip);
  new ResizeObserver(draw).observe(canvas);
  const used = (name) => data.points.some((point) => point.sections?.[name] || point[name] != null);
  return [stats(data), h("section.card.chart",
    h("div.line", h("h2", "Tokens a turn"),
      data.step > 1 && h("span.meta", `Each bar is the largest request of ${data.step} turns.`),
      used("budget") && h("label.meta.end", whole, "Fit the full history")),
    canvas,
    h("div.legend", Object.entries({ ...SECTIONS, ...LINES }).map(([name, label]) => used(name) && h("span", swatch(name), label))),
    data.bill && h("p.meta.footnote", "The bill is in fresh input tokens, against an estimate for the full history with a cache that never expires."))];
}
