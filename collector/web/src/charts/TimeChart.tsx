/** Values over time, with a brush. A null value is a gap, never zero. */
import "uplot/dist/uPlot.min.css";
import "./charts.css";

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import uPlot from "uplot";

import { formatMs, formatTime } from "../format";
import { themeValue, useTheme } from "../theme";

/** Milliseconds. */
export type Span = [from: number, to: number];

export interface Series {
  label: string;
  values: (number | null)[];
  /** A line by default. Bars are one `step` wide, and start at their time. */
  shape?: "line" | "bars" | "points";
  /** A token, such as "--series-2"; by default the next of those. */
  colour?: string;
}

export interface Brush {
  span: Span;
  label?: string;
  colour?: string;
}

export interface TimeChartProps {
  label: string;
  /** Ascending milliseconds: since 1970, or with `offsets` since the start of a capture. */
  times: number[];
  offsets?: boolean;
  series: Series[];
  format: (value: number) => string;
  /** What the axis covers; by default the data. */
  span?: Span;
  /** The length of a bar. A brush snaps to it. */
  step?: number;
  /** The least that the value axis reaches, so that charts side by side can share a scale. */
  reach?: number;
  height?: number;
  brushes?: Brush[];
  /** Called when a drag is released, and with null for a click. */
  onBrush?: (span: Span | null) => void;
  markers?: { at: number; label: string }[];
}

const AXIS_FONT = '11px "Inter Variable", system-ui, sans-serif';
const LEAST_DRAG = 4;
const DAY = 86_400_000;

const tokenOf = (series: Series, index: number) => series.colour ?? `--series-${(index % 8) + 1}`;

function clockTicks(_: uPlot, ticks: number[], _axis: number, _space: number, apart: number) {
  return ticks.map((tick) => {
    const [, time] = formatTime(tick).split(" ");
    if (apart >= DAY || time === "00:00:00")
      return new Date(tick).toLocaleDateString("en", { month: "short", day: "numeric" });
    return apart < 60_000 ? time : time.slice(0, 5);
  });
}

function barsOf(step: number): uPlot.Series.PathBuilder {
  return (plot, index) => {
    const fill = new Path2D();
    const floor = plot.valToPos(0, "y", true);
    plot.data[0].forEach((time, at) => {
      const value = plot.data[index][at];
      if (value === null || value === undefined) return;
      const left = Math.round(plot.valToPos(time, "x", true));
      const width = Math.round(plot.valToPos(time + step, "x", true)) - left;
      // A measured zero keeps a sliver, which tells it from a gap.
      const height = Math.max(floor - plot.valToPos(value, "y", true), devicePixelRatio);
      fill.rect(left, floor - height, Math.max(width > 3 ? width - 1 : width, 2), height);
    });
    return { fill, stroke: null };
  };
}

function seriesOptions(series: Series, index: number, step = 0): uPlot.Series {
  const colour = themeValue(tokenOf(series, index));
  const points = { fill: colour, size: 5, width: 0 };
  if (series.shape === "bars")
    return { fill: colour, paths: barsOf(step), points: { show: false } };
  if (series.shape === "points")
    return { stroke: colour, paths: () => null, points: { ...points, show: true } };
  const isGap = (at: number) => (series.values[at] ?? null) === null;
  const lone = series.values.flatMap((_, at) =>
    !isGap(at) && isGap(at - 1) && isGap(at + 1) ? at : [],
  );
  return { stroke: colour, width: 1.5, points: { ...points, show: false, filter: lone } };
}

function drawOverlays(plot: uPlot, { brushes = [], markers = [] }: TimeChartProps) {
  const { ctx: pen, bbox } = plot;
  const pixel = devicePixelRatio;
  const xOf = (time: number) => Math.round(plot.valToPos(time, "x", true));
  const rule = (x: number, label = "") => {
    pen.fillRect(x - pixel / 2, bbox.top - 14 * pixel, pixel, bbox.height + 14 * pixel);
    const flipped = x + pen.measureText(label).width + 8 * pixel > bbox.left + bbox.width;
    pen.textAlign = flipped ? "right" : "left";
    pen.fillText(label, x + (flipped ? -4 : 4) * pixel, bbox.top - 13 * pixel);
  };
  pen.save();
  pen.beginPath();
  pen.rect(bbox.left - pixel, 0, bbox.width + 2 * pixel, bbox.top + bbox.height);
  pen.clip();
  pen.font = `600 ${11 * pixel}px ${themeValue("--font")}`;
  pen.textBaseline = "top";
  for (const { span, label, colour = "--accent" } of brushes) {
    const [left, right] = span.map(xOf);
    pen.fillStyle = themeValue(colour);
    pen.globalAlpha = 0.16;
    pen.fillRect(left, bbox.top - 14 * pixel, right - left, bbox.height + 14 * pixel);
    pen.globalAlpha = 1;
    rule(Math.max(left, bbox.left), label);
    rule(right);
  }
  pen.fillStyle = themeValue("--danger");
  for (const { at, label } of markers) rule(xOf(at), label);
  pen.restore();
}

function draggedSpan(plot: uPlot, step = 1): Span {
  const { left, width } = plot.select;
  const [from, to] = [left, left + width].map((x) => plot.posToVal(x, "x") / step);
  return [Math.floor(from) * step, Math.ceil(to) * step];
}

