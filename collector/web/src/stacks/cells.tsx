/** What the tables of methods share. */
import { formatPercent, formatValue, MISSING, signed } from "../format";

export const ROW = 26;
export const PANEL_HEIGHT = "var(--panel-height)";

interface FrameNameProps {
  name: string;
  plain?: boolean;
  /** Where it begins, as PATH:LINE. */
  place?: string;
}

/** The method stands out, and its module goes last, where it is the first to be cut off. */
export function FrameName({ name, plain, place }: FrameNameProps) {
  const [, module, rest = name] = /^([^(<!]+)!([^?].*)$/s.exec(name) ?? [];
  const [, method, parameters] = /^([^(]*)(.*)$/s.exec(rest) ?? [];
  return (
    <span class="frame-name" title={name} data-method={plain ? undefined : name}>
      {method}
      <span class="muted">{parameters}</span>
      {module && <small class="muted"> {module}</small>}
      {place && (
        <small class="muted" title={place}>
          {" "}
          {place.replace(/^.*[/\\]/s, "")}
        </small>
      )}
    </span>
  );
}

export function CostCell({ cost, total, unit }: { cost: number; total: number; unit: string }) {
  const width = `${Math.min(Math.abs(cost / total) || 0, 1) * 100}%`;
  return (
    <span class="cost">
      <span class="muted">{formatValue(cost, unit)}</span>
      <span class="cost-share">
        <i style={{ width }} />
        {formatPercent(cost / total)}
      </span>
    </span>
  );
}

export const percent = (value: number | null | undefined) => formatPercent((value ?? NaN) / 100, 2);

/** A change of share, in points. */
export function Points({ base, test }: { base?: number | null; test?: number | null }) {
  const points = Number(((test ?? NaN) - (base ?? NaN)).toFixed(2));
  if (Number.isNaN(points)) return <>{MISSING}</>;
  const fate = base === test ? "" : base === 0 ? "new " : test === 0 ? "vanished " : "";
  return (
    <span class={points > 0 ? "grew" : points < 0 ? "shrank" : "muted"}>
      {fate}
      {signed(points, (size) => size.toFixed(2))}
    </span>
  );
}
