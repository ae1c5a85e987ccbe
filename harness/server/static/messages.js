// What was said in a turn.

import { h } from "./dom.js";
import { capital } from "./format.js";
import { graphOf, linked } from "./iris.js";

export default function messages(turn) {
  return turn.messages.map(({ speaker, text, length }) =>
    h(`div.message.${speaker}`, h("span.speaker", capital(speaker)),
      h("div.text", linked(text, graphOf(turn.iri)), turn.cut && length > [...text].length && "…")));
}
