// A request, section by section.

import { badge, h } from "./dom.js";
import { count, date, number, sum } from "./format.js";
import { block, linked, short } from "./iris.js";
import messages from "./messages.js";
import { SECTIONS, present, swatch } from "./sections.js";

const REMARKS = {
  rehearsal: "This turn was rehearsed: the request was built, and not sent.",
  proxy: "This is the turn's last request through the proxy. The client's own system prompt and tools come on top.",
};
const ERASED = "An erasure has since removed the text that was kept of this request. Its sizes remain.";

const passage = (hit, session, best) =>
  h("div.passage",
    h("div.line", short(hit.iri, session), h("span.meta", [hit.speaker, date(hit.at)].filter(Boolean).join(" · ")),
      h("span.score.end", { title: "Score" }, h("span.meter", h("i.recalled", { style: { width: `${(100 * hit.score) / best}%` } })), hit.score.toFixed(2))),
    h("div.text", hit.text?.trim()), hit.outdated && h("p.meta", hit.outdated));

/** A few words on a section, and what it held. */
function inside(name, { session, texts, verbatim, recalled, folded, question, via }) {
  const text = texts[name] && h("pre", linked(texts[name], session));
  const turn = (number) => short(block(session, number), session);
  if (via === "proxy") return [name === "recalled" && text && "the newest is shown", text];
  switch (name) {
    case "history_summary":
      return [folded.length && `${count(folded.at(-1) - folded[0] + 1, "turn")} folded now`,
        folded.length ? [h("p.meta", "Folded for this request: ", turn(folded[0]), folded[1] && [" to ", turn(folded[1])]), text] : text];
    case "recent_turns":
      return [count(verbatim.length, "turn"), verbatim.length && verbatim.map((each) =>
        h("div.passage", h("div.line", turn(each.number), each.status === "erased" && badge("erased")), messages(each)))];
    case "recalled": {
      const best = Math.max(...recalled.map((hit) => hit.score));
      const ranked = recalled.toSorted((a, b) => b.score - a.score);
      return ranked.length ? [count(ranked.length, "passage"), [text, ranked.map((hit) => passage(hit, session, best))]] : ["", text];
    }
    case "current_user":
      return ["", h("div.text", question)];
    default:
      return ["", text];
  }
}

function section(name, label, figure, remark, body) {
  const line = [swatch(name), h("strong", label), h("span.meta", remark), h("span.end.figure", figure)];
  const open = ["recalled", "looked_up"].includes(name);
  return body ? h("details", { open, "data-section": name }, h("summary", line), h("div.inside", body)) : h("div.bare", line);
}

export default function request(data) {
  const sections = present(data.sections), tokens = sum(sections.map(([, size]) => size));
  const width = (size) => `${(100 * size) / Math.max(tokens, data.budget)}%`;
  const remarks = [REMARKS[data.via], !data.kept && data.via !== "proxy" && ERASED];
  return h("div.request",
    h("p", h("strong.large", number(tokens)), h("span.meta", ` of ${number(data.budget)} tokens`)),
    h("div.meter.wide", sections.map(([name, size]) => h(`i.${name}`, { style: { width: width(size) }, title: SECTIONS[name] }))),
    remarks.map((remark) => remark && h("p.remark", remark)),
    sections.map(([name, size]) => section(name, SECTIONS[name], number(size), ...inside(name, data))),
    data.looked_up.length && section("looked_up", "Looked up", "", "by the model, as it answered",
      h("div.line", data.looked_up.map((iri) => short(iri, data.session)))),
    data.body && section("body", "JSON body", "", "", h("pre", JSON.stringify(data.body, null, 2))),
    data.left_out.length && h("p.meta.footnote", `Left out: ${data.left_out.join("; ")}.`));
}
