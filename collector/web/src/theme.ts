/** Light or dark: as the system says, until the user chooses. Colours are in styles/tokens.css. */
import { createStore } from "./store";

export type Theme = "light" | "dark";

const STORAGE_KEY = "fleetprof-theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const current = createStore<Theme>("light");

function apply() {
  const chosen = localStorage.getItem(STORAGE_KEY);
  const theme = (chosen ? chosen === "dark" : systemIsDark.matches) ? "dark" : "light";
  document.documentElement.dataset.theme = theme;
  current.set(theme);
}
systemIsDark.addEventListener("change", apply);
apply();

/** A canvas redraws when this changes. */
export const useTheme = current.use;

export function toggleTheme() {
  localStorage.setItem(STORAGE_KEY, current.get() === "dark" ? "light" : "dark");
  apply();
}

/** A token's value in the present theme, for a canvas: themeValue("--text"). */
export function themeValue(token: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(token).trim();
}
