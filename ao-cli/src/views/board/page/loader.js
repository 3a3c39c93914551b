// Loads the content of a tab that needs a request of its own.

/** @import { Child } from "./types.js" */

import { problemOf, read } from "./api.js";
import { el, render } from "./dom.js";
import { problemView } from "./labels.js";

const LIMIT_MS = 120_000;

/**
 * Gives a function that reads `route` whenever it or `version` has changed, one call at a time.
 * @param {Element} view
 * @param {(reply: any) => Child[]} content
 * @returns {(route: string, version: unknown) => Promise<void>}
 */
export function loader(view, content) {
  let wanted = { route: "", version: "" };
  let isReading = false;
  return async (route, version) => {
    if (route === wanted.route && `${version}` === wanted.version) return;
    if (route !== wanted.route) render(view, route, () => [el("p", "nothing", "Reading…")]);
    wanted = { route, version: `${version}` };
    if (isReading) return;
    isReading = true;
    for (let asked; asked !== wanted; ) {
      asked = wanted;
      try {
        const reply = await read(asked.route, LIMIT_MS);
        if (asked.route === wanted.route) render(view, reply, () => content(reply));
      } catch (error) {
        const problem = problemOf(error);
        render(view, problem, () => [el("div", "remark bad", problemView(problem))]);
      }
    }
    isReading = false;
  };
}
