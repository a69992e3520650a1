// Times the console's flame graph. Run by tests/bench/bench_flame.py.
import { closeBrowser, cpuTimeOf, facts, settled, visit, withConsole } from "./console.js";
import { flameOf } from "./stacks.js";

const ROUTE = "/explore?v=1&selector=service%3Dlarge";
const LOADS = 5;
const ZOOMS = 12;
const SHOWN_TARGET_MS = 1000;
const ZOOM_TARGET_MS = 100;

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const ms = (value) => `${Math.round(value)} ms`;

/** Notes when the frame after the graph's first drawing has been produced. */
function watchForGraph() {
  window.graphShown = new Promise((resolve) => {
    new MutationObserver((_, observer) => {
      if (!document.querySelector(".flame-scroller canvas[width]")) return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
    }).observe(document, { childList: true, subtree: true });
  });
}

async function timeLoad(page) {
  const before = cpuTimeOf(facts.collector);
  await visit(page, ROUTE);
  const shown = await page.evaluate(() => window.graphShown);
  await settled(page);
  return { shown, collector: cpuTimeOf(facts.collector) - before };
}

/** All of the page's main thread, by its CPU clock, until any detail has been loaded and drawn. */
async function timeZooms(page) {
  const session = await page.context().newCDPSession(page);
  await session.send("Performance.enable", { timeDomain: "threadTicks" });
  const spent = async () => {
    const { metrics } = await session.send("Performance.getMetrics");
    return 1000 * metrics.find(({ name }) => name === "TaskDuration").value;
  };
  await flameOf(page).focus();
  for (let row = 0; row < facts.rows; row++) await page.keyboard.press("ArrowDown");
  const costs = [];
  for (let zoom = 0; zoom <= ZOOMS; zoom++) {
    await page.keyboard.press("ArrowDown");
    const [before, address] = [await spent(), page.url()];
    await page.keyboard.press(zoom < ZOOMS ? "Enter" : "Escape");
    await page.waitForURL((now) => now.href !== address);
    await settled(page);
    costs.push((await spent()) - before);
  }
  return costs;
}

await withConsole({}, async (page) => {
  await page.addInitScript(watchForGraph);
  const loads = [];
  for (let load = 0; load < LOADS; load++) loads.push(await timeLoad(page));
  const shown = median(loads.map((load) => load.shown));
  const collector = median(loads.map((load) => load.collector));
  console.log(
    `  shown after ${ms(shown)} (target ${SHOWN_TARGET_MS}); ${ms(collector)} of the collector's CPU`,
  );

  const zooms = await timeZooms(page);
  const worst = Math.max(...zooms);
  console.log(
    `  a zoom: median ${ms(median(zooms))}, worst ${ms(worst)} (target ${ZOOM_TARGET_MS})`,
  );
  process.exitCode = Number(shown > SHOWN_TARGET_MS || worst > ZOOM_TARGET_MS);
}).finally(closeBrowser);
