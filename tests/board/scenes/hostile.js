// Markup and escape codes, wherever a user or an agent can put them, are shown as text.

import assert from "node:assert/strict";

import { ao, card, play, press, shows } from "../browser.js";

const MARKUP = "<img/src=x/onerror=alert(1)>";
/** Printable, so that the shell can pass it on. */
const CODES = String.raw`\033[31m\033]0;title\007`;
const SHOWN = "␛[31m␛]0;title␇";

const script = [
  `printf '${MARKUP}${CODES}in-file\\n' > '<b>file'`,
  String.raw`printf '${MARKUP} \033]8;;javascript:alert(1)\033\\link\033]8;;\033\\ end\n'`,
  `ask "$(printf '${MARKUP}${CODES}asks')"`,
].join("; ");
const prompt = `${MARKUP}\x1b[31m\u202eprompt`;
ao("spawn", "--name", "<b>name</b>", "--branch", `x${MARKUP}`, prompt);
ao("send", "app-1", `run ${script}`);

await play(async (page) => {
  /**
   * @param {string} selector
   * @param {string} text
   */
  async function isText(selector, text) {
    await shows(page.locator(selector), text);
    assert.equal(await page.locator('img[src^="x"], b, a[href^="javascript"]').count(), 0);
    // eslint-disable-next-line no-control-regex
    assert.doesNotMatch(`${await page.locator("body").textContent()}`, /[\x07\x1b\u202e]/);
  }

  await isText(".card .title", "<b>name</b>");
  await isText(".card .summary", MARKUP);
  await isText(".card .note", MARKUP);
  await card(page, "app-1").click();
  await isText("#panel-heading", `x${MARKUP}`);
  await isText(".xterm-rows", `${MARKUP} link end`);
  await page.keyboard.press("2");
  await isText(".file header", "<b>file");
  await isText(".line.added", `${MARKUP}${SHOWN}in-file`);
  await page.keyboard.press("6");
  await isText("#view-details", `x${MARKUP}`);

  await press(page, "Bulk");
  await press(page, "Kill all…");
  await isText("dialog .plan", "<b>name</b>");
  await page.keyboard.press("Escape");

  ao("kill", "app-1", "--reason", `${MARKUP}\x1b[31m\x1b]0;title\x07\u202e`);
  await page.getByRole("tab", { name: "Timeline" }).click();
  await isText(".timeline .cause", `${MARKUP}${SHOWN}`);
  await page.getByRole("tab", { name: "Terminal" }).click();
  await shows(page.locator("#pane-caption"), "Its last output");
  await isText(".xterm-rows", `${MARKUP} link end`);

  // Were a script to try, the page's policy would not let it make markup of a string.
  const probe = await page.context().browser()?.newPage();
  await probe?.goto(new URL("/", page.url()).href);
  await assert.rejects(async () => probe?.evaluate(() => (document.body.innerHTML = "<b>")), /TrustedHTML/);
});
