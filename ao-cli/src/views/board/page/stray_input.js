// Keeps a key or a click that was meant for something else from giving an order.

/** How long a question must have been on show, with no typing, before it can be agreed to. */
const ARM_AFTER_MS = 700;
/** The keys with which a person answers a question. Any other shows that they are still typing. */
const ANSWERING = /^(Tab|Shift|Enter|Escape|Arrow.*)$/;

/**
 * Disables `agree` until the person has had time to read the dialog.
 * @param {HTMLDialogElement} dialog
 * @param {HTMLButtonElement} agree
 */
export function armLater(dialog, agree) {
  let timer = 0;
  const disarm = () => {
    agree.disabled = true;
    clearTimeout(timer);
    timer = setTimeout(() => (agree.disabled = false), ARM_AFTER_MS);
  };
  dialog.addEventListener("keydown", (event) => {
    const presses = event.key === " " && event.target === agree;
    if (event.repeat || !(presses || ANSWERING.test(event.key))) disarm();
  });
  disarm();
}

/** The second click of a double click does nothing if it is on an order, or the page has moved under it. */
export function ignoreSecondClicks() {
  /** @type {Element | null} */
  let first = null;
  /** @param {MouseEvent} event */
  const check = (event) => {
    const control = event.target instanceof Element ? event.target.closest("button, a, input, #pane") : null;
    if (event.detail <= 1) {
      if (event.type === "mousedown") first = control;
    } else if (control && (control !== first || control.matches(".actions *, .banner *, footer *"))) {
      event.preventDefault();
      event.stopPropagation();
    }
  };
  for (const type of /** @type {const} */ (["mousedown", "mouseup", "click"])) addEventListener(type, check, true);
}
