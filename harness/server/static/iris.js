// IRIs as links. Each leads to a view of this page, and never anywhere else.

import { h } from "./dom.js";

const LOCAL = String.raw`block-\d+(?:/result-\d+)?|blocks-\d+-\d+|(?:note|entity|batch)-[0-9a-f]+`;
const FULL = String.raw`memory:[\p{L}\p{N}_.~%-]*[\p{L}\p{N}_~-](?:/(?:${LOCAL}))?`;
const MENTION = new RegExp(String.raw`(${FULL}|\b(?:${LOCAL})\b)`, "u");

export const route = (...parts) => `#/${parts.map(encodeURIComponent).join("/").replaceAll("%3A", ":")}`;
export const href = (iri) => route(...iri.split("/"));
export const block = (session, number) => `${session}/block-${String(number).padStart(3, "0")}`;
export const link = (iri, text = iri) => h("a.iri", { href: href(iri), title: iri }, text);
export const short = (iri, session) => link(iri, iri.startsWith(`${session}/`) ? iri.slice(session.length + 1) : iri);
export const graphOf = (iri) => iri.split("/")[0];
export const nameOf = (iri) => decodeURIComponent(graphOf(iri).slice("memory:".length));

/** The text, with each IRI in it a link. Short ones belong to `session`, and without one stay text. */
export function linked(text, session) {
  return (text ?? "").split(MENTION).map((part, index) => {
    if (index % 2 === 0) return part;
    return part.startsWith("memory:") ? link(part) : session ? link(`${session}/${part}`, part) : part;
  });
}
