// The real Claude Code's permission dialog, answered in the page's terminal.

import { card, enterTerminal, inspect, play, shows } from "../browser.js";

await play(async (page) => {
  await card(page, "app-1", "needs").click();
  const rows = await enterTerminal(page);
  await shows(rows, /❯\s*1\. Yes/);
  await inspect(page, "claude");
  await page.keyboard.press("ArrowDown");
  await shows(rows, /❯\s*2\./);
  await page.keyboard.press("ArrowUp");
  await shows(rows, /❯\s*1\. Yes/);
  await page.keyboard.press("Enter");
  await shows(rows, "The mock model has finished.");
});
