// Points at flame graphs and time charts, which are canvases, as a user does.
import { settled } from "./console.js";

const ROW_HEIGHT = 20;

export const flameOf = (page, name = "Flame graph") => page.getByRole("application", { name });

/** Moves the mouse to a row and a fraction of the width, and gives the lines of the tooltip. */
export async function pointAt(page, row, fraction, name) {
  await settled(page);
  const canvas = flameOf(page, name).locator("canvas");
  const { width } = await canvas.boundingBox();
  await canvas.hover({ position: { x: width * fraction, y: (row + 0.5) * ROW_HEIGHT } });
  return (await page.getByRole("tooltip").innerText()).split("\n");
}

export async function clickAt(page, row, fraction, button = "left") {
  await pointAt(page, row, fraction);
  await page.mouse.down({ button });
  await page.mouse.up({ button });
}

/** Red, green, blue and alpha. */
function colourAt(canvas, fraction, y) {
  return canvas.evaluate(
    (element, [x, top]) => [
      ...element.getContext("2d").getImageData(element.width * x, top, 1, 1).data,
    ],
    [fraction, y],
  );
}

export const frameColourAt = (page, row, fraction) =>
  colourAt(flameOf(page).locator("canvas"), fraction, row * ROW_HEIGHT + 2);

export async function pointAtChart(page, name, fraction) {
  await settled(page);
  const area = page.getByRole("img", { name }).locator(".u-over");
  await area.scrollIntoViewIfNeeded();
  const { x, y, width, height } = await area.boundingBox();
  await page.mouse.move(x + width * fraction, y + height / 2, { steps: 2 });
}

/** In pixels, for a chart whose bars have the colour of the token `colour`. */
export async function tallestBar(page, name, colour) {
  await settled(page);
  const measure = (canvas, token) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const hex = getComputedStyle(canvas).getPropertyValue(token).trim();
    const [red, green, blue] = hex.match(/\w\w/g).map((pair) => parseInt(pair, 16));
    const rows = new Set();
    for (let at = 0; at < data.length; at += 4)
      if (data[at] === red && data[at + 1] === green && data[at + 2] === blue)
        rows.add(Math.floor(at / 4 / canvas.width));
    return rows.size;
  };
  return page.getByRole("img", { name }).locator("canvas").evaluate(measure, colour);
}

/** Drags between two fractions of a chart's width, and calls `whileHeld` before letting go. */
export async function brush(page, name, from, to, whileHeld) {
  await pointAtChart(page, name, from);
  await page.mouse.down();
  await pointAtChart(page, name, to);
  await whileHeld?.();
  await page.mouse.up();
}

export const paramsOf = (page) => new URLSearchParams(page.url().split("?")[1]);

/** Each row's cells, as text. */
export async function rowsOf(page, name) {
  await settled(page);
  const table = page.getByRole("table", { name });
  await table.waitFor();
  return table
    .locator("tbody tr[aria-rowindex]")
    .evaluateAll((rows) =>
      rows.map((row) => [...row.cells].map((cell) => cell.innerText.replace(/\s+/g, " ").trim())),
    );
}

export const openTab = (page, name) => page.getByRole("tab", { name }).click();
