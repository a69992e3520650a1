/** Rows of a view over time: by offset and with its trigger for one capture, else by the clock. */
import { TimeChart } from "../../charts/TimeChart";
import { formatBytes } from "../../format";
import type { Capture } from "./model";

const MAX_SERIES = 8;

export interface Moment {
  time_ms: number;
  time?: string;
  host?: string;
  pid?: number;
  capture?: string;
}

interface Points {
  label: string;
  points: [Moment, number | null][];
}

export function seriesBy<Row extends Moment>(
  rows: Row[],
  labelOf: (row: Row) => string,
  valueOf: (row: Row) => number | null,
): Points[] {
  const groups = new Map<string, Points>();
  for (const row of rows) {
    const label = labelOf(row);
    if (!groups.has(label)) groups.set(label, { label, points: [] });
    groups.get(label)?.points.push([row, valueOf(row)]);
  }
  return [...groups.values()].sort((a, b) => a.label.localeCompare(b.label));
}

interface ChartProps {
  label: string;
  series: Points[];
  format: (value: number) => string;
  capture: Capture | undefined;
  dots?: boolean;
}

export function Chart({ label, series, format, capture, dots }: ChartProps) {
  const timeOf = (row: Moment) => (capture ? row.time_ms : Date.parse(row.time ?? ""));
  const drawn = series.slice(0, MAX_SERIES).map((each) => ({
    ...each,
    at: new Map(each.points.map(([row, value]) => [timeOf(row), value])),
  }));
  const times = [...new Set(drawn.flatMap(({ at }) => [...at.keys()]))].sort((a, b) => a - b);
  // An axis picks round numbers, and those of sizes are binary.
  const most = drawn
    .flatMap(({ points }) => points)
    .reduce((max, [, value]) => Math.max(max, value ?? 0), 1);
  const unit = format === formatBytes ? 1024 ** Math.floor(Math.log2(most) / 10) : 1;
  const inUnits = (value?: number | null) => (typeof value === "number" ? value / unit : null);
  const firedAt = capture?.trigger?.offset_ms;
  return (
    <>
      <TimeChart
        label={label}
        times={times}
        offsets={!!capture}
        span={
          capture?.duration_ms
            ? [0, Math.max(capture.duration_ms, firedAt ?? 0, times.at(-1) ?? 0)]
            : undefined
        }
        series={drawn.map((each) => ({
          label: each.label,
          shape: dots ? "points" : "line",
          values: times.map((time) => inUnits(each.at.get(time))),
        }))}
        format={(value) => format(value * unit)}
        markers={firedAt === undefined ? [] : [{ at: firedAt, label: "fired" }]}
      />
      {series.length > MAX_SERIES && (
        <p class="muted">
          Only {MAX_SERIES} of {series.length} are drawn; open a capture to see its own.
        </p>
      )}
    </>
  );
}
