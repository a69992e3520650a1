// Starts the headless Chromium that tests/system/console.py has found.
import { chromium } from "playwright-core";

// Each window would load the address bar's popups, which cost more CPU than most pages under test.
const COSTLY = ["WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "SpareRendererForSitePerProcess"];

// Chromium obeys only the last list, so ours repeats what Playwright turns off.
const AS_PLAYWRIGHT = [
  "AcceptCHFrame",
  "AvoidUnnecessaryBeforeUnloadCheckSync",
  "DestroyProfileOnBrowserClose",
  "DialMediaRouteProvider",
  "GlobalMediaControls",
  "HttpsUpgrades",
  "LensOverlay",
  "MediaRouter",
  "PaintHolding",
  "RenderDocument",
  "ThirdPartyStoragePartitioning",
  "Translate",
];

export function launchChromium(...args) {
  const disabled = `--disable-features=${[...COSTLY, ...AS_PLAYWRIGHT].join()}`;
  return chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: ["--disable-gpu", disabled, ...args],
  });
}
