// The pages Fleet and Settings. Run by tests/system/test_console.py, whose facts these are.
import assert from "node:assert/strict";
import { after, test } from "node:test";

import {
  button,
  checkAccessibility,
  cli,
  closeBrowser,
  facts,
  settled,
  visit,
  withConsole,
} from "./console.js";

const { service, markup } = facts;

after(closeBrowser);

const row = (page, text) =>
  page.getByRole("row").filter({ has: page.getByText(text, { exact: true }) });
const dialog = (page) => page.getByRole("dialog").last();

async function fill(page, values) {
  await dialog(page).waitFor();
  await settled(page);
  for (const [label, value] of Object.entries(values)) {
    const field = dialog(page).getByRole("textbox", { name: label, exact: true });
    const other = dialog(page).getByRole("combobox", { name: label });
    await field.or(other).fill(value);
  }
  await page.keyboard.press("Tab"); // which closes any completions
}

/** Presses a dialog's button, and waits until every dialog has closed. */
async function finish(page, name) {
  await dialog(page).getByRole("button", { name, exact: true }).click();
  await page.getByRole("dialog").first().waitFor({ state: "detached" });
}

const named = async (noun, name) =>
  (await cli(noun, "list"))[`${noun}s`].find((each) => each.name === name);

test("Fleet shows use and activity, completes selectors, and keeps its view in the URL", async () => {
  const { job } = await cli("capture", "cpu", `service=${service}`, "--duration=10m", "--detach");
  await withConsole({ theme: "dark" }, async (page) => {
    await settled(page);
    await page.keyboard.type("/servi");
    await page.getByRole("option", { name: "service", exact: true }).click();
    await page.keyboard.type(service);
    await page.getByRole("option", { name: service, exact: true }).waitFor();
    await page.keyboard.press("ArrowDown");
    await page.keyboard.press("Enter");
    await page.getByRole("tab", { name: "Services 1", exact: true }).waitFor();
    await row(page, service).getByText("Recording").waitFor();
    assert.match(await row(page, service).innerText(), /\d%[^]*\d MiB/);
    await checkAccessibility(page);

    await page.getByRole("link", { name: service }).click();
    await row(page, service).getByText("web-1").click();
    await page.reload();
    await dialog(page).getByText(`The cpu job ${job}`).waitFor();
  });
  await cli("job", "abort", job);
});

test("Fleet names offline hosts, bad selectors and empty ones", () =>
  withConsole({ route: "/fleet?v=1&tab=hosts", refusals: [400] }, async (page) => {
    await row(page, "gone-1").getByText("Offline").waitFor();
    await row(page, "web-1")
      .getByText(/of \d+ cores?/)
      .waitFor();
    await checkAccessibility(page);
    await row(page, "gone-1").getByText("gone-1").click();
    await button(page, "Revoke…").click();
    await button(page, "Revoke").click();
    await dialog(page).getByText("Revoked").waitFor();
    await visit(page, "/fleet?v=1&selector=service%3D%3D%3D%22");
    await page.getByRole("alert").getByText("selector").waitFor();
    await page.getByRole("combobox").fill("service=none");
    await page.keyboard.press("Enter");
    await page.getByText("Nothing matches the selector").waitFor();
  }));

test("HTML in labels, names and descriptions stays text", async () => {
  await cli("preset", "set", "marked", "cpu", "--description", markup);
  await withConsole({ route: `/fleet?v=1&selector=service%3D~${service}.%2B` }, async (page) => {
    const isText = async (place) => {
      await place.getByText(markup).first().waitFor();
      assert.equal(await page.locator("img[onerror]").count(), 0);
    };
    await isText(page);
    await page.getByRole("link", { name: service + markup }).click();
    await page.getByRole("cell", { name: "web-1" }).click();
    await isText(dialog(page).getByRole("heading"));
    for (const route of ["/fleet?tab=hosts", "/settings/presets", "/settings/audit"]) {
      await visit(page, route);
      await isText(page);
    }
    await visit(page, `/settings/schedules?show=${encodeURIComponent(markup)}`);
    await isText(page);
  });
});

