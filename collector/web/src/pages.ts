/** The pages. One with a `title` is in the navigation, in this order, and `g KEY` goes to it. */
import type { ComponentType } from "preact";

import { Importer } from "./import/Importer";
import { CapturePage } from "./pages/capture/CapturePage";
import { JobPage } from "./pages/capture/JobPage";
import { ComparePage } from "./pages/compare/ComparePage";
import { ExplorePage } from "./pages/explore/ExplorePage";
import { FleetPage } from "./pages/fleet/FleetPage";
import { OnePage } from "./pages/one/OnePage";
import { SettingsPage } from "./pages/settings/SettingsPage";
import type { IconName } from "./ui";

export interface PageEntry {
  /** The first segment of the route. A page reads the rest from useRoute. */
  name: string;
  component: ComponentType;
  title?: string;
  icon?: IconName;
  key?: string;
  /** For a page without a title: the one to highlight in the navigation. */
  under?: string;
}

export const pages: PageEntry[] = [
  { name: "fleet", component: FleetPage, title: "Fleet", icon: "fleet", key: "f" },
  { name: "capture", component: CapturePage, title: "Capture", icon: "record", key: "r" },
  { name: "explore", component: ExplorePage, title: "Explore", icon: "flame", key: "e" },
  { name: "compare", component: ComparePage, title: "Compare", icon: "compare", key: "d" },
  { name: "captures", component: OnePage, title: "Captures", icon: "list", key: "l" },
  { name: "jobs", component: JobPage, under: "captures" },
  { name: "settings", component: SettingsPage, title: "Settings", icon: "settings", key: "s" },
];

/** Drawn on every page once signed in, such as a target for dropped files. */
export const overlays: ComponentType[] = [Importer];
