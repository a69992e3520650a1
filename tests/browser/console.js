// Drives the web console in headless Chromium. tests/system/console.py runs the files that use this.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

import { launchChromium } from "./chromium.js";

const { FLEETPROF_CLI, FLEETPROF_URL, FLEETPROF_TOKEN, CONSOLE_FACTS } = process.env;

const TIMEOUT_MS = Number(process.env.CONSOLE_TIMEOUT_MS ?? 120_000);
const MS_PER_TICK = 10;
const AXE = readFileSync(new URL("node_modules/axe-core/axe.min.js", import.meta.url), "utf8");

export const url = FLEETPROF_URL;
export const adminToken = FLEETPROF_TOKEN;

/** The keyword arguments of run_in_browser. */
export const facts = JSON.parse(CONSOLE_FACTS);

/** Runs the command line as the admin, and gives its JSON. */
export async function cli(...words) {
  const { stdout } = await promisify(execFile)(FLEETPROF_CLI, [...words, "--json"]);
  return JSON.parse(stdout);
}

/** Polls until `condition` gives something true, and gives that. */
export async function until(condition, what) {
  for (const deadline = Date.now() + TIMEOUT_MS; Date.now() < deadline; await sleep(50)) {
    const result = await condition();
    if (result) return result;
  }
  assert.fail(`timed out waiting for ${what}`);
}

let browser;

/** Each test file passes this to node:test's `after`. */
export async function closeBrowser() {
  await (await browser)?.close();
}

/** Goes to a route such as "/explore?v=1&selector=a", loading the console anew. */
export async function visit(page, route) {
  await page.goto("about:blank");
  await page.goto(`${url}/#${route}`);
}

export const button = (page, name) => page.getByRole("button", { name, exact: true });

/** Of a process, in milliseconds. */
export function cpuTimeOf(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1).split(" ");
  return (Number(fields[11]) + Number(fields[12])) * MS_PER_TICK;
}

/** Waits until something is drawn and nothing on the page is loading. */
export async function settled(page) {
  await page.locator("main").waitFor();
  do {
    await page.locator("[aria-busy=true]").first().waitFor({ state: "detached" });
    await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
  } while (await page.locator("[aria-busy=true]").count());
}

/** Runs in the page. A rule has a fixed impact, so the lesser ones need not run. */
async function findSeriousViolations() {
  const lesser = window.axe._audit.rules.filter(
    ({ impact }) => impact === "minor" || impact === "moderate",
  );
  const rules = Object.fromEntries(lesser.map(({ id }) => [id, { enabled: false }]));
  const { violations } = await window.axe.run({ rules, resultTypes: ["violations"] });
  return violations.flatMap(({ id, nodes }) =>
    nodes.map((node) => `${id}: ${node.html}: ${node.failureSummary}`),
  );
}

/** Fails on what axe rates serious or critical in the page as it is now. */
export async function checkAccessibility(page) {
  await settled(page);
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(AXE);
  assert.deepEqual(await page.evaluate(findSeriousViolations), []);
}

function watchForSurprises(page, refusals) {
  const surprises = [];
  page.on("pageerror", (error) => surprises.push(error.stack));
  page.on("dialog", (dialog) => surprises.push(dialog.message()) && dialog.dismiss());
  page.on("request", (request) => {
    if (
      !request
        .url()
        .replace(/^blob:/, "")
        .startsWith(url)
    )
      surprises.push(request.url());
  });
  page.on("console", (message) => {
    const status = /^Failed to load resource: .* status of (\d+)/.exec(message.text())?.[1];
    if (message.type() === "error" && !refusals.includes(Number(status)))
      surprises.push(`${message.text()} at ${message.location().url}`);
  });
  return surprises;
}

/**
 * Opens `route` in a new browser profile, signed in with `token` unless that is null, and runs
 * `steps`. Fails on any console error, dialog or request to elsewhere, and on serious findings of
 * axe at the end. `refusals` lists the HTTP statuses that the steps provoke on purpose.
 */
export async function withConsole(options, steps) {
  const { route = "/", token = adminToken, theme = "light", refusals = [] } = options;
  browser ??= launchChromium("--no-proxy-server");
  const context = await (
    await browser
  ).newContext({
    viewport: { width: 1366, height: 768 },
    colorScheme: theme,
    reducedMotion: "reduce",
    ...options.context,
  });
  context.setDefaultTimeout(TIMEOUT_MS);
  const page = await context.newPage();
  const surprises = watchForSurprises(page, refusals);
  try {
    if (token) {
      const headers = { "X-Fleetprof-Console": "1" };
      const answer = await page.request.post(`${url}/api/v1/session`, { headers, data: { token } });
      assert.equal(answer.status(), 201, await answer.text());
    }
    await page.goto(`${url}/#${route}`);
    await steps(page);
    await checkAccessibility(page);
    assert.deepEqual(surprises, []);
  } catch (error) {
    const shown = await page.locator("body").innerText().catch(String);
    console.error(`At ${page.url()}:\n${shown.slice(0, 3000)}\n${surprises.join("\n")}`);
    throw error;
  } finally {
    await context.close();
  }
}
