// Explore and Compare on imported history. Run by tests/system/test_console_history.py.
import assert from "node:assert/strict";
import { after, test } from "node:test";

import {
  checkAccessibility,
  cli,
  closeBrowser,
  facts,
  until,
  url,
  withConsole,
} from "./console.js";
import {
  brush,
  clickAt,
  flameOf,
  frameColourAt,
  openTab,
  paramsOf,
  pointAt,
  pointAtChart,
  rowsOf,
  tallestBar,
} from "./stacks.js";

after(closeBrowser);

const hour = (count) => new Date(Date.parse(facts.start) + count * 3_600_000).toISOString();
const scope = (selector, more) =>
  new URLSearchParams({ v: 1, selector, since: hour(0), until: hour(8), ...more });
const OLD = `/explore?${scope("service=orders,version=1.9")}`;
const CHART = "Cost over time";

const shows = (page, text) => page.getByText(text).first().waitFor();
const press = (page, name) => page.getByRole("button", { name }).click();
const selectedFrame = (page, name) =>
  page.locator(".flame-status strong").getByText(name, { exact: true }).waitFor();
const chroma = ([red, green, blue]) => Math.max(red, green, blue) - Math.min(red, green, blue);

async function chooseFromMenu(page, row, fraction, name) {
  await clickAt(page, row, fraction, "right");
  await page.getByRole("menuitem", { name }).click();
}

test("a brush previews, queries on release and is undone by Back; a gap is no zero", () =>
  withConsole({ route: "/explore" }, async (page) => {
    await shows(page, "14,000 samples, 12 captures");
    assert.equal(paramsOf(page).get("selector"), "service=orders");
    assert.equal(
      Date.parse(paramsOf(page).get("until")) - Date.parse(paramsOf(page).get("since")),
      86_400_000,
    );

    await page.goto(`${url}/#/explore?${scope("service=orders")}`);
    await pointAtChart(page, CHART, 62 / 480);
    await shows(page, "Samples per capture 1,000");
    await pointAtChart(page, CHART, 0.5);
    await shows(page, "No data");

    await brush(page, CHART, 0.05, 0.3, async () => {
      await page.locator(".chart-readout").getByText(" to ").waitFor();
      assert.equal(paramsOf(page).get("range"), null);
    });
    await shows(page, "6,000 samples, 6 captures");
    await brush(page, CHART, 0.4, 0.6);
    await shows(page, "No capture started in the brushed range");
    await page.goBack();
    await shows(page, "6,000 samples, 6 captures");
    await page.goBack();
    await shows(page, "14,000 samples, 12 captures");
  }));

test("the flame graph zooms, searches and walks by keyboard", () =>
  withConsole({ route: OLD, theme: "dark" }, async (page) => {
    assert.deepEqual(await pointAt(page, 2, 0.3), [
      "app!Sort",
      "Total 3,600 samples (60.00%), self 0 samples (0.00%)",
    ]);
    await clickAt(page, 2, 0.7);
    await page.getByRole("img", { name: "Trend of app!Render" }).waitFor();
    assert.equal((await pointAt(page, 3, 0.1))[0], "app!Sort");
    await pointAtChart(page, "Trend of app!Render", 62 / 480);
    await shows(page, "Share of samples 20%");
    await page.keyboard.press("Escape");
    await selectedFrame(page, "ROOT");

    const steps = await page.evaluate(() => history.length);
    await page.keyboard.press("/");
    await page.keyboard.type("/So(");
    await page.keyboard.type("/");
    await shows(page, "Invalid regular expression");
    await page.getByLabel("Search").fill("sort");
    await shows(page, "Matched 4,500 samples (75.00%)");
    assert.equal(await page.evaluate(() => history.length), steps);
    assert.ok(chroma(await frameColourAt(page, 2, 0.5)) > 40, "a match keeps its colour");
    assert.ok(chroma(await frameColourAt(page, 2, 0.78)) < 15, "the rest turns grey");

    for (const [key, name] of [
      ["Enter", "app!Sort"],
      ["n", "app!Sort"],
      ["ArrowUp", "app!Render"],
      ["ArrowRight", "app!Log"],
      ["N", "app!Sort"],
      ["ArrowRight", facts.hostile],
      ["Enter", facts.hostile],
    ]) {
      await page.keyboard.press(key);
      await selectedFrame(page, name);
    }
    assert.equal(paramsOf(page).get("frame"), facts.hostile);
    await page.keyboard.press("?");
    await shows(page, "Walk the tree");
  }));

