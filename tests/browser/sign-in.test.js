// Signing in and out, and what surrounds every page. Run by tests/system/test_console.py.
import assert from "node:assert/strict";
import { after, test } from "node:test";

import {
  adminToken,
  checkAccessibility,
  cli,
  closeBrowser,
  settled,
  url,
  withConsole,
} from "./console.js";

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

test("revoking the token ends the session at once, and says so", async () => {
  const { token } = await cli("token", "create", "brief", "--role=viewer");
  await withConsole({ token, refusals: [401] }, async (page) => {
    await page.getByText("No agent has joined yet").waitFor();
    await cli("token", "revoke", "brief");
    await page.keyboard.type("gs");
    await page.getByText("The token 'brief' was revoked").waitFor();
    await heading(page, "Sign in to fleetprof");
  });
});

test("keys are listed, move between pages and switch the theme, which is remembered", () =>
  withConsole({}, async (page) => {
    await heading(page, "Fleet");
    await page.keyboard.press("?");
    await page.getByRole("dialog").getByText("Filter by selector").waitFor();
    await checkAccessibility(page);
    await page.keyboard.press("Escape");
    await page.getByRole("dialog").waitFor({ state: "detached" });
    await page.keyboard.type("gst");
    await heading(page, "Settings");
    await page.reload();
    await page.locator("html[data-theme=dark]").waitFor();
    await page.goBack();
    await heading(page, "Fleet");
  }));

test("an outage keeps the last answer, marked stale, until Retry", () =>
  withConsole({ route: "/settings/presets", refusals: [502] }, async (page) => {
    await settled(page);
    await page.getByRole("tab", { name: "Audit log" }).click();
    await page.getByRole("cell", { name: "sign-in" }).first().waitFor();
    await page.route("**/api/**", (route) => route.fulfill({ status: 502, body: "Bad Gateway" }));
    await page.evaluate(() => (location.hash = "/settings/audit?v=1&cursor=1000"));
    await page.getByRole("alert").getByText("What is shown is stale").waitFor();
    await page.getByRole("cell", { name: "sign-in" }).first().waitFor();
    await page.unroute("**/api/**");
    await page.getByRole("button", { name: "Retry" }).click();
    await page.getByRole("alert").waitFor({ state: "detached" });
  }));

test("the browser enforces the content security policy", async () => {
  const inject = () => {
    const script = document.body.appendChild(document.createElement("script"));
    script.append("document.title = 'ran'");
  };
  const injecting = withConsole({}, async (page) => {
    await heading(page, "Fleet");
    await page.evaluate(inject);
    assert.notEqual(await page.title(), "ran");
  });
  await assert.rejects(injecting, /TrustedScript|Content Security Policy/);
});

test("the check of accessibility finds a serious fault", async () => {
  const spoiling = withConsole({}, async (page) => {
    await heading(page, "Fleet");
    await page.locator(".brand img").evaluate((image) => image.removeAttribute("alt"));
  });
  await assert.rejects(spoiling, /image-alt/);
});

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
