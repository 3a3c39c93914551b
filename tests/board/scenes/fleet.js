// A fleet with pull requests: its lanes, the filter, the keys and a narrow window.

import assert from "node:assert/strict";

import { card, eventually, inspect, play, session, shows } from "../browser.js";

const LANES = {
  working: ["v2-migration", "orders-schema", "checkout-form", "lazy-images"],
  needs: ["rate-limits", "retry-loop", "payments-sdk"],
  review: ["pagination", "webhooks", "order-emails"],
  ready: ["search-index", "flaky-cart"],
};

await play(
  async (page) => {
    const titles = (/** @type {string} */ within) => page.locator(`${within} .card .title`).allInnerTexts();
    const focused = () => page.locator(":focus").innerText();
    /** @param {string[]} keys */
    const keys = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    for (const [lane, names] of Object.entries(LANES)) {
      await eventually(async () => assert.deepEqual(await titles(`#cards-${lane}`), names));
    }
    await shows(page.locator("#count-done"), "2");
    assert.deepEqual(await titles("#cards-done"), []);
    await keys("d");
    await eventually(async () => {
      assert.deepEqual(await page.locator("#cards-done .pill").allInnerTexts(), ["Done", "Done"]);
    });
    if (process.env.AO_PICTURE) await page.screenshot({ path: process.env.AO_PICTURE });
    await keys("d");
    assert.equal(await page.locator(".lanes").getByRole("button", { name: /^(Kill|Clean up)$/ }).count(), 12);

    // The first key goes to whoever needs a person.
    await keys("j");
    assert.equal(await focused(), "rate-limits");
    await keys("j", "Enter", "5");
    await shows(page.locator(".pull"), /Replace the hand-written retry loop.*Checks\s*Failed/);
    await keys("Escape", "l");
    assert.equal(await focused(), "webhooks");
    await keys("p");
    await eventually(() => assert(session("webhooks").isPinned));
    await keys("?");
    await shows(page.locator("dialog[open]"), "leave the terminal");
    await keys("Escape");

    await page.locator("dialog[open]").waitFor({ state: "detached" });
    await keys("/");
    await page.keyboard.type("checks failed");
    assert.deepEqual(await titles(".lanes"), ["retry-loop"]);
    assert.equal(await page.locator("#cards-working").getAttribute("data-empty"), "None match the filter");
    await page.getByLabel("Filter").fill("");
    await page.locator("#project").selectOption("docs");
    assert.deepEqual(await titles(".lanes"), ["webhooks", "search-index"]);
    await page.locator("#project").selectOption("");

    await inspect(page, "lanes");
    await card(page, "api-4").click();
    await keys("5");
    await inspect(page, "pulls");
    await card(page, "api-3").click();
    await keys("Control+]");
    await shows(page.locator(".xterm-rows"), "Run make migrate?");
    await inspect(page, "terminal");
    await keys("Control+]", "Escape");
    assert.equal(await focused(), "rate-limits");
  },
  { viewport: { width: 1280, height: 860 }, deviceScaleFactor: process.env.AO_PICTURE ? 1.5 : 1 },
);
