// What a watching schedule captured from real processes, and what it found. Run by
// tests/system/test_console_history.py.
import assert from "node:assert/strict";
import { after, test } from "node:test";

import { checkAccessibility, closeBrowser, facts, withConsole } from "./console.js";
import { flameOf, openTab, paramsOf, rowsOf } from "./stacks.js";

after(closeBrowser);

const SHOWN = "TestApp.Orders.Price(int)";

test("a schedule's history and its finding lead to the slower method", () =>
  withConsole({ route: "/explore" }, async (page) => {
    await flameOf(page).waitFor();
    assert.equal(paramsOf(page).get("selector"), `service=${facts.service}`);
    await page.getByLabel("Split by").selectOption("version");
    await page.getByLabel("Search").fill("Orders.Price");
    await openTab(page, "Top methods");
    await page.getByRole("columnheader", { name: "1.10" }).waitFor();
    const [[, , earlier, later]] = await rowsOf(page, "Methods");
    assert.ok(parseFloat(later) > parseFloat(earlier), `${earlier} and ${later}`);
    await page.getByRole("cell", { name: SHOWN }).click();
    await page.getByRole("img", { name: `Trend of ${facts.slower}` }).waitFor();
    await checkAccessibility(page);

    await page.getByRole("link", { name: "Compare…" }).click();
    await openTab(page, "Findings");
    await page
      .getByRole("cell", { name: `${facts.service} 1.10 against 1.9` })
      .first()
      .waitFor();
    await checkAccessibility(page);
    await page.getByRole("link", { name: SHOWN }).first().click();
    const evidence = page.getByRole("region", { name: "Evidence" });
    await evidence.getByRole("heading", { name: `regressed ${SHOWN}` }).waitFor();
    await evidence.getByText("5% and 1 ms").waitFor();
    await evidence.getByRole("button", { name: "Find in the flame graph" }).click();
    await page.getByText(/^Matched .* in test: \+\d/).waitFor();
  }));
