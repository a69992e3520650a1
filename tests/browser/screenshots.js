// The pictures that ./screenshots takes. Each page must also pass the checks of console.js.
import { checkAccessibility, closeBrowser, facts, settled, withConsole } from "./console.js";

const click = (name) => (page) => page.getByRole("button", { name, exact: true }).click();
const STOREFRONT = "selector=service%3Dstorefront";
const SOURCES = new URLSearchParams({
  base: "baseline:release-1.4",
  test: "service=storefront,version=1.5.0",
});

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
  ["explore", `/explore?${STOREFRONT}`],
  ["explore-top", `/explore?${STOREFRONT}&panel=top&by=version`],
  ["explore-tree", `/explore?${STOREFRONT}&panel=tree&q=BestDiscount`],
  [
    "explore-callers",
    `/explore?${STOREFRONT}&panel=callers`,
    (page) => page.getByRole("cell", { name: "BestDiscount" }).first().click(),
  ],
  ["compare", `/compare?${STOREFRONT}&mode=versions`],
  ["compare-ranges", `/compare?${STOREFRONT}&panel=verdicts`],
  ["compare-baseline", `/compare?${STOREFRONT}&mode=baseline&baseline=release-1.4&panel=tree`],
  ["compare-sources", `/compare?mode=sources&${SOURCES}`],
  ["compare-outliers", "/compare?selector=service%3Dcatalogue&mode=outliers"],
  ["compare-findings", "/compare?mode=findings"],
  ["capture", "/capture?selector=service%3Dcheckout"],
  ["capture-symptoms", "/capture?selector=service%3Dcheckout&choose=symptom"],
  ["capture-dump", "/capture?selector=service%3Dsessions&kind=dump", click("Start capture")],
  ["job", `/jobs/${facts.job}`],
  ["job-running", `/jobs/${facts.runningJob}`],
  ["jobs", "/jobs"],
  ["captures", "/captures"],
  ["one-cpu", `/captures/${facts.cpu}`],
  ["one-details", `/captures/${facts.cpu}?view=details`],
  ["one-timeline", `/captures/${facts.timeline}`],
  ["one-jit", `/captures/${facts.timeline}?view=jit`],
  ["one-exceptions", `/captures/${facts.timeline}?view=exceptions`],
  ["one-events", `/captures/${facts.timeline}?view=events`],
  ["one-gc", `/captures/${facts.gc}`],
  ["one-counters", `/captures/${facts.counters}`],
  ["one-heap", `/captures/${facts.heap}`],
  [
    "one-growth",
    `/captures/${facts.heap}?view=growth&base=${facts.earlierHeap}&type=TestApp.Subscriber`,
  ],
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
  if (!new RegExp(facts.only).test(name)) continue;
  await withConsole({ route, theme: "dark" }, async (page) => {
    await settled(page);
    await prepare?.(page);
    await settled(page);
    await page.screenshot({ path: `${facts.output}/${name}-dark.png` });
    await checkAccessibility(page);
    await page.emulateMedia({ colorScheme: "light" });
    await page.locator("html[data-theme=light]").waitFor();
    await settled(page);
    await page.screenshot({ path: `${facts.output}/${name}-light.png` });
  }).catch((error) => {
    console.error(`${name}:`, error.message);
    process.exitCode = 1;
  });
}
await closeBrowser();
