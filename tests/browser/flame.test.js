// Drives flame graphs in headless Chromium. tests/system/test_flame.py makes the files and runs this.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, before, describe, test } from "node:test";
import { pathToFileURL } from "node:url";

import { launchChromium } from "./chromium.js";

const { FLAME_FOLDER } = process.env;
const ROW_HEIGHT = 20;

let browser;

/** Runs `steps` on the file, and fails on any script error, dialog or request for anything else. */
async function withPage(name, steps) {
  const page = await browser.newPage({ viewport: { width: 1000, height: 700 } });
  const url = pathToFileURL(`${FLAME_FOLDER}/${name}`).href;
  const surprises = [];
  page.setDefaultTimeout(120_000);
  page.on("pageerror", (error) => surprises.push(error.message));
  page.on("dialog", (dialog) => surprises.push(dialog.message()) && dialog.dismiss());
  page.on("request", (request) => request.url().startsWith(url) || surprises.push(request.url()));
  await page.goto(url);
  await steps(page);
  await page.close();
  assert.deepEqual(surprises, []);
}

const textOf = (page, id) => page.evaluate((key) => document.getElementById(key).textContent, id);

/** Moves the mouse to a fraction of the graph's width, and gives the name that the page shows. */
async function pointAt(page, depth, fraction) {
  const box = await page.evaluate(() =>
    document.getElementById("graph").getBoundingClientRect().toJSON(),
  );
  await page.mouse.move(box.x + box.width * fraction, box.y + (depth + 0.5) * ROW_HEIGHT);
  return textOf(page, "name");
}

async function clickAt(page, depth, fraction) {
  await pointAt(page, depth, fraction);
  await page.mouse.down();
  await page.mouse.up();
}

/** How colourful the graph is at the right end of the box that ends at `fraction`. */
function chromaAt(page, depth, fraction) {
  return page.evaluate(
    ([y, share]) => {
      const canvas = document.getElementById("graph");
      const pixel = canvas.getContext("2d").getImageData(canvas.width * share - 5, y, 1, 1).data;
      return Math.max(...pixel.slice(0, 3)) - Math.min(...pixel.slice(0, 3));
    },
    [depth * ROW_HEIGHT + 3, fraction],
  );
}

async function search(page, text) {
  for (const key of ["/", "Escape", "/"]) await page.keyboard.press(key);
  await page.keyboard.insertText(text);
  return textOf(page, "matched");
}

async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
  return textOf(page, "name");
}

async function zoomsAndComesBack(page) {
  assert.equal(await pointAt(page, 2, 0.3), "lib!Sort");
  assert.equal(await textOf(page, "costs"), "Total 7 samples (70.00%), self 0 samples (0.00%)");
  assert.equal(await pointAt(page, 2, 0.8), "app!Log");
  await clickAt(page, 2, 0.8);
  assert.equal(await pointAt(page, 3, 0.1), "io!Write");
  assert.equal(await pointAt(page, 1, 0.1), "app!Main");

  await page.reload();
  assert.equal(await pointAt(page, 3, 0.2), "io!Write");
  await page.keyboard.press("Escape");
  assert.equal(await pointAt(page, 3, 0.1), "lib!Cmp");
  await page.goBack();
  await page.waitForFunction(() => !document.getElementById("reset").disabled);
  assert.equal(await pointAt(page, 3, 0.2), "io!Write");
}

async function searches(page) {
  assert.equal(await search(page, "LIB!"), "Matched 7 samples (70.00%)");
  assert.ok((await chromaAt(page, 2, 0.7)) > 50, "a match keeps its colour");
  assert.ok((await chromaAt(page, 2, 0.9)) < 15, "the rest turns grey");
  assert.equal(await search(page, "Sort("), "No match");
  assert.match(await search(page, "/Sort(/"), /Invalid regular expression/);
  assert.equal(await search(page, "/Hash|Write/"), "Matched 5 samples (50.00%)");
  assert.equal(await press(page, "Enter"), "lib!Hash");
  assert.equal(await press(page, "n"), "io!Write");
  assert.equal(await press(page, "N"), "lib!Hash");
}

async function walksByKeyboard(page) {
  assert.equal(await press(page, "ArrowDown", "ArrowDown", "ArrowRight"), "app!Log");
  assert.equal(await press(page, "Enter", "ArrowLeft", "ArrowUp", "ArrowDown"), "app!Log");
  assert.equal(await press(page, "ArrowDown", "ArrowDown"), "io!Write");
}

async function showsHostileNamesAsText(page) {
  const names = JSON.parse(readFileSync(`${FLAME_FOLDER}/hostile.json`, "utf8"));
  for (const [index, name] of names.entries()) {
    assert.equal(await pointAt(page, index + 1, 0.5), name);
  }
  assert.equal(await page.evaluate(() => document.querySelectorAll("script, img").length), 2);
}

describe("flame graph", () => {
  before(async () => {
    browser = await launchChromium("--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND");
  });
  after(() => browser.close());

  for (const format of ["html", "svg"]) {
    test(`${format} zooms and comes back`, () => withPage(`app.${format}`, zoomsAndComesBack));
    test(`${format} searches`, () => withPage(`app.${format}`, searches));
    test(`${format} keeps names text`, () =>
      withPage(`hostile.${format}`, showsHostileNamesAsText));
  }

  test("arrows walk the tree", () => withPage("app.html", walksByKeyboard));

  test("an empty graph says so", () =>
    withPage("empty.html", async (page) => assert.ok(await page.isVisible("#empty"))));

  test("200,000 stacks can be searched and zoomed", () =>
    withPage("large.html", async (page) => {
      assert.equal(await search(page, "/^Leaf7$/"), "Matched 400 samples (0.20%)");
      assert.equal(await press(page, "Enter", "ArrowUp", "Enter"), "Branch0");
      assert.equal(await pointAt(page, 3, 0.001), "Leaf0");
    }));

  test("with a baseline, it gives signed changes and marks vanished frames", () =>
    withPage("change.html", async (page) => {
      assert.equal(await page.isVisible("#legend"), true);
      assert.equal(await pointAt(page, 2, 0.25), "Gone");
      assert.equal(
        await textOf(page, "costs"),
        "100.00% in base, 0.00% in test: -100.00 points, vanished",
      );
      assert.match(await search(page, "Sort"), /\+70.00 points, new$/);
    }));
});