test("tables count recursion once, and a name that holds HTML stays text everywhere", () =>
  withConsole({ route: OLD }, async (page) => {
    const noMarkup = async () => assert.equal(await page.locator("main :is(img, b)").count(), 0);
    assert.equal((await pointAt(page, 3, 0.78))[0], facts.hostile);
    await noMarkup();
    await openTab(page, "Top methods");
    await press(page, "Total");
    assert.deepEqual((await rowsOf(page, "Methods"))[1], [
      "2,100 35.0%",
      "4,500 75.0%",
      "Sort app",
    ]);
    await page.getByRole("cell", { name: facts.hostile }).click();
    await page.getByRole("heading", { name: facts.hostile }).waitFor();
    await checkAccessibility(page);
    await noMarkup();

    await openTab(page, "Callers and callees");
    await page.getByRole("cell", { name: "Sort app" }).click();
    await page.getByRole("img", { name: "Trend of app!Sort" }).waitFor();
    assert.deepEqual(await pointAt(page, 1, 0.9, "Callers"), [
      "app!Render",
      "Total 900 samples (15.00%)",
    ]);
    assert.equal((await pointAt(page, 1, 0.1, "Callees"))[0], "System.Linq!System.Linq.Cmp");
    await checkAccessibility(page);

    await openTab(page, "Call tree");
    await page.getByRole("row", { name: "Render" }).press("ArrowLeft");
    await page.getByRole("cell", { name: facts.hostile }).waitFor({ state: "detached" });
    await page.keyboard.press("ArrowRight");
    await page.getByRole("cell", { name: facts.hostile }).click({ button: "right" });
    await checkAccessibility(page);
    await noMarkup();
    await page.getByRole("menuitem", { name: "Drop the stacks" }).click();
    await shows(page, "5,700 samples, 6 captures");
    await noMarkup();
    await press(page, `Remove: without ${facts.hostile}`);
    await shows(page, "6,000 samples, 6 captures");
  }));

test("a pasted URL restores the view", async () => {
  const context = { permissions: ["clipboard-read", "clipboard-write"] };
  const look = async (page) => {
    await shows(page, "Matched");
    const frame = await pointAt(page, 3, 0.1);
    return {
      frame,
      text: await page.locator("main").innerText(),
      search: await page.getByLabel("Search").inputValue(),
    };
  };
  let link, seen;
  await withConsole({ route: `/explore?${scope("service=orders")}`, context }, async (page) => {
    await brush(page, CHART, 0.7, 0.9);
    await shows(page, "6 captures");
    await chooseFromMenu(page, 3, 0.4, "Hide");
    await page.getByLabel("Just my code").check();
    await page.getByLabel("Split by").selectOption("host");
    await clickAt(page, 1, 0.1);
    await selectedFrame(page, "host=web-5");
    await clickAt(page, 2, 0.1);
    await page.getByLabel("Search").fill("Price");
    seen = await look(page);
    await page.evaluate(() => navigator.clipboard.writeText(""));
    await press(page, "Copy link");
    // The toast that confirms it may be gone before a starved test looks.
    link = await until(() => page.evaluate(() => navigator.clipboard.readText()), "the link");
  });
  assert.deepEqual(seen.frame.slice(0, 2), [
    "app!Log",
    "Total 600 samples (7.50%), self 600 samples (7.50%)",
  ]);

  const { token } = await cli("token", "create", "colleague", "--role", "viewer");
  await withConsole({ route: link.replace(`${url}/#`, ""), token }, async (page) => {
    assert.deepEqual(await look(page), seen);
  });
});

