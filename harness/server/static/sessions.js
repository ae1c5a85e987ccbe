// All sessions.

import { call } from "./api.js";
import { badge, empty, fill, h, heading } from "./dom.js";
import { count, date } from "./format.js";
import { href } from "./iris.js";

const LISTED = 200;

const row = (session) =>
  h("a.item", { href: href(session.iri) },
    h("div.line", h("strong", session.name), session.owner && badge(session.owner),
      h("span.meta.end", `${count(session.turns, "turn")} · ${date(session.at)}`)),
    h("p.clamp", session.latest));

export default async function sessions() {
  const all = await call("sessions");
  const list = h("section.card.list");
  const show = (words = "") => {
    const found = all.filter((each) => `${each.name} ${each.owner ?? ""}`.toLowerCase().includes(words.toLowerCase()));
    fill(list, found.slice(0, LISTED).map(row),
      found.length > LISTED && h("p.item.meta", `And ${count(found.length - LISTED, "older session")}: filter to find one.`),
      !all.length && empty("No sessions yet", "Point a client at this server, or run harness chat or harness import."),
      all.length && !found.length && empty("No session matches", "Try a part of its name, or its user's."));
  };
  show();
  const oninput = (event) => show(event.target.value);
  const filter = h("input", { type: "search", placeholder: "Filter by name or user", "aria-label": "Filter", oninput });
  return [heading("Sessions", count(all.length, "session"), filter), list];
}
