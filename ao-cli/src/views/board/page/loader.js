// Loads the content of a view that needs a request of its own.

/** @import { Child } from "./types.js" */

import { problemOf, read } from "./api.js";
import { el, render } from "./dom.js";
import { problemView } from "./labels.js";

/**
 * Gives a function that calls `load` whenever `route` or `version` has changed, one call at a time.
 * @param {(route: string, isCurrent: () => boolean) => Promise<void>} load
 * @returns {(route: string, version: unknown) => Promise<void>}
 */
export function follower(load) {
  let wanted = { route: "", version: "" };
  let isLoading = false;
  return async (route, version) => {
    if (route === wanted.route && `${version}` === wanted.version) return;
    wanted = { route, version: `${version}` };
    if (isLoading) return;
    isLoading = true;
    for (let asked; asked !== wanted; ) {
      const { route } = (asked = wanted);
      await load(route, () => route === wanted.route);
    }
    isLoading = false;
  };
}

/**
 * The same, to fill `view` from the route's reply.
 * @param {Element} view
 * @param {(reply: any) => Child[]} content
 * @param {{isQuiet?: boolean}} [options] A quiet one shows nothing while it reads, or if it cannot.
 * @returns {(route: string, version: unknown) => void}
 */
export function loader(view, content, { isQuiet } = {}) {
  let last = "";
  const follow = follower(async (route, isCurrent) => {
    const children = await read(route).then(content, (error) => [!isQuiet && el("div", "remark bad", problemView(problemOf(error)))]);
    const words = children.map((child) => (child instanceof Node ? child.textContent : child));
    if (isCurrent()) render(view, [route, words], () => children);
  });
  return (route, version) => {
    if (route !== last) render(view, route, () => [!isQuiet && el("p", "nothing", "Reading…")]);
    last = route;
    follow(route, version);
  };
}
