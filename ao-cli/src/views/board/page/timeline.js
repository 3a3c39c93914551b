// What has happened to a session, and who or what caused it, latest first.

/** @import { Moment, Session } from "./types.js" */

import { el, withAttrs, byId } from "./dom.js";
import { loader } from "./loader.js";
import { state } from "./state.js";

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const calendar = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

/**
 * Moments in a row that have one cause make one entry.
 * @param {Moment[]} moments
 */
function entries(moments) {
  /** @type {[Moment, ...Moment[]][]} */
  const runs = [];
  for (const moment of moments.toReversed()) {
    const run = runs.at(-1);
    if (run?.[0].because === moment.because) run.push(moment);
    else runs.push([moment]);
  }
  return runs.map((run) => {
    const { at, because, cause: { kind } } = run[0];
    const date = new Date(at);
    const time = el("time", "", clock.format(date), el("small", "", calendar.format(date)));
    const cause = el("p", "cause", el("span", "chip", kind), `Because ${because}`);
    const steps = run.map(({ what, isTrouble }) => el("li", isTrouble ? "bad" : "", what));
    return el("li", "", withAttrs(time, { datetime: at }), el("div", "", el("ul", "", ...steps), cause));
  });
}

const show = loader(byId("section", "view-timeline"), ({ moments }) => [
  el("ol", "timeline", ...entries(moments)),
]);

/** @param {Session} session */
export function drawTimeline({ id }) {
  show(`/sessions/${id}/timeline`, state.journalVersion);
}