/** The index of the bar under the cursor, or of the nearest point; -1 for none. */
function pointedAt(plot: uPlot, { times, step }: TimeChartProps): number {
  if (!step) return plot.cursor.idx ?? -1;
  const time = plot.posToVal(plot.cursor.left ?? 0, "x");
  return times.findIndex((start) => start <= time && time < start + step);
}

function plotOptions(props: TimeChartProps, width: number): uPlot.Options {
  const { series, format, span, offsets, step, times, reach = 0 } = props;
  const axis = { stroke: themeValue("--muted"), font: AXIS_FONT, ticks: { show: false } };
  const grid = { stroke: themeValue("--border"), width: 1 };
  const offsetTicks = (_: uPlot, ticks: number[]) => ticks.map(formatMs);
  const [first, last] = [times[0] ?? 0, (times.at(-1) ?? 0) + (step ?? 0)];
  return {
    width,
    height: props.height ?? 160,
    ms: 1,
    padding: [16, 16, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { setScale: false, x: !!props.onBrush } },
    scales: {
      x: { time: !offsets, range: span ?? [first, Math.max(last, first + 1)] },
      y: {
        range: (_, low, high) => [Math.min(low ?? 0, 0), Math.max(high ?? 0, reach) * 1.05 || 1],
      },
    },
    axes: [
      {
        ...axis,
        size: 22,
        gap: 5,
        space: 80,
        grid: { show: false },
        values: offsets ? offsetTicks : clockTicks,
      },
      { ...axis, size: 66, gap: 6, space: 24, grid, values: (_, ticks) => ticks.map(format) },
    ],
    series: [{}, ...series.map((each, index) => seriesOptions(each, index, step))],
  };
}

interface Pointer {
  x: number;
  index: number;
  dragged?: Span;
}

function Readout({ chart, pointer }: { chart: TimeChartProps; pointer: Pointer }) {
  const { index, dragged } = pointer;
  const when = chart.offsets ? formatMs : formatTime;
  if (dragged) return <>{dragged.map(when).join(" to ")}</>;
  if (index < 0) return <span class="muted">No data</span>;
  return (
    <>
      <div class="muted">{when(chart.times[index])}</div>
      {chart.series.map((series, at) => {
        const value = series.values[index] ?? null;
        return (
          <div key={at}>
            <i class="swatch" style={{ background: `var(${tokenOf(series, at)})` }} />
            {series.label} <strong>{value === null ? "no data" : chart.format(value)}</strong>
          </div>
        );
      })}
    </>
  );
}

export function TimeChart(props: TimeChartProps) {
  const { times, series, span, step, reach, height, brushes, markers } = props;
  const host = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>();
  const latest = useRef(props);
  latest.current = props;
  const [pointer, setPointer] = useState<Pointer | null>(null);
  // By value, so that a caller need not keep its arrays.
  const content = useMemo(
    () => JSON.stringify([times, series, span, step, reach, height]),
    [props],
  );

  useLayoutEffect(() => {
    const element = host.current;
    if (!element) return;
    const follow = (chart: uPlot) => {
      const x = chart.cursor.left ?? -1;
      const dragged = chart.select.width >= LEAST_DRAG ? draggedSpan(chart, step) : undefined;
      setPointer(
        x < 0
          ? null
          : { x: x + chart.over.offsetLeft, index: pointedAt(chart, latest.current), dragged },
      );
    };
    const release = (chart: uPlot) => {
      latest.current.onBrush?.(chart.select.width >= LEAST_DRAG ? draggedSpan(chart, step) : null);
      chart.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
      follow(chart);
    };
    const draw = (chart: uPlot) => drawOverlays(chart, latest.current);
    const chart = (plot.current = new uPlot(
      {
        ...plotOptions(props, element.clientWidth),
        hooks: { setCursor: [follow], setSelect: [release], draw: [draw] },
      },
      [times, ...series.map(({ values }) => values)],
      element,
    ));
    let pressedAt = NaN;
    chart.over.addEventListener("mousedown", ({ clientX }) => (pressedAt = clientX));
    chart.over.addEventListener("mouseup", ({ clientX, button }) => {
      if (button === 0 && clientX === pressedAt) latest.current.onBrush?.(null);
    });
    const resize = new ResizeObserver(() =>
      chart.setSize({ width: element.clientWidth, height: chart.height }),
    );
    resize.observe(element);
    return () => {
      resize.disconnect();
      chart.destroy();
    };
  }, [content, useTheme()]);
  useLayoutEffect(() => plot.current?.redraw(false), [JSON.stringify([brushes, markers])]);

  const width = host.current?.clientWidth ?? 0;
  return (
    <div class={props.onBrush ? "time-chart brushable" : "time-chart"}>
      <div ref={host} role="img" aria-label={props.label} style={{ height: height ?? 160 }} />
      {pointer && (
        <div
          class="chart-readout"
          style={
            pointer.x < width / 2 ? { left: pointer.x + 12 } : { right: width - pointer.x + 12 }
          }
        >
          <Readout chart={props} pointer={pointer} />
        </div>
      )}
      {series.length > 1 && (
        <div class="chart-legend">
          {series.map((each, index) => (
            <span key={index}>
              <i class="swatch" style={{ background: `var(${tokenOf(each, index)})` }} />
              {each.label}
            </span>
          ))}
        </div>
      )}
    </div>
  );
}
