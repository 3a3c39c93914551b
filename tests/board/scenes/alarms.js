// What must not be missed, bulk orders with their plans, and who is let in.

import assert from "node:assert/strict";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";

import { ao, card, eventually, play, press, session, shows } from "../browser.js";

const spawn = (/** @type {string[]} */ ...flags) => ao("spawn", ...flags, "--", "cat").session.id;
const [pinned, first, second] = [spawn("--pin"), spawn(), spawn()];

await play(async (page, link) => {
  const [banners, dialog] = [page.locator("#banners"), page.locator("dialog[open]")];
  const noBanner = () => banners.locator(".banner").waitFor({ state: "detached" });

  // The test's settings let one unconfirmed kill through.
  ao("kill", first);
  assert.throws(() => ao("kill", second));
  await shows(banners, "The breaker of app is open");
  await press(banners, "Reset breaker");
  await press(dialog, "Reset");
  await noBanner();

  ao("stop", "--project", "app");
  await shows(banners, "1 session is stopped");
  await card(page, second, "needs").getByRole("button", { name: "Clean up" }).waitFor();
  await press(banners, "Restore…");
  await press(dialog, "Restore 1 session");
  await noBanner();
  await shows(page.locator(".toast"), "Restored 1 session");

  // A folder in the place of its ref's lock keeps the work from being saved.
  const lock = `.git/refs/ao/${second}/1.lock`;
  mkdirSync(lock, { recursive: true });
  writeFileSync(`${lock}/in-the-way`, "");
  await press(page, "Bulk");
  await press(page, "Kill all…");
  await shows(dialog.locator("section"), `${pinned} is pinned`);
  assert.equal(session(second).state, "running");
  const late = spawn();
  await press(dialog, "Kill 1 session");
  await shows(dialog, "Terminated 0 sessions of 1");
  await press(dialog, "Close");
  await shows(banners, `The teardown of ${second} is stuck`);
  await shows(card(page, second, "needs"), "Stuck");
  await card(page, second).getByRole("button", { name: "Clean up" }).waitFor();
  rmSync(lock, { recursive: true });
  ao("cleanup", "--yes");
  await noBanner();
  await eventually(() => assert.equal(session(second).state, "terminated"));
  assert.deepEqual([pinned, late].map((id) => session(id).state), ["running", "running"]);

  // A link that has been used lets no other browser in, and `--off` puts this one out.
  const other = await page.context().browser()?.newPage();
  assert(other);
  await other.goto(link);
  await shows(other.locator("#lock"), "has not been let in");
  assert.equal(await other.locator(".card").count(), 0);
  ao("board", "--off");
  await shows(banners, "The connection to the daemon is lost");
});