test("a retention change shows what it deletes, and deletes only that, once confirmed", () =>
  withConsole({ route: "/settings/retention" }, async (page) => {
    const kept = async () => (await cli("captures", "team=old")).captures.map(({ id }) => id);
    await button(page, "New rule").click();
    await fill(page, {
      Name: "brief",
      Selector: "team=old",
      "Keep files for": "1d",
      "Keep history for": "2d",
    });
    await button(page, "Preview…").click();
    await dialog(page).getByText("This deletes 1 capture, 1 file").waitFor();
    await dialog(page).getByRole("cell", { name: markup }).waitFor();
    await checkAccessibility(page);
    assert.deepEqual(await kept(), [facts.new, facts.old]);
    await finish(page, "Save and delete");
    await row(page, "brief").getByText("2d").waitFor();
    assert.deepEqual(await kept(), [facts.new]);

    await button(page, "Change heaps").click();
    await fill(page, { "Most bytes of files": "1.5 GB" });
    await button(page, "Preview…").click();
    await dialog(page).getByText("This deletes nothing").waitFor();
    await finish(page, "Save");
    const heaps = (await cli("retention", "list")).rules.find(({ name }) => name === "heaps");
    assert.deepEqual(heaps.own, {
      artefacts: "30d",
      profiles: null,
      max_bytes: 1.5e9,
      keep_last: null,
    });

    await button(page, "Delete brief").click();
    await finish(page, "Delete the rule");
    await row(page, "brief").waitFor({ state: "detached" });
  }));

test("a schedule is made, changed with all else kept, paused and deleted", () =>
  withConsole({ route: "/settings/schedules", refusals: [400] }, async (page) => {
    await button(page, "New schedule").click();
    await fill(page, { Name: "hourly", Selector: "service=none", Every: "often", Duration: "5s" });
    await button(page, "Save").click();
    await dialog(page).getByRole("alert").getByText("often").waitFor();
    await checkAccessibility(page);
    await fill(page, { Every: "1h" });
    await finish(page, "Save");
    await page.getByText("At present,").waitFor();
    assert.equal((await named("schedule", "hourly")).settings.duration, "5s");

    const options = ["--every=1h", "--label=a=b=c", "--parallel=2", "--watch=previous-version"];
    options.push("--threshold=9%", "--webhook=http://127.0.0.1:1/secret", "--interval=2s");
    await cli("schedule", "set", "hourly", "cpu", "service=none", ...options);
    const definition = async () => ({
      ...(await cli("schedule", "show", "hourly")),
      ...{
        set_at: 0,
        next_run_at: 0,
        last_run_at: 0,
        last_run_state: 0,
        runs: 0,
        failures: 0,
        verdicts: 0,
      },
    });
    const before = await definition();
    await button(page, "Change hourly").click();
    await fill(page, { Every: "2h" });
    await finish(page, "Save");
    assert.deepEqual(await definition(), { ...before, every: "2h" });

    await button(page, "Pause hourly").click();
    await row(page, "hourly").getByText("paused").waitFor();
    await button(page, "Delete hourly").click();
    await finish(page, "Delete");
    await page.getByText("There are no schedules yet").waitFor();
  }));

test("a trigger is made, shows on Fleet, is changed with all else kept, and is deleted", () =>
  withConsole({ route: "/settings/triggers?v=1&new=true" }, async (page) => {
    await fill(page, {
      Name: "big",
      Selector: `service=${service}`,
      Conditions: "rss>900G\nrss>1T",
    });
    await fill(page, { Before: "5s", "Expires in": "2d" });
    await checkAccessibility(page);
    await finish(page, "Save");
    const before = await named("trigger", "big");
    assert.deepEqual([before.when, before.settings.before], [["rss>900G", "rss>1T"], "5s"]);

    await visit(page, `/fleet?v=1&selector=service%3D${service}`);
    await row(page, service).getByText("Armed").waitFor();
    await visit(page, "/settings/triggers?v=1&edit=big");
    await fill(page, { Before: "9s" });
    await finish(page, "Save");
    const changed = await named("trigger", "big");
    assert.deepEqual(
      [changed.when, changed.settings],
      [before.when, { ...before.settings, before: "9s" }],
    );
    assert.ok(changed.expires_at >= before.expires_at);
    await button(page, "Delete big").click();
    await finish(page, "Delete");
    await page.getByText("There are no triggers yet").waitFor();
  }));

