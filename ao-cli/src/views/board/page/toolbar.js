// The bar at the top, and the tab's title.

import { BULK_ACTIONS, runBulk } from "./bulk.js";
import { el, withAttrs, render, byId } from "./dom.js";
import { showShortcuts } from "./shortcuts.js";
import { openSpawn } from "./spawn.js";
import { state, update, watch } from "./state.js";
import { appearance } from "./labels.js";

const CONNECTION = { connecting: "Connecting", connected: "Live", lost: "Offline", locked: "Locked" };

const VIEWS = /** @type {const} */ (["lanes", "backlog"]);

const project = byId("select", "project");
const query = byId("input", "query");

function draw() {
  const ids = (state.fleet?.projects ?? []).map(({ id }) => id);
  const option = (/** @type {string} */ value) => withAttrs(el("option", "", value || "All projects"), { value });
  render(project, ids, () => ["", ...ids].map(option));
  if (project.value !== state.project) project.value = state.project;

  for (const view of VIEWS) byId("button", `show-${view}`).ariaPressed = `${state.view === view}`;
  document.body.dataset.connection = state.connection;
  render(byId("span", "connection"), state.connection, () => [CONNECTION[state.connection]]);
  const waiting = state.fleet?.sessions.filter((it) => appearance(it).lane === "needs").length;
  document.title = state.connection === "lost" ? "Offline · ao" : waiting ? `(${waiting}) ao` : "ao";
}

export function startToolbar() {
  watch(draw);
  project.addEventListener("change", () => update({ project: project.value }));
  query.addEventListener("input", () => update({ query: query.value.trim() }));
  for (const view of VIEWS) byId("button", `show-${view}`).addEventListener("click", () => update({ view }));
  byId("button", "help").addEventListener("click", showShortcuts);
  for (const id of ["new", "first"]) byId("button", id).addEventListener("click", openSpawn);
  for (const action of /** @type {(keyof typeof BULK_ACTIONS)[]} */ (Object.keys(BULK_ACTIONS))) {
    byId("button", `bulk-${action}`).addEventListener("click", () => {
      byId("div", "bulk-menu").hidePopover();
      runBulk(action);
    });
  }
}
