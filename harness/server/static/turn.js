// One turn: what was said, beside the request that was sent for it.

import { call } from "./api.js";
import { badge, empty, h, heading, load } from "./dom.js";
import { date, number as figure } from "./format.js";
import { block, href, link, linked } from "./iris.js";
import messages from "./messages.js";
import request from "./request.js";
import { marks } from "./session.js";

const USAGE = {
  input_tokens: "fresh",
  cache_read_input_tokens: "read from cache",
  cache_creation_input_tokens: "written to cache",
  output_tokens: "output",
};

function said(turn, name) {
  const body = h("div", messages(turn));
  const onclick = () => load(body, async () => messages(await call("turn", { name, number: turn.number, whole: true })));
  if (turn.cut) body.append(h("button", { onclick }, "Show the full text"));
  return h("section.card", h("h2", "Full text"), body);
}

const learnt = (turn) =>
  h("section.card",
    h("div.line", h("h2", "Summary"), h("span.meta", turn.summarised_by)),
    h("p", linked(turn.summary, turn.session.iri)),
    turn.notes.map((note) => h("p.learnt", badge(note.kind), h("a", { href: href(note.iri) }, note.text))));

const seen = (turn, sent) =>
  h("section.card",
    h("div.line", h("h2", "What the model saw"), h("span.meta.end", turn.model)),
    sent ? request(sent) : turn.usage
      ? empty("Nothing was kept of this request", "The turn was answered by a model, but has no record of its prompt.")
      : empty("No request was sent", "This turn was only recorded."),
    turn.usage && h("p.meta.footnote", "The provider counted ",
      Object.entries(USAGE).map(([key, label]) => `${figure(turn.usage[key])} ${label}`).join(", "), "."));

export default async function turn(name, number) {
  const [found, sent] = await Promise.all(["turn", "request"].map((what) => call(what, { name, number })));
  const { iri: session, last } = found.session;
  const step = (to, label) => to >= 1 && to <= last && h("a.button", { href: href(block(session, to)) }, label);
  return [
    heading([h("a", { href: href(session) }, name), h("span.slash", " / "), `Turn ${number}`],
      [marks(found), link(found.iri), found.at && ` · ${date(found.at)}`], step(number - 1, "← Earlier"), step(number + 1, "Later →")),
    found.status === "erased"
      ? h("section.card", empty("This turn was erased", "Only its number is left."))
      : h("div.columns", h("div", learnt(found), said(found, name)), seen(found, sent)),
  ];
}
