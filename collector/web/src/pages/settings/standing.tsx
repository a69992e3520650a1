/** What schedules and triggers, which both stand over a selector, have in common. */
import type { ComponentChildren } from "preact";

import { apiPath, useQuery } from "../../api";
import type { Labels } from "../../selector";
import { Answer, Badge, type Column, Dialog, Field, SelectorInput, type Tone } from "../../ui";
import type { Options } from "./KindFields";

export const REFRESH_MS = 5000;

export interface Standing {
  name: string;
  kind: string;
  selector: string;
  settings: Options;
  labels: Labels;
  webhook: string | null;
  state: string;
  set_by: string;
  set_at: string;
}

export interface Target {
  host: string;
  pid: number;
  service: string | null;
  state: string;
  reason: string | null;
}

const TONES: Record<string, Tone> = {
  active: "good",
  done: "good",
  armed: "good",
  sampling: "good",
  running: "info",
  recording: "info",
  paused: "warning",
  partial: "warning",
  skipped: "warning",
  offline: "warning",
  failed: "danger",
};

export function StateBadge({ state, why }: { state: string; why?: string | null }) {
  return (
    <Badge tone={TONES[state]} dot title={why ?? undefined}>
      {state}
    </Badge>
  );
}

export const SCOPE_COLUMNS: Column<Standing>[] = [
  { id: "kind", title: "Kind", width: 96, value: ({ kind }) => kind },
  { id: "selector", title: "Selector", mono: true, value: ({ selector }) => selector },
];

export const TARGET_COLUMNS: Column<Target>[] = [
  { id: "host", title: "Host", width: 110, value: ({ host }) => host },
  { id: "pid", title: "PID", numeric: true, width: 76, value: ({ pid }) => pid },
  { id: "service", title: "Service", width: 110, value: ({ service }) => service },
  {
    id: "state",
    title: "State",
    width: 110,
    value: ({ state }) => state,
    cell: ({ state }) => <StateBadge state={state} />,
  },
  { id: "reason", title: "Why", value: ({ reason }) => reason },
];

export function SelectorField(props: { value: string; onValue: (selector: string) => void }) {
  return (
    <Field label="Selector" hint="Which processes; {} is all of them">
      <SelectorInput {...props} from="processes" required />
    </Field>
  );
}

interface WholeProps<T> {
  collection: string;
  name: string;
  onClose: () => void;
  children: (whole: T) => ComponentChildren;
}

/** A dialog on everything that the collector says of one of them, kept up to date. */
export function WholeDialog<T>({ collection, name, onClose, children }: WholeProps<T>) {
  const whole = useQuery<T>(apiPath`/${collection}/${name}`, {}, { refreshMs: REFRESH_MS });
  return (
    <Dialog title={name} onClose={onClose} wide>
      <Answer of={whole}>{children}</Answer>
    </Dialog>
  );
}

/** A list hides most of each webhook, so an editor must start from the whole one. */
export function WhenWhole<T>({ collection, name, onClose, children }: WholeProps<T>) {
  const whole = useQuery<T>(apiPath`/${collection}/${name}`);
  if (whole.data) return <>{children(whole.data)}</>;
  if (!whole.error) return <div aria-busy="true" />;
  return (
    <Dialog title={`Change ${name}`} onClose={onClose}>
      <Answer of={whole}>{children}</Answer>
    </Dialog>
  );
}
