// One session: its costs, a box to try a question, and its turns.

import { call } from "./api.js";
import chart from "./chart.js";
import { badge, empty, form, h, heading, load } from "./dom.js";
import { count, date } from "./format.js";
import { block, href, link, linked, route, short } from "./iris.js";
import request from "./request.js";

export const marks = (turn) => [
  turn.status !== "complete" && badge(turn.status, turn.status === "failed" ? "bad" : "plain"),
  turn.abandoned && badge("other branch"),
];

function rows(page, first) {
  const rest = h("div");
  const onclick = () => load(rest, async () => rows(await call("turns", { name: page.name, first, last: page.next }), first));
  if (page.next) rest.append(h("div.item", h("button", { onclick }, "Earlier turns")));
  const row = (turn) =>
    h("div.item.turn", short(turn.iri, page.iri), h("p", marks(turn), linked(turn.summary, page.iri)), h("time.meta", date(turn.at)));
  return [page.rows.map(row), rest];
}

function trial(name) {
  const result = h("div");
  const input = h("input", { required: true, placeholder: "Ask anything of this session", "aria-label": "Question" });
  const submit = () => load(result, async () => request(await call("try", { name, text: input.value })));
  return h("section.card.trial",
    h("div.line", h("h2", "Try a question"), h("span.meta", "See the prompt that it would get. No reply is asked for, and nothing is stored.")),
    form("form.row", submit, input, h("button.primary", "Show prompt")), result);
}

function jump(page) {
  const input = h("input", { type: "number", min: 1, max: page.last, required: true, placeholder: "Go to turn", "aria-label": "Go to turn" });
  return form("form.end", () => (location.hash = href(block(page.iri, Number(input.value)))), input);
}

/** With `first` and `last`, only that range of turns. */
export default async function session(name, first, last) {
  const page = await call("turns", { name, first, last });
  const costs = h("div.costs");
  if (!last) load(costs, async () => chart(await call("chart", { name }), page.iri));
  return [
    heading(name, [link(page.iri), ` · ${count(page.turns, "turn")}`, page.owner && ` · ${page.owner}`],
      h("a.button", { href: route("notes", page.notebook) }, "Notes"),
      h("a.button", { href: route("entities", page.notebook) }, "Entities")),
    !last && [costs, trial(name)],
    h("section.card.list",
      h("div.item.line", h("h2", last ? `Turns ${first} to ${last}` : "Turns"), jump(page)),
      rows(page, first), !page.rows.length && empty("No turns", "Nothing has been said here.")),
  ];
}
