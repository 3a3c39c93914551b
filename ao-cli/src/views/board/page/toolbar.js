// The bar at the top, and the tab's title.

import { SWEEPS, sweep } from "./bulk.js";
import { el, having, paint, part } from "./dom.js";
import { showShortcuts } from "./shortcuts.js";
import { openSpawn } from "./spawn.js";
import { state, update, watch } from "./state.js";
import { standing } from "./words.js";

const CONNECTION = { connecting: "Connecting", live: "Live", lost: "Offline", locked: "Locked" };

const project = part("select", "project");
const query = part("input", "query");

function draw() {
  const ids = (state.fleet?.projects ?? []).map(({ id }) => id);
  const option = (/** @type {string} */ value) => having(el("option", "", value || "All projects"), { value });
  paint(project, ids, () => ["", ...ids].map(option));
  if (project.value !== state.project) project.value = state.project;

  document.body.dataset.connection = state.connection;
  paint(part("span", "connection"), state.connection, () => [CONNECTION[state.connection]]);
  const waiting = state.fleet?.sessions.filter((it) => standing(it).lane === "needs").length;
  document.title = state.connection === "lost" ? "Offline · ao" : waiting ? `(${waiting}) ao` : "ao";
}

export function startToolbar() {
  watch(draw);
  project.addEventListener("change", () => update({ project: project.value }));
  query.addEventListener("input", () => update({ query: query.value.trim() }));
  part("button", "help").addEventListener("click", showShortcuts);
  for (const id of ["new", "first"]) part("button", id).addEventListener("click", openSpawn);
  for (const action of /** @type {(keyof typeof SWEEPS)[]} */ (Object.keys(SWEEPS))) {
    part("button", `sweep-${action}`).addEventListener("click", () => {
      part("div", "sweeps").hidePopover();
      sweep(action);
    });
  }
}
