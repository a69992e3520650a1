/** A bar for each step of history that has captures. */
import { type Loaded, type Query, useQuery } from "../api";
import { type Span, TimeChart, type TimeChartProps } from "../charts/TimeChart";
import { formatCount, formatValue, sentence } from "../format";
import { Answer, Icon } from "../ui";
import { sourceOf, stepFor } from "./range";

const HEIGHT = 104;

export interface Trend {
  unit: string;
  metric: string;
  measure: string;
  focus?: string;
  warnings: string[];
  points: { time: string; value: number }[];
}

/** A null selector asks nothing. */
export function useTrend(selector: string | null, span: Span, query: Query): Loaded<Trend> {
  const asked = {
    ...query,
    source: sourceOf(selector ?? "", span),
    step: `${stepFor(span) / 1000}s`,
  };
  return useQuery(selector === null ? null : "/views/trend", asked);
}

export function describeTrend({ metric, measure }: Trend): string {
  if (measure === "share") return `Share of ${metric}`;
  const per =
    measure === "rate"
      ? "per second of one process"
      : measure === "max"
        ? "at its largest"
        : "per capture";
  return sentence(`${metric} ${per}`).slice(0, -1);
}

function formatterOf({ unit, measure }: Trend) {
  if (measure === "share" || unit === "%") return (value: number) => `${formatCount(value)}%`;
  const per = measure === "rate" ? "/s" : "";
  return (value: number) => (value === 0 ? "0" : formatValue(value, unit) + per);
}

/** The chart's own warnings; it may cover more captures than the panels below it. */
export function TrendWarnings({ trend }: { trend: Trend | undefined }) {
  const text = trend?.warnings.map(sentence).join("\n");
  return text ? (
    <span class="trend-warning" role="img" aria-label={text} title={text}>
      <Icon name="warning" size={14} />
    </span>
  ) : null;
}

interface TrendChartProps extends Pick<TimeChartProps, "label" | "reach" | "brushes" | "onBrush"> {
  trend: Loaded<Trend>;
  span: Span;
  colour?: string;
}

export function TrendChart({ trend, span, colour, ...chart }: TrendChartProps) {
  return (
    <div class="trend">
      <Answer of={trend}>
        {(report) => (
          <TimeChart
            {...chart}
            times={report.points.map(({ time }) => Date.parse(time))}
            series={[
              {
                label: describeTrend(report),
                shape: "bars",
                colour,
                values: report.points.map(({ value }) => value),
              },
            ]}
            format={formatterOf(report)}
            span={span}
            step={stepFor(span)}
            height={HEIGHT}
          />
        )}
      </Answer>
    </div>
  );
}
