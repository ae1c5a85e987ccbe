// The sections of a request, in order. Each has a colour in the style sheet, under its name.

import { h } from "./dom.js";

export const SECTIONS = {
  tools: "Tools",
  fixed_system: "Fixed system",
  dynamic_system: "Notes",
  history_summary: "Summaries",
  recent_turns: "Verbatim turns",
  recalled: "Recalled",
  attachments: "Attachments",
  current_user: "Message",
};

/** The name and tokens of each that is not empty. */
export const present = (sizes) => Object.keys(SECTIONS).filter((name) => sizes?.[name]).map((name) => [name, sizes[name]]);
export const swatch = (name) => h(`i.swatch.${name}`);
