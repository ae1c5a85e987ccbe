// All that the graph says of a note, an entity or a call of the worker's.

import { call } from "./api.js";
import { h, heading, table } from "./dom.js";
import { link, linked } from "./iris.js";

const LISTED = 200;

export default async function node(iri) {
  const { type, ...properties } = await call("node", { target: iri });
  const values = (all) => h("div.line", all.slice(-LISTED).map((value) => h("span", linked(value))), all.length > LISTED && "and earlier ones");
  return [
    heading(properties.label?.[0] ?? type?.[0].split("#").pop() ?? "Node", link(iri)),
    h("section.card.list", table(["Property", "Value"], Object.entries(properties).map(([name, all]) => [name, values(all)]))),
  ];
}
