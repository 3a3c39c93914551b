// What the scenes share. Each is run by a test in tests/e2e/board, inside that test's lab.

/** @import { BrowserContextOptions, Locator, Page } from "playwright-core" */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { setTimeout as pause } from "node:timers/promises";

import { chromium } from "playwright-core";

/** How long anything may take, on a machine that is very busy. */
const PATIENCE_MS = 90_000;

/**
 * Runs `ao`, and gives its JSON.
 * @param {string[]} words
 * @returns {any}
 */
export function ao(...words) {
  return JSON.parse(execFileSync("ao", ["--json", ...words], { encoding: "utf8", stdio: "pipe" }));
}

/** @param {string} id */
export const session = (id) => ao("session", "get", id).session;

/**
 * Waits until `check` no longer throws.
 * @param {() => unknown} check
 */
export async function eventually(check) {
  for (const began = Date.now(); ; await pause(50)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() - began > PATIENCE_MS) throw error;
    }
  }
}

/**
 * Waits until the element is visible and holds this text.
 * @param {Locator} element
 * @param {string | RegExp} text
 */
export function shows(element, text) {
  return element.filter({ hasText: text }).first().waitFor();
}

/**
 * @param {Page} page
 * @param {string} id
 * @param {string} [lane]
 */
export function card(page, id, lane) {
  return page.locator(`${lane ? `#cards-${lane} ` : ""}[data-id="${id}"]`);
}

/**
 * @param {Page | Locator} within
 * @param {string} name
 */
export function press(within, name) {
  return within.getByRole("button", { name, exact: true }).click();
}

/**
 * Waits until the terminal is live, and puts the focus in it. Gives its rows.
 * @param {Page} page
 */
export async function enterTerminal(page) {
  await page.locator("#pane.live").waitFor();
  await page.locator("#pane textarea").focus();
  return page.locator(".xterm-rows");
}

/**
 * Checks that nothing sticks out of the window, wide and at a phone's width. If `AO_SCREENSHOTS`
 * names a folder, it also puts pictures there, light and dark.
 * @param {Page} page
 * @param {string} name
 */
export async function inspect(page, name) {
  const usual = page.viewportSize() ?? assert.fail();
  for (const size of [{ width: 375, height: 740 }, usual]) {
    await page.setViewportSize(size);
    const parts = "#toolbar > *, .banner > *, .card, .button, .pill, .file, .xterm-screen, dialog, textarea";
    const sticksOut = (/** @type {Element[]} */ all) =>
      all.filter((part) => part.getBoundingClientRect().right > innerWidth).map((part) => part.outerHTML.slice(0, 200));
    await eventually(async () => assert.deepEqual(await page.locator(parts).evaluateAll(sticksOut), []));
    for (const colorScheme of process.env.AO_SCREENSHOTS ? /** @type {const} */ (["dark", "light"]) : []) {
      await page.emulateMedia({ colorScheme });
      await pause(300);
      await page.screenshot({ path: `${process.env.AO_SCREENSHOTS}/${name}-${size.width}-${colorScheme}.png` });
    }
  }
}

/**
 * Plays a scene on the board, as opened by `ao board`. It also fails if a script throws, the
 * page's policy is broken, anything is asked of another origin, or the page is loaded again.
 * @param {(page: Page, link: string) => Promise<void>} scene
 * @param {BrowserContextOptions} [options]
 */
export async function play(scene, options) {
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-lcd-text"],
    timeout: PATIENCE_MS,
  });
  const page = await browser.newPage({ viewport: { width: 1440, height: 860 }, ...options });
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  page.setDefaultTimeout(PATIENCE_MS);
  const { url, link } = ao("board", "--no-open");
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(`${error.stack}`));
  page.on("console", (line) => /Content.Security|Trusted/.test(line.text()) && faults.push(line.text()));
  page.on("request", (request) => request.url().startsWith(`${url}/`) || faults.push(request.url()));
  try {
    await page.goto(link);
    page.on("domcontentloaded", () => faults.push("the page was loaded again"));
    await shows(page.locator("#connection"), "Live");
    await scene(page, link);
    assert.deepEqual(faults, []);
  } catch (error) {
    console.error(faults, `The page showed:\n${await page.locator("body").innerText()}`);
    throw error;
  } finally {
    await browser.close();
  }
}
