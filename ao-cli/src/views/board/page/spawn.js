// The form for a new session. What was typed stays until a spawn has taken it.

/** @import { Agent, Session } from "./types.js" */

import { Failure, post, problemOf, read } from "./api.js";
import { ask, showError } from "./dialogs.js";
import { el, fill, withAttrs, byId } from "./dom.js";
import { refresh } from "./sync.js";
import { openPanel } from "./panel.js";
import { state, update, watch } from "./state.js";
import { clearTasks, startTaskList, taskFile } from "./task_list.js";
import { problemView } from "./labels.js";

const dialog = byId("dialog", "spawn");
const form = byId("form", "spawn-form");
const project = byId("select", "spawn-project");
const path = byId("input", "spawn-path");
const agent = byId("select", "spawn-agent");
const permission = byId("select", "spawn-permission");
const submit = byId("button", "spawn-submit");
const problemBox = byId("div", "spawn-problem");

/** @type {Agent[]} */
let agents = [];
/** The sessions spawned here whose start has not finished, and whether each has been listed. @type {Map<string, boolean>} */
const starting = new Map();

/**
 * @param {HTMLSelectElement} select
 * @param {[value: string, label: string][]} options
 */
function offer(select, options, wanted = select.value) {
  fill(select, options.map(([value, label]) => withAttrs(el("option", "", label), { value })));
  if (options.some(([value]) => value === wanted)) select.value = wanted;
}

function offerPermissions() {
  const chosen = agents.find(({ name, isDefault }) => (agent.value ? name === agent.value : isDefault));
  /** @type {[string, string][]} */
  const modes = (chosen?.permissions ?? []).map((mode) => [mode, mode]);
  offer(permission, [["", "Default"], ...modes]);
}

async function offerAgents() {
  path.disabled = project.value !== "";
  try {
    ({ agents } = await read(project.value ? `/agents?project=${project.value}` : "/agents"));
  } catch (error) {
    fill(problemBox, [problemView(problemOf(error))]);
  }
  const usual = agents.find(({ isDefault }) => isDefault);
  /** @type {[string, string][]} */
  const named = agents.map(({ name, path }) => [name, path ? name : `${name} (not found)`]);
  offer(agent, [["", usual ? `Default (${usual.name})` : "Default"], ...named]);
  offerPermissions();
}

export function openSpawn() {
  /** @type {[string, string][]} */
  const projects = (state.fleet?.projects ?? []).map(({ id }) => [id, id]);
  // A form that has been written in keeps its project, whatever the board shows now.
  const isBegun = taskFile() !== null || byId("textarea", "spawn-prompt").value !== "" || path.value !== "";
  const last = project.options.length > 0 && (isBegun || project.value) ? project.value : undefined;
  const wanted = isBegun ? last : state.project || last || projects[0]?.[0];
  offer(project, [...projects, ["", "Another repo…"]], wanted);
  fill(problemBox, []);
  offerAgents();
  dialog.showModal();
}

/**
 * Shows what in the project's ao.toml awaits approval, and says whether it got it.
 * @param {string} id
 */
async function approve(id) {
  const { digest, changes } = await read(`/projects/${id}/trust`);
  const body = [el("p", "", "It runs commands as you. This is new or changed:"), el("pre", "", changes)];
  if (!(await ask({ title: `Approve the ao.toml of ${id}?`, body, yes: "Approve" }))) return false;
  await post(`/projects/${id}/trust`, { digest });
  return true;
}

/** @returns {Promise<Session[]>} */
async function spawn() {
  const given = Object.fromEntries([...new FormData(form)].filter(([, value]) => value !== ""));
  const attempts = Number(given.attempts) > 1 ? Number(given.attempts) : null;
  const task = { ...given, isPinned: "isPinned" in given, land: "land" in given, noWait: true, attempts, taskFile: taskFile() };
  const send = async () => {
    if (!task.taskFile && !attempts) return [(await post("/sessions", task)).session];
    /** @type {{sessions: Session[], tasks: {name: string, isNew: boolean}[]}} */
    const { sessions, tasks } = await post("/backlog", task);
    const known = tasks.filter(({ isNew }) => !isNew).map(({ name }) => name);
    if (known.length > 0) showError(new Failure({ code: "NAME_IN_USE", message: `${known.join(", ")} had been spawned before`, hint: "Only the other tasks are new." }));
    return sessions;
  };
  try {
    return await send();
  } catch (error) {
    if (problemOf(error).code !== "NOT_TRUSTED") throw error;
    const id = project.value || (await read(`/locate?path=${encodeURIComponent(path.value)}`)).projectId;
    if (!id || !(await approve(id))) throw error;
    return send();
  }
}

/** A start can take minutes, so its result is read once it is over. Waiting would hold one of the browser's few connections. */
function reportFailedStarts() {
  for (const [id, wasListed] of starting) {
    const session = state.fleet?.sessions.find((session) => session.id === id);
    if (session?.state === "starting" || (!session && !wasListed)) {
      starting.set(id, session !== undefined || state.open?.id === id);
    } else {
      starting.delete(id);
      read(`/sessions/${id}/started`).catch(showError);
    }
  }
}

export function startSpawn() {
  startTaskList();
  watch(reportFailedStarts);
  project.addEventListener("change", offerAgents);
  agent.addEventListener("change", offerPermissions);
  byId("button", "spawn-cancel").addEventListener("click", () => dialog.close());
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submit.click();
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    submit.disabled = true;
    try {
      const sessions = await spawn();
      const [first, withAgent] = [sessions[0], agent.value];
      if (first) {
        form.reset();
        clearTasks();
        offer(project, [[first.projectId, first.projectId]]);
        agent.value = withAgent;
        dialog.close();
      }
      if (sessions.length > 1) update({ view: "backlog", open: null });
      else if (first) openPanel(first, "terminal");
      for (const { id } of sessions) starting.set(id, false);
      refresh();
    } catch (error) {
      fill(problemBox, [problemView(problemOf(error))]);
      dialog.scrollTo(0, dialog.scrollHeight);
    }
    submit.disabled = false;
  });
}
