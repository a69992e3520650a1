/** Small things that show one value. */
import type { ComponentChildren } from "preact";

import { formatAgo, formatTime, MISSING } from "../format";
import type { Labels } from "../selector";

export type Tone = "neutral" | "info" | "good" | "warning" | "danger";

interface BadgeProps {
  tone?: Tone;
  dot?: boolean;
  title?: string;
  children: ComponentChildren;
}

export function Badge({ tone = "neutral", dot, title, children }: BadgeProps) {
  return (
    <span class={`badge tone-${tone}${dot ? " dot" : ""}`} title={title}>
      {children}
    </span>
  );
}

export function LabelChips({ labels, omit = [] }: { labels: Labels; omit?: string[] }) {
  return (
    <span class="chips">
      {Object.entries(labels)
        .filter(([name]) => !omit.includes(name))
        .map(([name, value]) => (
          <span class="chip" key={name} title={`${name}=${value}`}>
            <span class="muted">{name}</span> {value}
          </span>
        ))}
    </span>
  );
}

/** A bar filled to `share`, from 0 to 1, beside the figure that it pictures. */
export function Meter({
  share,
  tone = "info",
  children,
}: {
  share: number;
  tone?: Tone;
  children?: ComponentChildren;
}) {
  return (
    <span class={`meter tone-${tone}`}>
      {children !== undefined && <span>{children}</span>}
      <span class="meter-track">
        <span style={{ width: `${Math.min(Math.max(share || 0, 0), 1) * 100}%` }} />
      </span>
    </span>
  );
}

/** "5 min ago", with the exact time on hover. */
export function Ago({ time }: { time: string | null | undefined }) {
  if (!time) return <span class="muted">{MISSING}</span>;
  return (
    <time dateTime={time} title={formatTime(time)}>
      {formatAgo(time)}
    </time>
  );
}

export interface StatProps {
  label: string;
  value: ComponentChildren;
  note?: ComponentChildren;
  tone?: Tone;
}

/** A row of headline figures. */
export function Stats({ items }: { items: StatProps[] }) {
  return (
    <dl class="stats">
      {items.map(({ label, value, note, tone }) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>
            <strong>{value}</strong>
            <span class={`tone-${tone ?? "neutral"}`}>{note}</span>
          </dd>
        </div>
      ))}
    </dl>
  );
}
