// The terminal, as a person uses one: an editor, Ctrl-C, a paste, scrollback, copying and links.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { ao, card, enterTerminal, eventually, play, session, shows } from "../browser.js";

ao("spawn", "--env", "PS1=ready> ", "--", "bash", "--norc");
const { worktree } = session("app-1");

await play(async (page) => {
  await card(page, "app-1").click();
  const rows = await enterTerminal(page);
  const { keyboard, mouse } = page;
  const row = (/** @type {string | RegExp} */ text) => rows.locator("> div", { hasText: text }).last();
  const fits = () =>
    eventually(async () => {
      const { rows: height, columns } = await page.evaluate(async () => {
        const headers = { authorization: `Bearer ${localStorage.getItem("ao-token")}` };
        return (await (await fetch("/api/v1/sessions/app-1/screen", { headers })).json()).screen;
      });
      const [pane, screen] = [await page.locator("#pane").boundingBox(), await page.locator(".xterm-screen").boundingBox()];
      assert(pane && screen && pane.width - screen.width < 30 && Math.abs(screen.width / columns - 7.8) < 0.5);
      assert.equal(await rows.locator("> div").count(), height + 1);
    });
  await fits();
  await page.setViewportSize({ width: 1100, height: 600 });
  await fits();

  // An editor, with the arrow keys and the mouse.
  await keyboard.type("seq -f line%g 3 > notes; vim -u NONE -N --cmd 'set mouse=a ttymouse=sgr' notes\n");
  await shows(rows, '"notes"');
  await keyboard.press("ArrowDown");
  await keyboard.type("dd");
  await row("line2").waitFor({ state: "detached" });
  await page.locator(".xterm-screen").click({ position: { x: 3, y: 5 } });
  await keyboard.type("rL:wq\n");
  await eventually(() => assert.equal(readFileSync(`${worktree}/notes`, "utf8"), "Line1\nline3\n"));

  await keyboard.type("echo $((5 * 5))th; sleep 1000\n");
  await shows(rows, "25th");
  await keyboard.press("Control+c");
  await shows(rows, /\^C\s*ready>/);

  // A paste of several lines runs nothing until Enter, even if it tries to end its own brackets.
  await page.evaluate(() => navigator.clipboard.writeText("echo one > pasted\necho '\x1b[201~two' >> pasted\n"));
  await keyboard.press("Control+v");
  await shows(rows, "two' >> pasted");
  assert.throws(() => readFileSync(`${worktree}/pasted`));
  await keyboard.press("Enter");
  await eventually(() => assert.equal(readFileSync(`${worktree}/pasted`, "utf8"), "one\n[201~two\n"));

  // Dragging copies, and a line that the screen has wrapped is copied as one.
  await keyboard.type("clear; printf '日本%0150d\\nnext\\n' 7\n");
  await row(/^next/).waitFor();
  const [from, to] = [await row("日本").boundingBox(), await row(/^next/).boundingBox()];
  assert(from && to);
  await mouse.move(from.x + 2, from.y + 5);
  await mouse.down();
  await mouse.move(from.x + 20, from.y + 5);
  await mouse.move(to.x + 200, to.y + 5, { steps: 4 });
  await mouse.up();
  const copied = `日本${"7".padStart(150, "0")}\nnext`;
  await eventually(async () => assert.equal((await page.evaluate(() => navigator.clipboard.readText())).trimEnd(), copied));

  // The wheel scrolls back.
  await keyboard.type("seq -f row%g. 100\n");
  await shows(rows, "row100.");
  await eventually(async () => {
    await mouse.wheel(0, -300);
    assert.match(await rows.innerText(), /row20\./);
  });
  await keyboard.type("q");
  await shows(rows, "row100.");

  const address = new URL("/icon.svg", page.url()).href;
  await keyboard.type(`clear; echo ${address}\n`);
  const link = await row(/^http/).boundingBox();
  assert(link);
  await mouse.move(link.x + 30, link.y + 5, { steps: 3 });
  await page.locator(".xterm-cursor-pointer").waitFor();
  const [opened] = await Promise.all([page.context().waitForEvent("page"), mouse.down().then(() => mouse.up())]);
  await opened.waitForURL(address);
  await opened.close();

  // It comes back after a restart, and keeps the focus then and when the program exits.
  const reopened = page.waitForEvent("websocket");
  ao("restart");
  await reopened;
  await page.locator("#pane.live").waitFor();
  await keyboard.type("echo $((6 * 7))nd; exit\n");
  await shows(page.locator("#pane-caption"), "Its last output");
  await shows(rows, "42nd");
  await keyboard.type("make\nexit\n");
  assert.equal(await page.locator("dialog[open]").count(), 0);
  assert.equal(await page.locator("#pane :focus").count(), 1);
});
