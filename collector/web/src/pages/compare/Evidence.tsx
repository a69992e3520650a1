/** Why a method has its verdict. */
import type { ComponentChildren } from "preact";

import { formatCount, formatValue, MISSING, signed } from "../../format";
import { FrameName, percent } from "../../stacks/cells";

/** A relative change; the collector has none for a method that is new. */
export function formatChange(change: number | null | undefined): string {
  if (change === null || change === undefined) return MISSING;
  return signed(
    Number(change.toFixed(Math.abs(change) < 10 ? 1 : 0)),
    (size) => `${formatCount(size)}%`,
  );
}

/** Heaps are judged by amounts, so their rows have no shares. */
export function shareOrAmount(share: number | undefined, amount: number | undefined, unit: string) {
  return share === undefined ? formatValue(amount, unit) : percent(share);
}

export function formatP(p: number | null | undefined): string {
  if (p === null || p === undefined) return MISSING;
  return p < 0.0001 ? "< 0.0001" : String(Number(p.toPrecision(2)));
}

interface EvidenceProps {
  name: string;
  badge: ComponentChildren;
  says: ComponentChildren;
  facts: [label: string, value: ComponentChildren][];
  /** From the root inwards. */
  stack?: string[];
  children: ComponentChildren;
}

export function Evidence({ name, badge, says, facts, stack, children }: EvidenceProps) {
  return (
    <section class="evidence stack" aria-label="Evidence" tabIndex={0}>
      <h2>
        {badge} <FrameName name={name} plain />
      </h2>
      <p>{says}</p>
      <dl>
        {facts.map(([label, value]) => (
          <div key={label}>
            <dt class="muted">{label}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
      <div class="row">{children}</div>
      {stack && (
        <div>
          <h3>Where the change is largest</h3>
          <ol>
            {stack.toReversed().map((frame, depth) => (
              <li key={depth} class="clip">
                <FrameName name={frame} plain />
              </li>
            ))}
          </ol>
        </div>
      )}
    </section>
  );
}
