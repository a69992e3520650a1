// Signing in and out, and what surrounds every page. Run by tests/system/test_console.py.
import assert from "node:assert/strict";
import { after, test } from "node:test";

import { adminToken, checkAccessibility, cli, closeBrowser, url, withConsole } from "./console.js";

after(closeBrowser);

const heading = (page, name) => page.getByRole("heading", { name, exact: true }).waitFor();

test("a token signs in to the view that was linked, stays out of scripts' reach, and signs out", () =>
  withConsole({ route: "/settings", token: null, refusals: [401] }, async (page) => {
    await page.getByLabel("Token").fill("fp_wrong");
    await page.keyboard.press("Enter");
    await page.getByText("The collector does not know this token").waitFor();
    await checkAccessibility(page);
    await page.getByLabel("Token").fill(` ${adminToken} `);
    await page.keyboard.press("Enter");
    await heading(page, "Settings");
    const kept = () => [document.cookie, localStorage.length, sessionStorage.length];
    assert.deepEqual(await page.evaluate(kept), ["", 0, 0]);
    await page.reload();
    await page.getByRole("button", { name: "Sign out" }).click();
    await heading(page, "Sign in to fleetprof");
    assert.deepEqual(await page.context().cookies(), []);
  }));

test("a one-time link works once, and leaves the address bar", async () => {
  const route = (await cli("console")).url.replace(`${url}/#`, "");
  await withConsole({ route, token: null }, async (page) => {
    await heading(page, "Fleet");
    assert.equal(page.url(), `${url}/#/`);
  });
  await withConsole({ route, token: null, theme: "dark", refusals: [401] }, (page) =>
    page.getByText("This sign-in link has been used, or has expired").waitFor(),
  );
});
