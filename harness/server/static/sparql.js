// The SPARQL console.

import { post } from "./api.js";
import { empty, form, h, heading, load, table } from "./dom.js";
import { count } from "./format.js";
import { link } from "./iris.js";

const LISTED = 500;
const EXAMPLES = {
  "Latest turns": `SELECT ?turn ?summary WHERE {
  ?turn a mem:Turn ; mem:at ?at ; mem:summary ?summary .
}
ORDER BY DESC(?at) LIMIT 20`,
  "Find a word": `SELECT ?turn ?summary WHERE {
  ?turn mem:content ?content ; mem:summary ?summary .
  FILTER CONTAINS(LCASE(?content), "decided")
}
LIMIT 20`,
  "Decisions and rules": `SELECT ?kind ?text ?source WHERE {
  VALUES ?kind { "decision" "rule" }
  ?note mem:kind ?kind ; mem:text ?text ; prov:wasDerivedFrom ?source .
  FILTER NOT EXISTS { ?note mem:supersededBy ?newer }
}
LIMIT 50`,
  "Tokens by session": `SELECT ?session (SUM(?fresh) AS ?input) (SUM(?read) AS ?cached) WHERE {
  ?turn mem:session ?session ; mem:inputTokens ?fresh ; mem:cacheReadTokens ?read .
}
GROUP BY ?session`,
  "Claims as RDF": `CONSTRUCT { ?note mem:subject ?s ; mem:relation ?relation ; mem:object ?o }
WHERE { ?note mem:subject ?s ; mem:relation ?relation ; mem:object ?o }
LIMIT 50`,
};

let draft = Object.values(EXAMPLES)[0];

const cell = (term) => {
  if (term?.type === "triple") return Object.values(term.value).map((part) => [cell(part), " "]);
  return term?.type === "uri" && term.value.startsWith("memory:") ? link(term.value) : term?.value;
};

async function answer(query) {
  const accept = "application/sparql-results+json, text/turtle";
  const response = await post("../sparql", query, { accept, "content-type": "application/sparql-query" });
  const card = (...content) => h("section.card.list.result", content);
  if (!response.headers.get("content-type").includes("json")) return card(h("div.item", h("pre", (await response.text()) || "No triples.")));
  const { head, results, boolean } = await response.json();
  if (!results) return card(empty(String(boolean)));
  const rows = results.bindings;
  return card(
    h("p.item.meta", count(rows.length, "row"), rows.length > LISTED && `, of which the first ${LISTED} are shown`),
    rows.length && table(head.vars, rows.slice(0, LISTED).map((row) => head.vars.map((name) => cell(row[name])))));
}

export default async function sparql() {
  const result = h("div"), editor = h("textarea.code", { rows: 8, spellcheck: "false", required: true, "aria-label": "Query" }, draft);
  const run = () => load(result, () => answer((draft = editor.value)));
  const example = ([name, query]) => h("button.chip", { type: "button", onclick: () => ((editor.value = query), run()) }, name);
  return [
    heading("SPARQL", ["Read-only, over all graphs. Other clients can use ", h("code", new URL("../sparql", location).href)]),
    form("form.card.console", run, h("div.line", Object.entries(EXAMPLES).map(example)), editor,
      h("div.line", h("button.primary", "Run"), h("span.meta", "Ctrl-Enter runs it. The prefixes mem, prov, rdf, rdfs and xsd are declared."))),
    result,
  ];
}
