// Notes by tier, to pin, edit and erase.

import { call } from "./api.js";
import { badge, empty, fill, form, h, heading, load, problem } from "./dom.js";
import { capital, count, number, timeLeft } from "./format.js";
import { link, linked } from "./iris.js";
import choose from "./notebooks.js";

const PAGE = 30, SOURCES = 3;
const TIERS = {
  pinned: "Always in the prompt",
  blackboard: "In the prompt until their time is up",
  "long-term": "In the prompt when recalled",
  archive: "Found only by search or lookup",
};

function card(note, refresh) {
  const element = h("div.item.note"), target = note.iri, pinned = note.tier === "pinned";
  const button = (spec, label, onclick) => h(spec, { type: "button", onclick }, label);
  const change = (name, parameters) => {
    element.inert = true;
    call(name, { target, ...parameters }).then(refresh, (error) => (view(), element.append(problem(error))))
      .finally(() => (element.inert = false));
  };
  const view = () => fill(element,
    h("p", linked(note.text)),
    h("div.actions",
      button("button.quiet", pinned ? "Unpin" : "Pin", () => change("amend", { pin: !pinned })),
      button("button.quiet", "Edit", edit), button("button.quiet", "Erase", erase)),
    h("div.line.meta", badge(note.kind),
      note.tier === "blackboard" && badge(note.expires ? timeLeft(note.expires) : "no time limit", "timed"),
      note.tags.map((tag) => badge(`#${tag}`)), h("span", note.why), link(target, target.split("/").pop()),
      note.sources.length && h("span", "from"), note.sources.slice(-SOURCES).map((source) => link(source)),
      note.sources.length > SOURCES && link(target, `and ${note.sources.length - SOURCES} more`),
      note.superseded_by && h("span", "superseded by ", link(note.superseded_by))));
  const edit = () => {
    const text = h("textarea", { rows: 2, required: true, "aria-label": "Note" }, note.text);
    fill(element, form("form", () => change("amend", { text: text.value }), text,
      h("div.actions", h("button.primary", "Save"), button("button", "Cancel", view))));
    text.focus();
  };
  const erase = () => fill(element, h("form",
    h("p", note.text), h("p.remark", "Erase this note from the disk, for good? The turns that it came from stay."),
    h("div.actions", button("button.danger", "Erase for good", () => change("erase", { dry_run: false })), button("button", "Cancel", view))));
  return view();
}

export default async function notes(given) {
  const [name, chooser] = await choose("notes", given);
  if (!name) return [heading("Notes"), h("section.card", empty("No notes yet", "They are learnt from turns, or given with harness remember."))];
  let limit = PAGE;
  const list = h("div"), refresh = () => load(list, tiers);
  const filter = h("input", { type: "search", placeholder: "Filter notes", "aria-label": "Filter", oninput: refresh });
  const tiers = async () => (await call("notes", { name, words: filter.value, limit })).map(({ tier, count: all, notes }) =>
    h("section.card.list", { "data-tier": tier },
      h("div.item.line", h("h2", capital(tier)), badge(number(all)), h("span.meta", TIERS[tier])),
      notes.map((note) => card(note, refresh)),
      all > notes.length && h("div.item", h("button", { onclick: () => ((limit *= 3), refresh()) }, `Show more of ${count(all, "note")}`))));
  return [heading("Notes", "What was learnt from the turns", filter, chooser), fill(list, await tiers())];
}
