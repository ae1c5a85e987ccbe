// From the address to a view.

import { Locked, lock, unlock } from "./api.js";
import { fill, form, h, problem } from "./dom.js";
import entities from "./entities.js";
import { nameOf } from "./iris.js";
import node from "./node.js";
import notes from "./notes.js";
import session from "./session.js";
import sessions from "./sessions.js";
import sparql from "./sparql.js";
import turn from "./turn.js";
import worker from "./worker.js";

const VIEWS = { sessions, notes, entities, worker, sparql };
const main = document.querySelector("main");
let latest;

/** The tab that it belongs under, and its content. */
function resolve() {
  const [first, second] = location.hash.slice(2).split("/").map(decodeURIComponent);
  if (!first.startsWith("memory:")) {
    const tab = Object.hasOwn(VIEWS, first) ? first : "sessions";
    return [tab, VIEWS[tab](second)];
  }
  const name = nameOf(first);
  const [, kind, from, to] = second?.match(/^([a-z]+)-(\w+)(?:-(\d+))?$/) ?? [];
  if (!second) return name.startsWith("~") ? ["notes", notes(name)] : ["sessions", session(name)];
  if (kind === "block") return ["sessions", turn(name, Number(from))];
  if (kind === "blocks") return ["sessions", session(name, Number(from), Number(to))];
  return [{ entity: "entities", batch: "worker" }[kind] ?? "notes", node(`${first}/${second}`)];
}

function locked(error) {
  const input = h("input", { type: "password", autocomplete: "off", placeholder: "Token", required: true, pattern: "[ -~]+", "aria-label": "Owner's token" });
  const submit = () => (unlock(decodeURIComponent(input.value.trim().split("#token=").pop())), show());
  return h("section.card.gate",
    h("h1", "The inspector is locked"),
    h("p", "It shows everyone's memory. Open the link that ", h("code", "harness serve"), " printed, or paste its token."),
    error.message && problem(error),
    form("form.row", submit, input, h("button.primary", "Unlock")));
}

async function show() {
  const mine = (latest = Symbol());
  let tab, content;
  main.ariaBusy = "true";
  try {
    if (location.hash.startsWith("#token=")) {
      unlock(decodeURIComponent(location.hash.slice("#token=".length)));
      history.replaceState(null, "", "#/sessions");
    }
    [tab, content] = resolve();
    content = await content;
  } catch (error) {
    content = error instanceof Locked ? locked(error) : problem(error);
  }
  if (mine !== latest) return;
  fill(main, content).ariaBusy = "false";
  for (const a of document.querySelectorAll("nav a")) a.ariaCurrent = a.hash === `#/${tab}` ? "page" : null;
  document.title = `${main.querySelector("h1")?.textContent ?? "Inspector"} · harness`;
  scrollTo(0, 0);
}

document.querySelector("#lock").addEventListener("click", () => (lock(), (location.hash = "#/sessions"), show()));
addEventListener("hashchange", show);
show();
