// One session from spawn to restore, by mouse, across a restart of the daemon.

import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";

import { ao, card, play, press, session, shows } from "../browser.js";

await play(async (page) => {
  const [panel, dialog] = [page.locator("#panel"), page.locator("dialog[open]")];
  const [rows, status] = [page.locator(".xterm-rows"), page.locator("#panel-heading .pill")];
  const tab = (/** @type {string} */ name) => page.getByRole("tab", { name }).click();
  /** @param {string} message */
  const send = async (message) => {
    await page.locator("#message").fill(message);
    await press(panel, "Send");
  };

  // A spawn that fails keeps what was typed, and one that would run new commands asks first.
  await press(page, "Start a session");
  await dialog.getByLabel("Task").fill(String.raw`run printf '\033[1;31mred\033[;38;5;208m orange\033[38;2;1;2;3m true\033[m\n'; hold go`);
  await dialog.getByLabel("Path of the repo").fill(`${process.env.HOME}`);
  await press(dialog, "Spawn");
  await shows(page.locator("#spawn-problem"), "repo");
  await dialog.getByLabel("Path of the repo").fill("~/../app");
  writeFileSync("ao.toml", "setup = ['echo unheard-of']");
  await press(dialog, "Spawn");
  await shows(dialog.locator("pre"), "echo unheard-of");
  await press(dialog, "Approve");
  await shows(card(page, "app-1", "working"), "Working");
  assert.equal(session("app-1").cause.kind, "board");

  // The terminal has the agent's colours, and takes keys.
  await shows(rows.locator(".xterm-bold"), "red");
  await shows(rows.locator(".xterm-fg-208"), "orange");
  await shows(rows.locator('[style*="#010203"]'), "true");
  writeFileSync(`${process.env.HOME}/go`, "");
  await shows(status, "Idle");
  await page.locator("#pane").click();
  await page.keyboard.type("run echo $((6 * 77");
  await page.keyboard.press("Backspace");
  await page.keyboard.type(")) é\n");
  await shows(rows, "42 é");

  // A status that changes elsewhere moves the card.
  ao("send", "app-1", "run ask 'May I?'");
  await shows(card(page, "app-1", "needs"), "May I?");
  assert.equal(await page.title(), "(1) ao");
  assert.equal(await card(page, "app-1").locator("time").getAttribute("datetime"), session("app-1").statusSince);
  await page.keyboard.type("yes\n");
  await card(page, "app-1", "working").waitFor();

  await send("run echo the work > work.txt; git add .; git commit -qm Work; echo $((3 * 37))");
  await shows(rows, "111");
  await tab("Diff");
  await shows(page.locator(".line.added"), "the work");

  // A pin refuses, and a second Enter does not override it.
  await press(panel, "Pin");
  await panel.getByRole("button", { name: "Unpin" }).waitFor();
  await press(panel, "Kill");
  await press(dialog, "Kill");
  await shows(dialog, "app-1 is pinned");
  await page.keyboard.press("Enter");
  await dialog.waitFor({ state: "detached" });
  assert.equal(session("app-1").state, "running");
  await tab("Timeline");
  await shows(page.locator(".timeline > li"), /refused: app-1 is pinned.*a person at the board/);
  await press(panel, "Unpin");
  await press(dialog, "Unpin");

  // The page carries on with the next daemon.
  await panel.getByRole("button", { name: "Pin", exact: true }).waitFor();
  await tab("Terminal");
  ao("restart");
  await send("run echo $((4 * 111))");
  await shows(rows, "444");
  await shows(page.locator("#connection"), "Live");

  // Merged, it is Done; while it holds a worktree, it offers Clean up.
  await press(panel, "Merge");
  await press(dialog, "Merge");
  await shows(status, "Done");
  assert(existsSync("work.txt"));
  await shows(page.locator("#lane-done summary"), "1 not cleaned up");
  await press(panel, "Close the panel");
  await page.locator("#lane-done summary").click();
  const done = card(page, "app-1", "done");
  await press(done, "Clean up");
  await press(dialog, "Clean up");
  await done.getByRole("button", { name: "Restore" }).waitFor();
  const { state, cause, worktree } = session("app-1");
  assert.deepEqual([state, cause.kind, existsSync(worktree)], ["terminated", "board", false]);
  assert.equal(await done.locator(".pill").innerText(), "Done");

  await press(done, "Restore");
  await shows(page.locator(".toast"), "Restored app-1");
  assert.equal(session("app-1").opening, "resumed");
  assert(existsSync(`${worktree}/work.txt`));

  ao("stop", "--keep-running");
  await shows(page.locator(".banner"), /The connection to the daemon is lost.*ao board/);
});
