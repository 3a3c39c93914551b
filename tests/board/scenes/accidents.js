// No key or click that was meant for something else ends, lands or approves anything.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";

import { ao, card, eventually, inspect, play, press, session, shows } from "../browser.js";

const WORK = "touch $AO_SESSION_ID; git add .; git commit -qm Work; read line";
for (let count = 0; count < 3; count += 1) ao("spawn", "--", "sh", "-c", WORK);
ao("pin", "app-1");
for (const id of ["app-2", "app-3"]) ao("send", id, "end");
execFileSync("git", ["clone", "-q", ".", "../second"]);
ao("project", "add", "../second");

await play(async (page) => {
  const dialog = page.locator("dialog[open]").last();
  const events = () => execFileSync("ao", ["log", "--json"], { encoding: "utf8" }).match(/.*"kind":"board".*/g) ?? [];
  await card(page, "app-3", "ready").waitFor();

  // Typing that has missed the terminal, for a session that runs and one that has exited.
  for (const id of ["app-1", "app-2"]) {
    for (const words of ["make", "exit", "x", "m", "rm", ...(id === "app-1" ? ["pwd"] : [])]) {
      await card(page, id).locator(".title").click();
      await page.evaluate((words) => {
        // In one go, as fast typing arrives, however slow this machine is.
        for (const key of words) document.activeElement?.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true, cancelable: true }));
        if (document.querySelector("dialog[open] footer :last-child:enabled")) throw new Error(`${words} armed an order`);
      }, words);
      await page.keyboard.press("Enter");
      await dialog.waitFor({ state: "detached" });
      await page.keyboard.press("Escape");
    }
  }
  assert.deepEqual(events(), []);

  // By keyboard, an order takes a Tab as well.
  await card(page, "app-2").locator(".title").focus();
  await page.keyboard.press("x");
  await dialog.locator("button:enabled", { hasText: "Clean up" }).waitFor();
  await inspect(page, "question");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await eventually(() => assert.equal(session("app-2").state, "terminated"));

  // A double click gives one order, to one session.
  await card(page, "app-3").getByRole("button", { name: "Clean up" }).dblclick();
  assert.equal(await page.locator("dialog[open]").count(), 1);
  await dialog.getByRole("button", { name: "Clean up" }).dblclick();
  await eventually(() => assert.equal(session("app-3").state, "terminated"));
  await page.keyboard.press("d");
  await card(page, "app-2", "done").waitFor();
  await card(page, "app-3", "done").getByRole("button", { name: "Restore" }).dblclick({ delay: 300 });
  await shows(page.locator(".toast"), "Restored app-3");
  assert.equal(session("app-2").state, "terminated");

  // The form keeps its project, and a second Enter approves nothing.
  writeFileSync("../second/ao.toml", "setup = ['echo unread']");
  await press(page, "New session");
  await dialog.getByLabel("Task").fill("run true");
  await page.locator("#spawn-project").selectOption("second");
  await press(dialog, "Cancel");
  await page.locator("#project").selectOption("app");
  await press(page, "New session");
  assert.equal(await page.locator("#spawn-project").inputValue(), "second");
  await dialog.getByRole("button", { name: "Spawn" }).press("Enter");
  await dialog.locator("button:enabled", { hasText: "Approve" }).waitFor();
  await page.keyboard.press("Enter");
  await shows(page.locator("#spawn-problem"), "ao.toml");
  assert(!events().some((event) => event.includes("trusted")));
  await page.locator("#spawn-project").selectOption("");
  await press(dialog, "Cancel");
  await press(page, "New session");
  assert.equal(await page.locator("#spawn-project").inputValue(), "");
});
