// Makes the schedule whose results regression.test.js reads. Run by
// tests/system/test_console_history.py.
import { after, test } from "node:test";

import { closeBrowser, facts, withConsole } from "./console.js";

after(closeBrowser);

test("an admin makes a schedule that watches the previous version", () =>
  withConsole({ route: "/settings/schedules" }, async (page) => {
    await page.getByRole("button", { name: "New schedule" }).first().click();
    const dialog = page.getByRole("dialog");
    await dialog.getByText("More capture options").click();
    await dialog.getByText("Limits and labels").click();
    // 99 Hz would give too few samples in so short a time.
    await dialog.getByRole("combobox", { name: "Engine" }).selectOption("runtime");
    for (const [label, value] of Object.entries({
      Selector: `service=${facts.service}`,
      Name: "nightly",
      Every: "1m",
      Duration: "2s",
      Jitter: "0",
      "Watch for regressions against": "previous-version",
      "Least cost": "1ms",
    }))
      await dialog.getByLabel(label, { exact: true }).fill(value);
    await dialog.getByRole("button", { name: "Save" }).click();
    await page.getByRole("cell", { name: "nightly", exact: true }).waitFor();
  }));
