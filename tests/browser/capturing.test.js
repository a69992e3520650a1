// Taking captures in the console. Run by tests/system/test_console_captures.py.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import fs from "node:fs";
import { after, test } from "node:test";

import {
  button,
  checkAccessibility,
  cli,
  closeBrowser,
  cpuTimeOf,
  facts,
  settled,
  until,
  withConsole,
} from "./console.js";

after(closeBrowser);

const rowsOf = (page, name) =>
  page.getByRole("table", { name, exact: true }).locator("tbody tr[aria-rowindex]");
const targetIs = (page, state) =>
  rowsOf(page, "Targets").getByText(state, { exact: true }).first().waitFor();
const captureRoute = (params) => `/capture?${new URLSearchParams({ v: 1, ...params })}`;
const jobCount = async () => (await cli("job", "list")).jobs.length;

test("a capture leads to the hottest methods, a flame graph, the file and a line", () =>
  withConsole({ route: "/capture", refusals: [400] }, async (page) => {
    await page.getByRole("combobox", { name: "Selector" }).fill(facts.busy);
    await page.keyboard.press("Enter");
    await button(page, "By symptom").click();
    await page.getByRole("radio", { name: "One core is pinned" }).check();
    await page.getByLabel("Duration").fill("11h");
    await page.getByText("--duration must be from").waitFor();
    assert.ok(await button(page, "Start capture").isDisabled());
    await page.getByLabel("Duration").fill("10m");
    await page.getByTitle("duration=10m").waitFor();
    await rowsOf(page, "Matching processes").getByText("web-1").waitFor();
    await page.getByText("99 times a second").waitFor();
    await checkAccessibility(page);

    await button(page, "Start capture").click();
    await targetIs(page, "recording");
    await rowsOf(page, "Targets")
      .getByText(/^[\d.]+ (s|min)$/)
      .waitFor();
    const enough = cpuTimeOf(facts.busyPid) + 300;
    await until(() => cpuTimeOf(facts.busyPid) >= enough, "the process to earn its samples");
    await button(page, "Stop").click();
    await targetIs(page, "done");
    const hottest = rowsOf(page, "Hottest methods");
    assert.match(await hottest.first().innerText(), /HotLine\.Mix/);
    const share = await hottest.first().locator(".share").first().boundingBox();
    assert.equal(Math.round(share.width), 52, "a share stands apart from its amount");
    await page.getByLabel("Rows").fill("201");
    await page.getByText("From 1 to 200").waitFor();
    await page.getByLabel("Rows").fill("2");
    await page
      .getByRole("table", { name: "Hottest methods" })
      .getByRole("button", { name: "Total" })
      .click();
    await settled(page);
    const byTotal = await cli(
      "top",
      `job:${/jobs\/(\d+)/.exec(page.url())[1]}`,
      "--sort=inclusive",
      "--limit=2",
    );
    const shown = await hottest
      .locator("td:first-child > span")
      .evaluateAll((all) => all.map((name) => name.title));
    assert.deepEqual(
      shown,
      byTotal.rows.map(({ name }) => name),
    );

    await page.getByRole("application", { name: "Flame graph" }).waitFor();
    await page.getByText("opens in PerfView").waitFor();
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.getByRole("link", { name: "Download" }).click(),
    ]);
    const digest = createHash("sha256")
      .update(fs.readFileSync(await download.path()))
      .digest("hex");
    assert.equal(digest, (await cli("captures", facts.busy)).captures[0].sha256);
    assert.match(download.suggestedFilename(), /\.nettrace$/);

    await page.getByRole("tab", { name: "Source" }).click();
    await rowsOf(page, "Methods")
      .filter({ hasText: "HotLine.Mix" })
      .getByText("HotLine.cs:")
      .click();
    const hotLine = page
      .getByRole("table", { name: "Lines of /src/HotLine.cs" })
      .locator(".hottest");
    assert.match(await hotLine.innerText(), /%.*\/\/ hot/s);
    assert.match(await hotLine.getByRole("link").getAttribute("href"), /\/HotLine\.cs#L\d+$/);
    await page.getByText("Inlined code counts").waitFor();
  }));

test("a manual job records, takes a snapshot and is aborted, and is then in the list", () =>
  withConsole(
    { route: captureRoute({ selector: facts.busy, kind: "gc" }), theme: "dark" },
    async (page) => {
      await page.getByText("Wait for a condition").click();
      await page.getByLabel("Stop on", { exact: true }).waitFor();
      await page.getByLabel("Manual").check();
      await page.getByTitle("manual=true").waitFor();
      await button(page, "Start capture").click();
      await button(page, "Record").click();
      await button(page, "Snapshot").click();
      await targetIs(page, "done");
      await page.getByText(/No collections|Longest pause/).waitFor();
      await button(page, "Abort").click();
      await button(page, "Abort and drop").click();
      await targetIs(page, "aborted");
      await page.getByRole("link", { name: "Captures" }).click();
      await page.getByRole("tab", { name: "Jobs" }).click();
      assert.match(await rowsOf(page, "Jobs").first().innerText(), /aborted\s+gc/);
    },
  ));

test("a pause needs consent, and a second heap snapshot leads to the leak's root", () =>
  withConsole({ route: captureRoute({ selector: facts.leaking, kind: "dump" }) }, async (page) => {
    const jobs = await jobCount();
    await button(page, "Start capture").click();
    await page.getByRole("dialog").getByText("A dump holds the process's memory").waitFor();
    await checkAccessibility(page);
    await button(page, "Cancel").click();
    assert.equal(await jobCount(), jobs);

    await page.getByRole("radio", { name: /^heap/ }).check();
    await page.getByTitle("kind=heap").waitFor();
    await button(page, "Start capture").click();
    await button(page, "Pause and capture").click();
    await page.getByRole("link", { name: "Open" }).click();
    await page.getByRole("tab", { name: "Types", selected: true }).waitFor();
    await page.getByLabel("Find a type").fill("TestApp.Subscriber");
    await rowsOf(page, "Types").getByText("2,010", { exact: true }).waitFor();
    await checkAccessibility(page);

    await page.getByRole("tab", { name: "Growth" }).click();
    const leaked = rowsOf(page, "Growth by type").first();
    assert.match(await leaked.innerText(), /Subscriber.*\+2,000/s);
    await leaked.click();
    const paths = page.getByRole("navigation", { name: "Root paths" });
    await paths.getByText("PriceChanged").first().waitFor();
    await paths.getByRole("button").first().click();
    await paths.getByText("PriceChanged").first().waitFor({ state: "detached" });
    await page.reload();
    await paths.getByText("PriceChanged").first().waitFor();
  }));
