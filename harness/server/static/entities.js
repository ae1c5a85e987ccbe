// The entity graph as a picture.

import { call } from "./api.js";
import { empty, fill, h, heading, svg, table } from "./dom.js";
import { count, number } from "./format.js";
import { href, link } from "./iris.js";
import choose from "./notebooks.js";

const ROUNDS = 400, LONGEST = 22;

const clipped = (label) => ([...label].length > LONGEST ? `${[...label].slice(0, LONGEST - 1).join("")}…` : label);
const breadth = (label) => [...label].reduce((total, letter) => total + (letter > "\u2e7f" ? 12.5 : 6.8), 14);
const clamp = (value, margin, size) => Math.max(margin, Math.min(size - margin, value));

/** Edges pull and all nodes push, ever more gently; labels that overlap move apart. Nothing is random. */
function arrange(nodes, edges, width, height) {
  const ideal = Math.min(150, 0.62 * Math.sqrt((width * height) / nodes.length));
  const move = (a, b, x, y) => ((a.x += x), (a.y += y), (b.x -= x), (b.y -= y));
  nodes.forEach((node, index) => {
    const reach = 0.45 * Math.sqrt((index + 0.5) / nodes.length), angle = index * 2.4;
    Object.assign(node, { x: width * (0.5 + reach * Math.cos(angle)), y: height * (0.5 + reach * Math.sin(angle)) });
  });
  for (let round = 0; round < ROUNDS; round++) {
    const heat = Math.max(0, 1 - round / (ROUNDS * 0.85));
    nodes.forEach((a, index) => nodes.slice(0, index).forEach((b) => {
      const x = a.x - b.x || 0.1, y = a.y - b.y || 0.1, far = Math.max(10, Math.hypot(x, y));
      const push = heat * 0.09 * ideal ** 2 * Math.max(0, 1 / far ** 2 - 1 / (2.4 * ideal) ** 2);
      move(a, b, x * push, y * push);
      const across = (a.breadth + b.breadth) / 2 - Math.abs(x), down = 46 - Math.abs(y);
      if (heat < 0.5 && across > 0 && down > 0) move(a, b, across < down ? (Math.sign(x) * across) / 2 : 0, across < down ? 0 : (Math.sign(y) * down) / 2);
    }));
    for (const { a, b, label } of edges) {
      const pull = heat * 0.06 * (1 - ((label ? 1.3 : 0.6) * ideal) / Math.max(20, Math.hypot(a.x - b.x, a.y - b.y)));
      move(a, b, (b.x - a.x) * pull, (b.y - a.y) * pull);
    }
    for (const node of nodes) {
      node.x = clamp(node.x + (width / 2 - node.x) * heat * 0.022 * Math.min(1, height / width) ** 1.5, node.breadth / 2, width);
      node.y = clamp(node.y + (height / 2 - node.y) * heat * 0.022 * Math.min(1, width / height) ** 1.5, 34, height);
    }
  }
}

/** Spread the nodes over the room that they left free. */
function stretch(nodes, axis, size, margin) {
  const places = nodes.map((node) => node[axis]), low = Math.min(...places), high = Math.max(...places);
  const factor = Math.max(1, Math.min(1.7, (size - 2 * margin) / (high - low)));
  if (factor > 1) for (const node of nodes) node[axis] = size / 2 + (node[axis] - (low + high) / 2) * factor;
}

function picture(data, width) {
  const most = Math.max(...data.nodes.map((node) => node.mentions));
  const nodes = data.nodes.map((node) => ({ ...node, breadth: breadth(clipped(node.label)), r: 5 + 8 * Math.sqrt(node.mentions / most) }));
  const find = (iri) => nodes.find((node) => node.iri === iri);
  const edges = [...data.together, ...data.claims].map((edge) => ({ ...edge, a: find(edge.from), b: find(edge.to) }));
  const height = Math.round(Math.max(360, Math.min(900, (nodes.length * 15000) / width)));
  arrange(nodes, edges, width, height);
  stretch(nodes, "x", width, Math.max(...nodes.map((node) => node.breadth)) / 2);
  stretch(nodes, "y", height, 34);
  const line = ({ a, b, label }) => svg(label ? "line.claim" : "line.together", { x1: a.x, y1: a.y, x2: b.x, y2: b.y });
  const relation = ({ a, b, label, iri }) =>
    label && svg("a", { href: href(iri) }, svg("text.relation", { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2 + 4 }, label));
  const dot = (node) =>
    svg("a.entity", { href: href(node.iri) }, svg("title", `${node.label}: ${count(node.mentions, "mention")}`),
      svg("circle", { cx: node.x, cy: node.y, r: node.r }), svg("text", { x: node.x, y: node.y + node.r + 14 }, clipped(node.label)));
  return svg("svg", { width, height, role: "group", "aria-label": "Entity graph" }, edges.map(line), edges.map(relation), nodes.map(dot));
}

export default async function entities(given) {
  const [name, chooser] = await choose("entities", given);
  const data = name && (await call("entities", { name }));
  if (!data?.total) return [heading("Entities", "", chooser), h("section.card", empty("No entities yet", "The worker finds them as it summarises turns."))];
  const canvas = h("div.graph"), named = (iri) => h("a", { href: href(iri) }, data.nodes.find((node) => node.iri === iri).label);
  let drawn;
  new ResizeObserver(() => {
    if (canvas.clientWidth && drawn !== canvas.clientWidth) requestAnimationFrame(() => fill(canvas, picture(data, drawn)));
    drawn = canvas.clientWidth || drawn;
  }).observe(canvas);
  return [
    heading("Entities", `${number(data.nodes.length)} of ${number(data.total)}, sized by how often they are mentioned`, chooser),
    h("section.card", canvas, h("div.legend", h("span", h("i.swatch.claim"), "Stated in a note"), h("span", h("i.swatch.together"), "Mentioned together"))),
    data.claims.length && h("section.card.list", table(["Subject", "Relation", "Object", "Note"],
      data.claims.map((claim) => [named(claim.from), claim.label, named(claim.to), link(claim.iri)]))),
  ];
}
