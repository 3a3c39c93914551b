// The page says what has become of messages, teardowns, settings and stops.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";

import { ao, card, eventually, inspect, play, press, session, shows } from "../browser.js";

for (const name of ["first", "second"]) ao("spawn", "--name", name);

await play(async (page) => {
  const [panel, dialog, receipt] = [page.locator("#panel"), page.locator("dialog[open]"), page.locator("#receipt")];
  /** Has the agent ask something, so that the message must wait. */
  const queueMessage = async () => {
    ao("send", "first", "run ask 'May I?'");
    await shows(card(page, "app-1", "needs"), "May I?");
    await page.locator("#message").fill("Later words");
    await press(panel, "Send");
    await shows(receipt, "Queued");
  };
  await card(page, "app-1").click();
  await queueMessage();
  execFileSync("tmux", ["-S", session("first").tmux.socket, "send-keys", "-t", "=app-1:", "yes", "Enter"]);
  await shows(receipt, "The agent has it");

  await queueMessage();
  await press(panel, "Kill");
  await press(dialog, "Kill");
  await shows(receipt, "1 message had yet to arrive when the session ended");
  await shows(page.locator(".toast.bad"), /1 teardown command failed.*no such container/);
  await shows(page.locator("#panel-heading .pill"), "with a fault");
  await press(page, "Dismiss");

  await page.getByRole("tab", { name: "Timeline" }).click();
  const times = () => page.locator(".timeline time").evaluateAll((all) => all.map((it) => it.getAttribute("datetime")));
  const stored = ao("why", "first").events.map((/** @type {{at: string}} */ { at }) => at).reverse();
  await eventually(async () => assert.deepEqual(await times(), stored));
  await inspect(page, "timeline");
  await page.getByRole("tab", { name: "Details" }).click();
  await inspect(page, "details");
  await press(page, "Close the panel");

  // Its work has landed, and its agent still asks something.
  ao("send", "second", "--wait", "run touch new; git add .; git commit -qm New");
  ao("merge", "second");
  await shows(page.locator("#lane-done summary"), "1 not cleaned up");
  ao("send", "second", "run ask 'One more thing?'");
  await shows(card(page, "app-2", "needs"), "One more thing?");

  writeFileSync("ao.toml", "bsae = 'main'");
  await shows(page.locator(".banner"), /ao.toml.*bsae/);
  await inspect(page, "banner");
  rmSync("ao.toml");
  await page.locator(".banner").waitFor({ state: "detached" });

  // Undoing a sweep brings back what it ended, and nothing else.
  const late = ao("spawn").session.id;
  await card(page, late).waitFor();
  await press(page, "Bulk");
  await press(page, "Kill all…");
  await press(dialog, "Kill 2 sessions");
  await press(page.locator(".toast", { hasText: "Terminated 2 sessions" }), "Undo");
  await shows(page.locator(".toast"), "Restored 2 sessions");
  assert.deepEqual(["first", "second", late].map((id) => session(id).state), ["terminated", "running", "running"]);

  ao("stop");
  await shows(card(page, late, "needs"), "Last seen: Stopped");
  assert.equal(await card(page, late).locator(".button").count(), 0);
});
