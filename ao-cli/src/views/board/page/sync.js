// Keeps the page's state in step with the daemon. The event stream only says when to read again.

/** @import { Fleet, InboxItem, Queue, Session } from "./types.js" */

import { problemOf, read, request } from "./api.js";
import { state, update, watch } from "./state.js";

const BETWEEN_READS_MS = 200;
const RETRY_MS = 1000;
const WHILE_HIDDEN_MS = 10_000;
const UNASKED_MS = 5000;
/** The daemon says something every 15 seconds, unless it is frozen. */
const LONGEST_SILENCE_MS = 35_000;

let stream = new AbortController();
let wake = () => {};
let isStale = false;
let isReading = false;
let journalVersion = 0;
/** What `state.ended` was read for. */
let endedFor = "";
/**
 * The stops that the stream has told of since the last read began. That read may not have them.
 * @type {Parameters<typeof noteStop>[0][]}
 */
let lateStops = [];

/** @param {number} ms */
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Reads the fleet soon. However often it is called, one read is under way at a time. */
export async function refresh() {
  isStale = true;
  if (isReading) return;
  isReading = true;
  while (isStale) {
    isStale = false;
    // The stream is left open, since it may still hold the daemon's last events.
    await readFleet().catch(showLost);
    await pause(BETWEEN_READS_MS);
  }
  isReading = false;
}

/** @param {unknown} error */
function showLost(error) {
  if (problemOf(error).code !== "UNAUTHORIZED") update({ connection: "lost" });
}

/** @param {unknown} error */
function disconnect(error) {
  showLost(error);
  stream.abort();
}

function endedWanted() {
  const isWanted = state.isDoneOpen || state.query !== "" || state.view === "backlog";
  return isWanted ? [journalVersion, state.endedLimit, state.project].join() : "";
}

async function readFleet() {
  const [wanted, asOf, openId] = [endedWanted(), journalVersion, state.open?.id];
  lateStops = [];
  /** @type {[Fleet, {items: InboxItem[]}, Queue]} */
  const [fleet, { items: inbox }, queue] = await Promise.all([read("/sessions"), read("/inbox"), read("/queue")]);
  const project = fleet.projects.some(({ id }) => id === state.project) ? state.project : "";
  const ended = wanted && wanted !== endedFor ? await readEnded(project) : state.ended;
  const open = openId && (fleet.sessions.find(({ id }) => id === openId) ?? (await find(openId)));
  endedFor = wanted;
  update({
    connection: "connected",
    fleet,
    inbox,
    queue,
    ended,
    journalVersion: asOf,
    // The person may have chosen otherwise meanwhile.
    ...(fleet.projects.every(({ id }) => id !== state.project) && { project: "" }),
    ...(state.open?.id === openId && { open: open || null }),
  });
  lateStops.forEach(noteStop);
}

/** @param {string} project */
async function readEnded(project) {
  const only = project && `&project=${project}`;
  /** @type {Fleet} */
  const all = await read(`/sessions?includeTerminated=true&latest=${state.endedLimit}${only}`);
  return all.sessions.filter((session) => session.isTerminated);
}

/**
 * @param {string} name
 * @returns {Promise<Session | null>}
 */
export async function find(name) {
  try {
    return (await read(`/sessions/${encodeURIComponent(name)}`)).session;
  } catch (error) {
    if (problemOf(error).code === "SESSION_NOT_FOUND") return null;
    throw error;
  }
}

/**
 * After `ao stop` the daemon exits, so no later read may be able to tell of this.
 * @param {{type: string, sessionId: string, at: string}} event
 */
function noteStop({ type, sessionId, at }) {
  if (type !== "session_stopped" || !state.fleet) return;
  /** @type {(session: Session) => Session} */
  const stopped = (it) => (it.id === sessionId && it.status !== "asleep" ? { ...it, state: "stopped", status: "stopped", statusSince: at, note: null } : it);
  update({ fleet: { ...state.fleet, sessions: state.fleet.sessions.map(stopped) }, open: state.open && stopped(state.open) });
}

async function listen() {
  const { signal } = (stream = new AbortController());
  const giveUp = () => setTimeout(disconnect, LONGEST_SILENCE_MS);
  let silence = giveUp();
  try {
    const { body } = await request("/events", { signal });
    const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
    // What happened while nothing listened is unknown.
    journalVersion += 1;
    for (let text = "", next; (next = await reader?.read()) && !next.done; ) {
      clearTimeout(silence);
      silence = giveUp();
      text += next.value;
      if (/^id:/m.test(text)) journalVersion += 1;
      const stops = [...text.matchAll(/^data: ?(.*"session_stopped".*)\n/gm)].map(([, event]) => JSON.parse(`${event}`));
      lateStops.push(...stops);
      stops.forEach(noteStop);
      text = text.slice(text.lastIndexOf("\n") + 1);
      refresh();
    }
    disconnect(null);
  } catch (error) {
    if (!signal.aborted) disconnect(error);
  } finally {
    clearTimeout(silence);
  }
}

/** Tries the daemon again now. */
export function reconnect() {
  stream.abort();
  wake();
}

export async function follow() {
  let asked = "";
  watch(() => {
    const wanted = endedWanted();
    if (wanted && wanted !== endedFor && wanted !== asked) refresh();
    asked = wanted;
  });
  document.addEventListener("visibilitychange", reconnect);
  // Nothing announces that time has passed, a settings file has changed or a port has opened.
  setInterval(() => (document.hidden || stream.signal.aborted ? update({}) : refresh()), UNASKED_MS);
  for (;;) {
    // A browser has six connections for all tabs of one site, so a hidden tab holds none.
    const wasHidden = document.hidden;
    if (wasHidden) refresh();
    else await listen();
    await new Promise((resolve) => {
      wake = () => resolve(null);
      setTimeout(wake, wasHidden ? WHILE_HIDDEN_MS : RETRY_MS);
    });
  }
}
