/** Small pieces that jobs and captures share. */
import "./capture.css";

import { Badge, LabelChips, Notice, type Tone } from "../../ui";
import { listOf, type Settings } from "./model";

function toneOf(state: string): Tone {
  if (state === "done") return "good";
  if (["failed", "lost", "expired"].includes(state)) return "danger";
  if (state === "incomplete") return "warning";
  const calm = ["aborted", "cancelled", "stopped", "queued", "unfired"];
  return calm.includes(state) ? "neutral" : "info";
}

export function StateBadge({ state }: { state: string }) {
  return (
    <Badge dot tone={toneOf(state)}>
      {state}
    </Badge>
  );
}

export function SettingChips({ settings }: { settings: Settings }) {
  const texts = Object.entries(settings).map(([name, value]) => [name, listOf(value).join(", ")]);
  return <LabelChips labels={Object.fromEntries(texts)} />;
}

export function DumpWarning() {
  return (
    <Notice tone="warning">
      <strong>A dump holds the process's memory:</strong> passwords, keys and customers' data. Only
      admins can download it, and each download is in the audit log.
    </Notice>
  );
}
