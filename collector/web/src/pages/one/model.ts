/** A stored capture, as the API gives it. */
import type { Labels } from "../../selector";
import type { Settings } from "../capture/model";

export interface Trigger {
  condition: string;
  at?: string;
  offset_ms?: number;
  value?: number;
  unit?: string;
  message?: string;
  path?: string;
}

export interface Capture {
  id: string;
  kind: string;
  labels: Labels;
  state: "ingesting" | "done" | "incomplete" | "failed";
  error: string | null;
  started_at: string;
  duration_ms: number | null;
  job: string | null;
  file_name: string | null;
  format: string | null;
  bytes: number;
  sha256: string;
  settings: Settings | null;
  note: string | null;
  pinned: boolean;
  sensitive: boolean;
  trigger?: Trigger | null;
  quality: { samples: number; events: number; lost_events: number; pause_ms?: number };
  has_artefact: boolean;
  /** Null when kept for ever. Each `why` names the rule. */
  expires_at: string | null;
  why: string | null;
  artefact_expires_at: string | null;
  artefact_why: string | null;
}

export const isContinuous = (capture: Capture) => capture.artefact_why === "continuous";

export const nameOf = (capture: Capture) =>
  capture.labels.service ?? capture.file_name ?? capture.id;

export interface PanelProps {
  source: string;
  /** Left out for a job's report. */
  capture?: Capture;
}
