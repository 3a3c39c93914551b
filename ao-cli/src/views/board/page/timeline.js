// What has happened to a session, and who or what caused it, latest first.

/** @import { Moment, Session } from "./types.js" */

import { el, withAttrs, byId } from "./dom.js";
import { loader } from "./loader.js";
import { state } from "./state.js";

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const calendar = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

/**
 * Moments in a row that have one cause make one entry, in which each has its own time.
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
    const { because, cause: { kind } } = run[0];
    const steps = run.map(({ at, what, isTrouble }) => {
      const time = el("time", "", `${calendar.format(new Date(at))}, ${clock.format(new Date(at))}`);
      return el("li", isTrouble ? "bad" : "", withAttrs(time, { datetime: at }), el("p", "", what));
    });
    return el("li", "", el("ul", "", ...steps), el("p", "cause", el("span", "chip", kind), `Because ${because}`));
  });
}

const show = loader(byId("section", "view-timeline"), ({ moments }) => [
  el("ol", "timeline", ...entries(moments)),
]);

/** @param {Session} session */
export function drawTimeline({ id }) {
  show(`/sessions/${id}/timeline`, state.journalVersion);
}
