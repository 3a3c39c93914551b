// Several tasks, and attempts at one, are given out and taken to landed without leaving the page.

import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";

import { ao, card, inspect, play, press, session, shows } from "../browser.js";

ao("project", "add");
/** @param {string} file */
const work = (file) => `touch ${file}; git add .; git commit -qm ${file}; ao done "Added ${file}."`;

await play(async (page) => {
  const [dialog, queue] = [page.locator("dialog[open]").last(), page.locator("#queue")];
  /** @type {[name: string, prompt: string, after: string][]} */
  const tasks = [
    ["schema", `run hold go; ${work("schema")}`, ""],
    ["api", `run ${work("api")}`, "schema, lint"],
    ["lint", `run ${work("bad")}`, ""],
  ];
  await press(page, "New session");
  await press(dialog, "Add a task");
  await press(dialog, "Add a task");
  for (const [index, [name, prompt, after]] of tasks.entries()) {
    const row = page.locator("#spawn-tasks li").nth(index);
    await row.getByLabel("Task", { exact: true }).fill(prompt);
    await row.getByLabel("Its name").fill(name);
    await row.getByLabel("After").fill(index === 1 ? "shema" : after);
  }
  await dialog.getByLabel("Land when done").check();
  await press(dialog, "Spawn");
  await shows(page.locator("#spawn-problem"), /task:2.*shema/);
  await inspect(page, "tasks");
  await page.locator("#spawn-tasks li").nth(1).getByLabel("After").fill("schema, lint");
  await press(dialog, "Spawn");
  await shows(page.locator(".step", { hasText: "Step 2" }), /api.*After\s*schema\s*lint.*Waiting/);

  await shows(queue.locator("li", { hasText: "lint" }), "Failed");
  await press(page, "New session");
  await dialog.getByLabel("Task").fill(`run ${work("$AO_SESSION_ID")}`);
  await dialog.getByText("More").click();
  await dialog.getByLabel("Attempts").fill("2");
  await press(dialog, "Spawn");
  const attempt = page.locator('[data-attempt="app-5"]');
  await shows(page.locator('[data-attempt="app-4"]'), /1 file.*Added app-4/);
  await shows(attempt, "Added app-5");
  await press(attempt, "Check");
  await shows(attempt, "Passed");
  await inspect(page, "backlog");
  await press(attempt, "Merge");
  await shows(dialog, "The other attempts, app-4, then end");
  await press(dialog, "Merge");
  await page.locator("#attempts").waitFor({ state: "hidden" });
  assert.deepEqual([existsSync("app-4"), existsSync("app-5"), session("app-4").state], [false, true, "terminated"]);

  await press(queue.locator("li", { hasText: "lint" }), "Log");
  await shows(page.locator("#check-log"), "found a bad file");
  await inspect(page, "checks");
  await page.locator("#message").fill(`run git rm -q bad; ${work("lint")}`);
  await press(page.locator("#panel"), "Send");
  await shows(card(page, "app-3"), "Done");
  await press(page, "Close the panel");
  writeFileSync(`${process.env.HOME}/go`, "");
  await shows(page.locator("#no-steps"), "No task is open");
  await shows(queue.locator("li", { hasText: "api" }), "Landed");
  assert(["schema", "api", "lint"].every((file) => existsSync(file)));
});