test("pruned frames are named, counted by a search, and loaded by a zoom", () =>
  withConsole({ route: "/explore?v=1&selector=service%3Dwide&q=Rare" }, async (page) => {
    await shows(page, "Matched 1 sample (0.00%)");
    await page.getByLabel("Search").fill("/^Leaf99$/");
    await shows(page, "Matched 300 samples (0.67%)");
    await clickAt(page, 2, 0.003);
    await selectedFrame(page, "Branch0");
    await page.reload();
    assert.equal((await pointAt(page, 4, 0.9985))[0], "Rarer");
    await page.goBack();
    await selectedFrame(page, "ROOT");
    assert.equal((await pointAt(page, 3, 0.0064))[0], "[other]");
  }));

test("empty states name the cause, and an error keeps the last graph", () =>
  withConsole({ route: `/explore?${scope("service=wide")}`, refusals: [400] }, async (page) => {
    await shows(page, "No cpu capture in this range");
    await page.getByLabel("Selector").fill("service=none");
    await page.keyboard.press("Enter");
    await shows(page, "No cpu capture matches service=none");
    await page.getByLabel("Selector").fill("service=ord");
    await page.getByRole("option", { name: "orders" }).click();
    await chooseFromMenu(page, 2, 0.1, "Focus");
    assert.equal((await pointAt(page, 1, 0.9))[0], "app!Sort");

    const keepOnly = async (pattern) => {
      await press(page, "Filter and fold");
      await page.getByLabel("Keep only").fill(pattern);
      await page.keyboard.press("Enter");
    };
    await keepOnly("{");
    await shows(page, "What is shown is stale");
    assert.equal((await pointAt(page, 1, 0.9))[0], "app!Sort");
    await keepOnly("Absent");
    await press(page, "Clear the filters");
    await shows(page, "14,000 samples, 12 captures");
  }));

test("two brushes, two versions and a baseline find the same regression", () =>
  withConsole({ route: `/compare?${scope("service=orders")}` }, async (page) => {
    const regressed = "Price app went from 10.00% to 26.25%. Judged on 6 hosts against 6 hosts";
    await shows(page, regressed);
    await shows(page, "Base: 6,000 samples, 6 captures · Test: 8,000 samples, 6 captures");
    await shows(page, "Shrank by 5 points");
    assert.deepEqual(await pointAt(page, 2, 0.6), [
      "app!Price",
      "10.00% in base, 26.25% in test: +16.25 points",
    ]);
    const [grew, shrank] = [await frameColourAt(page, 2, 0.68), await frameColourAt(page, 2, 0.4)];
    assert.ok(grew[0] > grew[2] + 100 && shrank[2] > shrank[0] + 100, `${grew} and ${shrank}`);
    await checkAccessibility(page);

    await brush(page, "Base over time", 0.7, 0.9);
    await brush(page, "Test over time", 0.05, 0.3);
    await openTab(page, "Verdicts");
    await page.getByRole("row", { name: /^improved 26.25% 10.00% −16.25 Price/ }).waitFor();

    await openTab(page, "Versions");
    await shows(page, regressed);
    assert.equal(await page.getByLabel("Test version").inputValue(), "1.10");
    const before = await tallestBar(page, "Base over time", "--series-8");
    const later = await tallestBar(page, "Test over time", "--series-8");
    assert.ok(Math.abs(before / later - 1000 / 1750) < 0.05, `one scale: ${before} and ${later}`);
    assert.match(
      await page.getByRole("region", { name: "Evidence" }).innerText(),
      /100 → 350[^]*< 0.0001[^]*Price app\s+Main app/,
    );
    await checkAccessibility(page);

    await openTab(page, "Baseline");
    await page.getByRole("combobox", { name: "Baseline" }).selectOption("good");
    await shows(page, regressed);
    await shows(page, "left out 6 captures that the base has too");
  }));

test("an outlier leads to a comparison with its peers", () =>
  withConsole(
    {
      route: `/compare?${scope("service=orders,version=1.10", { mode: "outliers" })}`,
      theme: "dark",
    },
    async (page) => {
      assert.deepEqual(await rowsOf(page, "Outliers"), [
        ["web-5", "34.29%", "8.00%", "+26.29", "Log app"],
      ]);
      await checkAccessibility(page);
      await page.getByRole("link", { name: "Compare with its peers" }).click();
      await shows(page, "Log app went from 8.00% to 34.29%. Judged on 5 hosts against 1 run");
      await flameOf(page).waitFor();
    },
  ));
