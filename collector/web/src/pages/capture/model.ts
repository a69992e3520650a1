/** Kinds, presets, plans and jobs, as the API gives them. */
import type { Labels } from "../../selector";

export type Settings = Record<string, string | string[] | undefined>;

export interface KindOption {
  name: string;
  /** What its value looks like; null for a flag. */
  value: string | null;
  help: string;
  repeats: boolean;
  choices?: string[];
}

export interface Kind {
  name: string;
  summary: string;
  pauses: boolean;
  options: KindOption[];
}

export interface Preset {
  name: string;
  kind: string;
  options: Settings;
  description: string | null;
  built_in?: boolean;
}

export interface Target {
  id: string | null;
  host: string;
  pid: number;
  state: string;
  error: string | null;
  labels: Labels;
  elapsed_ms?: number | null;
  bytes?: number | null;
  pause_ms?: number | null;
  estimate?: { pause_ms?: number; bytes?: number; stored_bytes?: number };
}

export interface Plan {
  kind: string;
  settings: Settings;
  pauses: boolean;
  cost: string[];
  captures: Target[];
  warnings: string[];
}

export interface JobSummary {
  job: string;
  kind: string;
  selector: string;
  settings: Settings;
  state: string;
  created_by: string;
  created_at: string;
  targets: number;
  done: number;
  failed: number;
}

export interface Job extends JobSummary {
  captures: Target[];
  /** Of a manual job: how many targets have yet to obey the last command. */
  targets_behind?: number;
}

export const listOf = (value: string | string[] | undefined) => [value ?? []].flat();

export const conditionsOf = (settings: Settings) => [
  ...listOf(settings["start-on"]),
  ...listOf(settings["stop-on"]),
];
