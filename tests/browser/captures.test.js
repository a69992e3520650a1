// Reading and importing captures in the console. Run by tests/system/test_console_captures.py.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import fs from "node:fs";
import { after, test } from "node:test";

import {
  button,
  checkAccessibility,
  cli,
  closeBrowser,
  facts,
  visit,
  withConsole,
} from "./console.js";

after(closeBrowser);

const HTML = "<img src=x onerror=alert(1)>";

const tab = (page, name) =>
  page.getByRole("tablist", { name: "Views", exact: true }).getByRole("tab", { name });
const table = (page, name) => page.getByRole("table", { name, exact: true });
const idIn = (page) => /captures\/(\w+)/.exec(page.url())[1];

async function drop(page, name, text) {
  await page.locator("main").waitFor();
  const dataTransfer = await page.evaluateHandle(
    (file) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([file.text], file.name));
      return transfer;
    },
    { name, text },
  );
  await page.dispatchEvent("h1", "dragenter", { dataTransfer });
  await page.locator(".drop-target").waitFor();
  await page.dispatchEvent("h1", "drop", { dataTransfer });
}

/** Where the canvas has the trigger's colour from top to bottom, as a share of its time axis. */
function findTriggerLine(canvas) {
  const gutter = 190;
  const { data } = canvas.getContext("2d").getImageData(0, canvas.height - 2, canvas.width, 1);
  for (let x = gutter; x < canvas.width; x++)
    if (data.slice(4 * x, 4 * x + 4).join() === "204,47,53,255")
      return (x - gutter) / (canvas.width - gutter);
  return NaN;
}

test("every tab of a triggered timeline shows its part", () =>
  withConsole({ route: `/captures/${facts.fired}` }, async (page) => {
    const source = `capture:${facts.fired}`;
    await page.getByText("Fired by exception:TimeoutException").waitFor();
    const canvas = page.getByRole("application", { name: "Thread timeline" });
    await table(page, "Stalls").getByText("gc", { exact: true }).first().waitFor();
    await checkAccessibility(page);
    const { trigger, to_ms } = await cli("timeline", source, "--lanes=1");
    const drawnAt = await canvas.evaluate(findTriggerLine);
    assert.ok(Math.abs(drawnAt - trigger.offset_ms / to_ms) < 0.01, `the trigger is at ${drawnAt}`);
    await canvas.press("ArrowDown");
    await page.locator(".lane-tip").waitFor();
    await canvas.press("Enter");
    await page.waitForURL(/from=\d+&to=\d+/);
    await button(page, "Whole capture").click();

    const { count } = await cli("gc", source);
    const signs = {
      Stacks: page.getByRole("application", { name: "Flame graph" }),
      GC: page.locator(`table[aria-label=Collections][aria-rowcount="${count + 1}"]`),
      Counters: page.getByRole("img", { name: "proc/resident" }),
      JIT: table(page, "Tiers"),
      Exceptions: table(page, "Exceptions").getByRole("row", {
        name: /InvalidOperationException 100/,
      }),
      Details: page.getByText("Lost events"),
      Events: table(page, "Event types"),
    };
    for (const [name, sign] of Object.entries(signs)) {
      await tab(page, name).click();
      await sign.waitFor();
      await checkAccessibility(page);
    }
    await page.getByLabel("In the fields").fill("too late");
    await page.keyboard.press("Enter");
    await table(page, "Events").getByText("too late").first().click();
    await page.getByRole("dialog").getByText("Planted.GiveUp").waitFor();
  }));