test("a schedule or trigger that pauses is saved only with consent", async () => {
  const own = { schedule: { Every: "1h" }, trigger: { Conditions: "rss>1T" } };
  for (const [noun, values] of Object.entries(own))
    await withConsole({ route: `/settings/${noun}s?v=1&new=true` }, async (page) => {
      await fill(page, { Name: "pausing", Selector: "service=none", ...values });
      await dialog(page).getByRole("combobox", { name: "Kind" }).selectOption("heap");
      await button(page, "Save").click();
      await dialog(page).locator("[type=checkbox]:invalid:focus").waitFor();
      assert.equal(await named(noun, "pausing"), undefined);
      await checkAccessibility(page);
      await dialog(page).getByLabel("Pause matching processes").check();
      await finish(page, "Save");
      assert.equal((await named(noun, "pausing")).kind, "heap");
      await cli(noun, "rm", "pausing");
    });
});

test("presets, baselines and tokens are made and removed, and the audit log says so", () =>
  withConsole({ route: "/settings/presets?v=1&new=true", theme: "dark" }, async (page) => {
    await fill(page, { Name: "marked", Duration: "3s" });
    await button(page, "Save").click();
    await dialog(page).getByText("There is a preset named 'marked' already").waitFor();
    await fill(page, { Name: "quick" });
    await finish(page, "Save");
    assert.deepEqual((await named("preset", "quick")).options, { duration: "3s" });
    await button(page, "Delete quick").click();
    await finish(page, "Delete");

    await page.getByRole("tab", { name: "Baselines" }).click();
    await button(page, "New baseline").click();
    await fill(page, { Name: "good", Source: "service=shop", From: "2020-01-01" });
    await finish(page, "Save");
    assert.equal((await named("baseline", "good")).captures, 1);
    await button(page, "Delete good").click();
    await finish(page, "Delete");

    await page.getByRole("tab", { name: "Tokens" }).click();
    await button(page, "New token").click();
    await fill(page, { Name: "oncall", "May also capture": "service=shop" });
    await button(page, "Create").click();
    await dialog(page)
      .getByText(/^fp_\w+\.\w+$/)
      .waitFor();
    await finish(page, "Done");
    assert.equal((await named("token", "oncall")).allow_capture, "service=shop");
    await button(page, "Revoke oncall").click();
    await finish(page, "Revoke");

    await page.getByRole("tab", { name: "Audit log" }).click();
    for (const action of ["preset.rm", "baseline.rm", "token.revoke"])
      await row(page, action).waitFor();
  }));

test("a viewer is offered no changes, and is refused those that it asks for", async () => {
  const { token } = await cli("token", "create", "looker", "--role=viewer");
  await withConsole(
    { token, route: "/settings/retention?v=1&edit=default", refusals: [403] },
    async (page) => {
      await row(page, "default").waitFor();
      assert.equal(await page.getByRole("button", { name: /^(New|Change|Delete) / }).count(), 0);
      assert.equal(await page.getByRole("dialog").count(), 0);
      assert.equal(await page.getByRole("tab", { name: "Tokens" }).count(), 0);
      const request = { method: "DELETE", headers: { "X-Fleetprof-Console": "1" } };
      const remove = async (init) => (await fetch("api/v1/retention/rules/heaps", init)).status;
      assert.equal(await page.evaluate(remove, request), 403);

      await visit(page, `/fleet?v=1&selector=service%3D${service}`);
      await row(page, service).getByRole("link", { name: "Explore" }).waitFor();
      assert.equal(await row(page, service).getByRole("link", { name: "Capture" }).count(), 0);
      await visit(page, "/settings/tokens");
      await page.getByText("'looker' has the role viewer, and this needs admin").waitFor();
    },
  );
});
