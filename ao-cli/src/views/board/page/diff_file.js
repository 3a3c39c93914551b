// One file of the diff. Its lines are made only when it comes near the screen.

/** @import { Line } from "./diff_text.js" */
/** @import { Child, Comment, FileChange } from "./types.js" */

import { notesOn, openEditor } from "./diff_comments.js";
import { digest, linesOf } from "./diff_text.js";
import { button, byId, el, fill, render, withAttrs } from "./dom.js";
import { highlighted } from "./highlight.js";
import { counted, lineCounts } from "./labels.js";

const LINES_AT_ONCE = 1000;

/** @type {WeakMap<Element, FileView>} */
const views = new WeakMap();
const nearScreen = new IntersectionObserver(
  (entries) => entries.forEach(({ target, isIntersecting }) => isIntersecting && views.get(target)?.reveal()),
  { root: byId("div", "diff-files"), rootMargin: "1500px" },
);

export class FileView {
  element = el("article", "file");
  #heading = el("header");
  #body = el("div", "lines");
  #isNear = false;
  #most = LINES_AT_ONCE;
  #patch = "";
  #digest = "";
  /** @type {Line[]} */
  #lines = [];
  /** @type {Comment[]} */
  #comments = [];

  /**
   * @param {string} session
   * @param {FileChange} change
   * @param {() => unknown} redraw Draws the whole tab again.
   */
  constructor(session, change, redraw) {
    this.session = session;
    this.change = change;
    this.redraw = redraw;
    this.element.append(this.#heading, this.#body);
    views.set(this.element, this);
    nearScreen.observe(this.element);
  }

  get #viewedKey() {
    return `ao-viewed ${this.session} ${this.change.path}`;
  }

  /** A mark holds only for as long as the file's changes are the same. */
  get isViewed() {
    return localStorage.getItem(this.#viewedKey) === this.#digest;
  }

  /**
   * @param {FileChange} change
   * @param {string} patch
   * @param {Comment[]} comments
   */
  show(change, patch, comments) {
    if (patch !== this.#patch) [this.#patch, this.#digest, this.#lines] = [patch, `${digest(patch)}`, linesOf(patch)];
    [this.change, this.#comments] = [change, comments];
    this.#draw();
  }

  reveal() {
    nearScreen.unobserve(this.element);
    this.#isNear = true;
    this.#draw();
  }

  forget() {
    nearScreen.unobserve(this.element);
  }

  #draw() {
    const { isViewed, change } = this;
    render(this.#heading, [change, isViewed], () => this.#title());
    this.#body.hidden = isViewed;
    // Until its lines are made, it takes about their room, so that the scroll bar is right.
    this.#body.style.minHeight = this.#isNear ? "" : `${Math.min(this.#lines.length, this.#most)}lh`;
    if (!this.#isNear || isViewed) return;
    const notes = notesOn(this.session, change.path, this.#comments);
    render(this.#body, [this.#digest, this.#most, notes.map(({ key }) => key)], () => this.#rows(notes));
  }

  #title() {
    const { path, from } = this.change;
    const mark = withAttrs(el("input"), { type: "checkbox", "data-focus": `panel/viewed ${encodeURIComponent(path)}` });
    mark.checked = this.isViewed;
    mark.addEventListener("change", () => {
      if (mark.checked) localStorage.setItem(this.#viewedKey, this.#digest);
      else localStorage.removeItem(this.#viewedKey);
      this.redraw();
      this.element.scrollIntoView({ block: "nearest" });
    });
    return [el("code", "", from && el("span", "from", `${from} → `), path), lineCounts(this.change), el("label", "", mark, "Viewed")];
  }

  /** @param {ReturnType<typeof notesOn>} notes */
  #rows(notes) {
    const lines = this.#lines.slice(0, this.#most);
    const code = this.#coloured(lines);
    // A removed line has the number of the line that follows it, so a note goes under the last with its number.
    const lastWith = new Map(lines.filter(({ kind }) => kind !== "note").map((line) => [Math.max(line.after, 1), line]));
    const rows = lines.flatMap((line) => [
      this.#row(line, code.get(line) ?? [line.text]),
      ...notes.filter((note) => lastWith.get(note.line) === line).map(({ make }) => make()),
    ]);
    const elsewhere = notes.filter(({ line }) => !lastWith.has(line)).flatMap(({ line, make }) => [this.#row({ kind: "note", text: "", before: 0, after: 0 }, [`Line ${line}`]), make()]);
    const left = this.#lines.length - lines.length;
    const showMore = () => ((this.#most += LINES_AT_ONCE), this.#draw());
    return [...rows, left > 0 && button("button more", showMore, `Show more of the other ${counted(left, "line")}`), ...elsewhere];
  }

  /**
   * Each hunk is coloured as the old file has it, and then as the new one does.
   * @param {Line[]} lines
   */
  #coloured(lines) {
    /** @type {Line[][]} */
    const hunks = [[]];
    for (const line of lines) {
      if (line.kind === "note") hunks.push([]);
      else hunks.at(-1)?.push(line);
    }
    const sides = hunks.flatMap((hunk) => ["added", "removed"].map((other) => hunk.filter(({ kind }) => kind !== other)));
    return new Map(sides.flatMap((side) => {
      const pieces = highlighted(this.change.path, side.map(({ text }) => text));
      return side.map((line, index) => /** @type {const} */ ([line, pieces[index]]));
    }));
  }

  /**
   * @param {Line} line
   * @param {Child[]} pieces
   */
  #row({ kind, before, after }, pieces) {
    const row = el("div", `line ${kind}`);
    const number = Math.max(after, 1);
    const comment = () => openEditor(this.session, this.change.path, number, this.redraw);
    const numbers = [el("i", "", kind !== "added" && `${before}`), el("i", "", kind !== "removed" && `${after}`)];
    const gutter = kind !== "note" && withAttrs(button("gutter", comment, ...numbers), { "aria-label": `Comment on line ${number}` });
    fill(row, [gutter, el("span", "code", ...pieces)]);
    return row;
  }
}