test("a dropped file is imported, and HTML in its name, a frame and a note stays text", () =>
  withConsole({ route: "/fleet", theme: "dark", refusals: [404] }, async (page) => {
    await drop(page, `${HTML}.folded`, `main;${HTML} 7\n`);
    await page.getByRole("heading", { name: `${HTML}.folded` }).waitFor();
    const id = idIn(page);
    await page.getByText("only 7 samples").waitFor();
    await page.getByRole("tab", { name: "Top methods" }).click();
    await page.getByRole("tabpanel").getByText(HTML).waitFor();
    await button(page, "Add note").click();
    await page.getByRole("dialog").getByRole("textbox").fill(`slow ${HTML}`);
    await button(page, "Save").click();
    await page.getByRole("note", { name: "Note" }).getByText(`slow ${HTML}`).waitFor();
    await button(page, "Pin").click();
    await button(page, "Unpin").click();
    await page.getByRole("dialog").getByText("Nothing is erased now").waitFor();
    await page.getByRole("dialog").getByRole("button", { name: "Unpin" }).click();
    await button(page, "Link to file").click();
    const link = await page.getByRole("dialog").getByRole("textbox").inputValue();
    assert.equal(await (await fetch(link)).text(), `main;${HTML} 7\n`);

    await visit(page, "/captures");
    await page.getByLabel("Text").fill("SLOW");
    await page.locator('table[aria-rowcount="2"]').getByText(`slow ${HTML}`).waitFor();
    assert.equal(await page.locator("main img").count(), 0);
    await checkAccessibility(page);
    await table(page, "Captures").getByText(`${HTML}.folded`).click();
    await button(page, "Delete").click();
    await page.getByText("This erases 1 capture").waitFor();
    await page.getByRole("dialog").getByRole("button", { name: "Delete" }).click();
    await page.getByRole("heading", { name: "Captures" }).waitFor();
    await visit(page, `/captures/${id}`);
    await page.getByText("was removed at").waitFor();
  }));

test("an import chosen by keyboard resumes after a failure, and needs no crypto.subtle", () =>
  withConsole({ route: "/captures", refusals: [503] }, async (page) => {
    const path = `${facts.scratch}/large.folded`;
    fs.writeFileSync(path, `main;${"x".repeat(1000)} 1\n`.repeat(9000));
    await page.evaluate(() => Object.defineProperty(crypto, "subtle", { value: undefined }));
    const sent = [];
    await page.route("**/parts/*", (route) => {
      sent.push(route.request().url().at(-1));
      return sent.length === 2 ? route.fulfill({ status: 503 }) : route.continue();
    });
    const choosing = page.waitForEvent("filechooser");
    await button(page, "Import a file").focus();
    await page.keyboard.press("i");
    await (await choosing).setFiles(path);
    await page.getByRole("heading", { name: "large.folded" }).waitFor();
    assert.deepEqual(sent, ["0", "1", "1"]);
    const stored = (await cli("captures")).captures.find(({ id }) => id === idIn(page));
    assert.equal(stored.sha256, createHash("sha256").update(fs.readFileSync(path)).digest("hex"));
  }));

test("empty, unreadable and expired files are explained", () =>
  withConsole({ route: `/captures/${facts.expired}` }, async (page) => {
    await page.getByText("Its stacks remain").waitFor();
    await tab(page, "GC").click();
    await page.getByText("This view needs the capture's file").waitFor();
    assert.equal(await page.getByRole("link", { name: "Download" }).count(), 0);
    await drop(page, "empty.nettrace", "");
    await page.getByText("The file is empty").waitFor();
    await checkAccessibility(page);
    await button(page, "Dismiss").click();
    await drop(page, "letter.txt", "Dear colleague\n");
    await page.getByText("This file could not be read").waitFor();
    await page.getByRole("link", { name: "Download" }).waitFor();
  }));

test("a viewer reads a capture, and is offered no change", () =>
  withConsole(
    { route: `/captures/${facts.fired}?v=1&view=exceptions`, token: facts.viewer },
    async (page) => {
      await table(page, "Exceptions").waitFor();
      assert.doesNotMatch(await page.locator("main").innerText(), /too late|Download|Pin|note/);
      await page.clock.install();
      await drop(page, "a.folded", "main 1\n");
      await page.clock.fastForward("01:00");
      const refusal = page.locator(".toast", { hasText: "Importing takes the role ci or admin" });
      await refusal.waitFor();
      await checkAccessibility(page);
      await refusal.getByRole("button", { name: "Dismiss" }).click();
      await refusal.waitFor({ state: "detached" });
      await page.getByRole("link", { name: "Capture", exact: true }).click();
      await page.getByText("Your token may not capture").waitFor();
    },
  ));
