// The worker's backlog and failures.

import { call } from "./api.js";
import { badge, empty, h, heading, load, stat } from "./dom.js";
import { count, date, number, sum } from "./format.js";
import { link } from "./iris.js";

const failure = ({ at, model, error, turns }) =>
  h("div.item", h("div.line", badge(model, "bad"), h("time.meta.end", date(at))), h("p", error), h("div.line", turns.map((turn) => link(turn))));

async function report() {
  const { waiting, failures, failed, read, written, uses_model } = await call("worker");
  return [
    h("div.stats",
      stat("Backlog", number(sum(waiting.map((each) => each.turns))), "turns to summarise"),
      stat("Failed calls", number(failed), "their turns keep extractive summaries"),
      stat("Tokens read", number(read), uses_model ? "by the worker's model" : "this server's worker calls no model"),
      stat("Tokens written", number(written), "in summaries and notes")),
    h("section.card.list", h("div.item", h("h2", "Backlog")),
      waiting.map((each) => h("div.item.line", link(each.iri), h("span.meta.end", count(each.turns, "turn")))),
      !waiting.length && empty("All caught up", "No turn is waiting.")),
    h("section.card.list", h("div.item", h("h2", "Failures")), failures.map(failure),
      !failures.length && empty("No failures", "No call to the worker's model has gone wrong.")),
  ];
}

export default async function worker() {
  const body = h("div", await report());
  return [heading("Worker", "It writes summaries and notes in the background", h("button", { onclick: () => load(body, report) }, "Refresh")), body];
}
