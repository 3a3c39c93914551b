// A review of 200 files, whose comment reaches the agent, and which ends in a merge.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";

import { ao, card, eventually, inspect, play, press, session, shows } from "../browser.js";

const code = `/// Adds up an order.\\npub fn total(items: &[Item]) -> u32 {\\n    let fee = 7; // "flat"\\n    items.iter().map(Item::price).sum::<u32>() + fee\\n}\\n`;
const work = `git mv README.md 'read mé.md'; printf '${code}' > 'a"b.rs'; mkdir src; for n in $(seq 100 297); do seq -f "let x = %g;" 40 > src/f$n.js; done`;
ao("spawn", "--name", "orders", `run ${work}; git add .; git commit -qm Work; ao done 'Added the totals.'`);
const { worktree } = session("orders");

await play(async (page) => {
  const [panel, dialog, files] = [page.locator("#panel"), page.locator("dialog[open]"), page.locator("#diff-files")];
  const file = (/** @type {string} */ name) => files.locator(".file", { has: page.locator("header", { hasText: name }) });
  await press(page.locator("#inbox li", { hasText: "Ready" }), "orders");
  await shows(page.locator("#diff-total"), /200 files, 0 viewed\s*\+7925/);
  await shows(file("read mé.md"), "README.md → read mé.md");
  await shows(file('a"b.rs').locator(".code-keyword"), "pub");
  assert((await files.locator(".line").count()) < 500, "far files are not drawn");

  await file('a"b.rs').getByLabel("Comment on line 3").click();
  await page.keyboard.type("Make the fee 5.");
  await page.keyboard.press("Control+Enter");
  await shows(file('a"b.rs').locator(".comment"), /Make the fee 5.*Not sent yet/);
  await file("read mé.md").getByLabel("Viewed").check();
  await file("f100.js").getByLabel("Comment on line 2", { exact: true }).click();
  await page.keyboard.type("Never mind");
  await inspect(page, "diff");
  await press(file("f100.js"), "Add comment");
  await panel.getByRole("button", { name: "Send 2 comments" }).waitFor();
  await press(file("f100.js"), "Remove");
  await file("f100.js").getByLabel("Viewed").check();
  await shows(page.locator("#diff-total"), "2 viewed");

  // An update keeps the place, and a comment that is being written. A file that changes is no longer viewed.
  await page.locator("#diff-list button", { hasText: "f250.js" }).click();
  await file("f250.js").getByLabel("Comment on line 5", { exact: true }).click();
  await page.keyboard.type("Half a");
  const place = async () => Math.round((await file("f250.js").boundingBox())?.y ?? 0);
  const before = await place();
  for (const name of ["f100", "f250"]) writeFileSync(`${worktree}/src/${name}.js`, "let more;\n".repeat(9), { flag: "a" });
  await shows(page.locator("#diff-total"), /1 viewed\s*\+7943/);
  await page.keyboard.type(" thought");
  assert.equal(await file("f250.js").locator("textarea").inputValue(), "Half a thought");
  assert(Math.abs((await place()) - before) <= 1);
  await press(file("f250.js"), "Cancel");
  ao("send", "orders", "--wait", "run git checkout .");

  await page.locator("#review-text").fill("Nearly there.");
  await press(panel, "Send 1 comment");
  const heard = () => readFileSync(`${process.env.HOME}/heard.app-1`, "utf8");
  await eventually(() => assert.match(heard(), /Nearly there.*a"b.rs:3: Make the fee 5\./s));
  assert.doesNotMatch(heard(), /Never mind/);

  await page.getByLabel("New since my last review").check();
  await shows(files, "Nothing is new since your last review");
  ao("send", "orders", "--anyway", `run sed -i s/7/5/ a*.rs; git commit -qam Fee; ao done`);
  await shows(page.locator("#diff-total"), /^1 file,/);
  await shows(files.locator(".line.added"), "let fee = 5");

  await card(page, "app-1", "ready").waitFor();
  await eventually(() => assert.equal(session("orders").isIdle, true));
  await press(panel, "Merge");
  await press(dialog, "Merge");
  await shows(page.locator("#panel-heading .pill"), "Done");
  assert.match(readFileSync('a"b.rs', "utf8"), /let fee = 5/);
});
