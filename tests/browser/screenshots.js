// The pictures that ./screenshots takes. Each page must also pass the checks of console.js.
import { closeBrowser, facts, settled, withConsole } from "./console.js";

const click = (name) => (page) => page.getByRole("button", { name, exact: true }).click();

/** A name, a route, and what to do there first. */
const PICTURES = [
  ["sign-in", "/", click("Sign out")],
  ["keys", "/", click("Keys")],
  ["fleet", "/fleet"],
  ["fleet-hosts", "/fleet?tab=hosts"],
  ["fleet-host", "/fleet?tab=hosts&show=web-1"],
  ["fleet-processes", "/fleet?tab=processes"],
  ["fleet-process", "/fleet?tab=processes", (page) => page.getByText("mailer").click()],
  ["fleet-empty", "/fleet?selector=service%3Dnone"],
  ["explore", "/explore?selector=service%3Dstorefront"],
  ["explore-top", "/explore?selector=service%3Dstorefront&panel=top"],
  ["compare", "/compare?selector=service%3Dstorefront&mode=versions"],
  ["capture", "/capture?selector=service%3Dcheckout"],
  ["job", `/jobs/${facts.job}`],
  ["captures", "/captures"],
  ["one-cpu", `/captures/${facts.cpu}`],
  ["one-timeline", `/captures/${facts.timeline}`],
  ["one-gc", `/captures/${facts.gc}`],
  ["one-counters", `/captures/${facts.counters}`],
  ["one-heap", `/captures/${facts.heap}`],
  ["one-growth", `/captures/${facts.heap}?view=growth&base=${facts.earlierHeap}`],
  ["schedules", "/settings/schedules"],
  ["schedule", "/settings/schedules?show=always"],
  ["schedule-editor", "/settings/schedules?edit=orders-hourly"],
  ["triggers", "/settings/triggers"],
  ["trigger", "/settings/triggers?show=slow-gc"],
  ["trigger-editor", "/settings/triggers?edit=slow-gc"],
  ["presets", "/settings/presets"],
  ["baselines", "/settings/baselines"],
  ["retention", "/settings/retention"],
  [
    "retention-preview",
    "/settings/retention?edit=default",
    async (page) => {
      await page.getByLabel("Keep files for").fill("6h");
      await click("Preview…")(page);
    },
  ],
  ["tokens", "/settings/tokens"],
  ["audit", "/settings/audit"],
];

for (const [name, route, prepare] of PICTURES) {
  for (const theme of ["light", "dark"]) {
    if (!new RegExp(facts.only).test(`${name}-${theme}`)) continue;
    await withConsole({ route, theme }, async (page) => {
      await settled(page);
      await prepare?.(page);
      await settled(page);
      await page.screenshot({ path: `${facts.output}/${name}-${theme}.png` });
    }).catch((error) => {
      console.error(`${name}-${theme}:`, error.message);
      process.exitCode = 1;
    });
  }
}
await closeBrowser();
