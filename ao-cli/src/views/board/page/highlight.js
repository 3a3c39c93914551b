// Colours code by its language. Prism finds the tokens, and no markup is made of them.

/** @import { TokenStream } from "./vendor/prism.js" */
/** @import { Child } from "./types.js" */

import { el } from "./dom.js";
import Prism from "./vendor/prism.js";

/** Past these, a grammar's patterns could hold the page up. */
const LONGEST_LINE = 500;
const MOST_LINES = 1500;

/** The endings that Prism does not know by name. @type {Record<string, string>} */
const LANGUAGES = { rs: "rust", h: "c", cc: "cpp", hpp: "cpp", mjs: "js", cjs: "js", vue: "html", zsh: "sh" };

/**
 * The pieces of each of these lines, which follow each other in the file at `path`.
 * @param {string} path
 * @param {string[]} lines
 * @returns {Child[][]}
 */
export function highlighted(path, lines) {
  const ending = path.slice(path.lastIndexOf(".") + 1).toLowerCase();
  const grammar = Prism.languages[LANGUAGES[ending] ?? ending];
  const isCostly = lines.length > MOST_LINES || lines.some((line) => line.length > LONGEST_LINE);
  if (typeof grammar !== "object" || isCostly) return lines.map((line) => [line]);
  /** @type {Child[][]} */
  const rows = [[]];
  /** @type {(stream: TokenStream, type: string) => void} */
  const walk = (stream, type) => {
    if (Array.isArray(stream)) return stream.forEach((part) => walk(part, type));
    if (typeof stream !== "string") return walk(stream.content, stream.type);
    stream.split("\n").forEach((text, index) => {
      if (index > 0) rows.push([]);
      rows.at(-1)?.push(type && text ? el("span", `code-${type}`, text) : text);
    });
  };
  walk(Prism.tokenize(lines.join("\n"), grammar), "");
  return rows;
}
