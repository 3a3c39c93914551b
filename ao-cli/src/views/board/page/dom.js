// Making elements. Every string becomes a text node, so nothing that a user or an agent wrote can
// be read as markup.

/** @import { Child } from "./types.js" */

// eslint-disable-next-line no-control-regex
const CONTROL = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/**
 * Shows control characters as signs, including those that reorder text.
 * @param {string} text
 */
export function visible(text) {
  return text.replace(CONTROL, (control) => {
    const code = control.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(0x2400 + code) : "\ufffd";
  });
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, children) {
  const all = document.createDocumentFragment();
  for (const child of children) {
    if (child) all.append(typeof child === "string" ? visible(child) : child);
  }
  parent.replaceChildren(all);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {Child[]} children
 */
export function el(tag, classes = "", ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  fill(element, children);
  return element;
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Record<string, string>} attributes
 */
export function withAttrs(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/**
 * @param {string} classes
 * @param {() => unknown} onPress
 * @param {Child[]} children
 */
export function button(classes, onPress, ...children) {
  const element = withAttrs(el("button", classes, ...children), { type: "button" });
  element.addEventListener("click", onPress);
  return element;
}

/**
 * A link to a web page. Any other kind of address, which a forge could make up, is only text.
 * @param {string} url
 * @param {Child[]} children
 */
export function link(url, ...children) {
  if (!/^https?:\/\//i.test(url)) return el("span", "", ...children);
  return withAttrs(el("a", "", ...children), { href: url, target: "_blank", rel: "noreferrer" });
}

/**
 * One of the icons in index.html.
 * @param {string} name
 * @param {string} [label] For an icon that no text beside it explains.
 */
export function icon(name, label) {
  const make = (/** @type {string} */ tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag);
  const drawing = make("svg");
  drawing.append(withAttrs(make("use"), { href: `#icon-${name}` }));
  withAttrs(drawing, label ? { role: "img", "aria-label": label } : { "aria-hidden": "true" });
  return withAttrs(drawing, { class: "icon" });
}

/**
 * An element of index.html.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} id
 */
export function byId(tag, id) {
  const found = document.querySelector(`${tag}#${id}`);
  if (!found) throw new Error(`the page has no ${tag}#${id}`);
  return /** @type {HTMLElementTagNameMap[Tag]} */ (found);
}

/** @type {WeakMap<Element, string>} */
const rendered = new WeakMap();

/**
 * Fills `parent` again only if `facts` have changed, which keeps selections and scroll positions.
 * @param {Element} parent
 * @param {unknown} facts
 * @param {() => Child[]} children
 */
export function render(parent, facts, children) {
  const key = JSON.stringify(facts);
  if (rendered.get(parent) === key) return;
  rendered.set(parent, key);
  fill(parent, children());
}

/**
 * Makes `children` the children of `parent`, and leaves alone those that are in place.
 * @param {Element} parent
 * @param {Element[]} children
 */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/**
 * Focuses the element with this `data-focus`, such as `card/app-1/kill`, or else the one with the
 * nearest shorter path.
 * @param {string} path
 * @param {FocusOptions} [options]
 */
export function focusOn(path, options) {
  for (const steps = path.split("/"); steps.length > 0; steps.pop()) {
    const found = document.querySelector(`[data-focus="${CSS.escape(steps.join("/"))}"]`);
    if (found instanceof HTMLElement && found.checkVisibility()) return found.focus(options);
  }
}

/** Gives a function that puts the focus back where it is now, should a redraw have dropped it. */
export function saveFocus() {
  const path = document.activeElement?.getAttribute("data-focus");
  return () => {
    if (path && document.activeElement === document.body) focusOn(path, { preventScroll: true });
  };
}
