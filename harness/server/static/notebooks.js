// Choosing whose memory a view shows.

import { call } from "./api.js";
import { h } from "./dom.js";
import { route } from "./iris.js";

/** The notebook's name, which is the first one unless given, and a control that leads to the others. */
export default async function choose(view, given) {
  const all = await call("notebooks"), name = given ?? all[0]?.name;
  const onchange = (event) => (location.hash = route(view, event.target.value));
  const option = (each) =>
    h("option", { value: each.name, selected: each.name === name }, each.user ? `User ${each.user}` : `Session ${each.name}`);
  return [name, all.length && h("select", { onchange, "aria-label": "Whose memory" }, all.map(option))];
}
