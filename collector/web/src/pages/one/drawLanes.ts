/** Paints the thread timeline. Sizes are CSS pixels; the caller scales the context. */
import { themeValue } from "../../theme";
import { AXIS_HEIGHT, endOf, type Interval, type LanesReport, type Track } from "./lanes";
import type { Trigger } from "./model";

export const GUTTER = 190;
const STRIP_HEIGHT = 6;
const TICK_SPACING = 110;

/** In the order of drawing, so that what is rare lies on top. */
export const INTERVAL_STYLES = [
  { kind: "request", label: "Request", token: "--series-3" },
  { kind: "log", label: "Log line", token: "--series-8" },
  { kind: "debug-output", label: "Debug output", token: "--series-8" },
  { kind: "jit", label: "JIT", token: "--series-4" },
  { kind: "task-wait", label: "Blocked on a task", token: "--series-6" },
  { kind: "lock", label: "Lock wait", token: "--series-5" },
  { kind: "gc", label: "GC pause", token: "--series-2" },
  { kind: "exception", label: "Exception", token: "--danger-solid" },
];

export interface Scene {
  report: LanesReport;
  tracks: Track[];
  width: number;
  height: number;
  trigger: Trigger | null | undefined;
}

export const xOf = ({ report, width }: Scene, ms: number) =>
  GUTTER + ((ms - report.from_ms) / (report.to_ms - report.from_ms)) * (width - GUTTER);

export const msAt = ({ report, width }: Scene, x: number) =>
  report.from_ms +
  Math.min(Math.max((x - GUTTER) / (width - GUTTER), 0), 1) * (report.to_ms - report.from_ms);

type Context = CanvasRenderingContext2D;

function drawAxis(context: Context, scene: Scene) {
  const { from_ms, to_ms } = scene.report;
  const least = ((to_ms - from_ms) * TICK_SPACING) / (scene.width - GUTTER);
  const power = 10 ** Math.floor(Math.log10(least));
  const step =
    [1, 2, 5].map((factor) => factor * power).find((size) => size >= least) ?? 10 * power;
  const decimals = Math.max(0, 3 - Math.floor(Math.log10(step) + 1e-9));
  const [line, text] = [themeValue("--border"), themeValue("--muted")];
  for (let tick = Math.ceil(from_ms / step); tick * step < to_ms; tick++) {
    const x = Math.round(xOf(scene, tick * step));
    context.fillStyle = line;
    context.fillRect(x, AXIS_HEIGHT - 18, 1, scene.height);
    context.fillStyle = text;
    context.fillText(`${((tick * step) / 1000).toFixed(decimals)} s`, x + 4, AXIS_HEIGHT - 10);
  }
}

function drawLabels(context: Context, { tracks, width }: Scene) {
  const [line, text, muted] = ["--border", "--text", "--muted"].map(themeValue);
  tracks.forEach(({ label, note, top, height, lane }, index) => {
    if (!lane && tracks[index - 1]?.label === label) return;
    context.fillStyle = line;
    context.fillRect(0, top, width, 1);
    context.fillStyle = text;
    context.fillText(label.slice(0, 24), 16, top + height / 2 + 1, GUTTER - 76);
    context.fillStyle = muted;
    context.fillText(note, GUTTER - 8 - context.measureText(note).width, top + height / 2 + 1);
  });
}

function drawRuns(context: Context, scene: Scene) {
  const sliceWidth = (scene.width - GUTTER) / scene.report.slices;
  const [running, waiting] = ["--series-1", "--hover"].map(themeValue);
  for (const { lane, top, height } of scene.tracks) {
    const room = height - STRIP_HEIGHT - 4;
    for (const [first, slices, runningPercent, waitingPercent] of lane?.runs ?? []) {
      const left = Math.round(GUTTER + first * sliceWidth);
      const width = Math.round(GUTTER + (first + slices) * sliceWidth) - left;
      const bar = (percent: number, colour: string) => {
        const size = Math.ceil((room * percent) / 100);
        context.fillStyle = colour;
        context.fillRect(left, top + 3 + room - size, width, size);
      };
      bar(runningPercent + waitingPercent, waiting);
      bar(runningPercent, running);
    }
  }
}

function drawInterval(context: Context, scene: Scene, track: Track, interval: Interval) {
  const left = Math.max(GUTTER, xOf(scene, interval.time_ms));
  const width = Math.max(
    1.5,
    xOf(scene, endOf(interval)) - left - (interval.kind === "request" ? 1 : 0),
  );
  if (track.lane)
    context.fillRect(left, track.top + track.height - STRIP_HEIGHT, width, STRIP_HEIGHT - 1);
  else context.fillRect(left, track.top + 3, width, track.height - 5);
  if (interval.kind !== "gc") return;
  // A pause stops every thread.
  context.globalAlpha = 0.16;
  context.fillRect(left, track.top + track.height, width, scene.height);
  context.globalAlpha = 1;
}

function drawTrigger(context: Context, scene: Scene) {
  const { trigger, report, width, height } = scene;
  // The capture may have ended at that very moment.
  const at = trigger?.offset_ms ?? NaN;
  if (!trigger || !(at >= report.from_ms && at <= report.to_ms + 1)) return;
  const x = Math.min(Math.round(xOf(scene, at)), width - 2);
  const text = `fired: ${trigger.condition.slice(0, 60)}`;
  const size = context.measureText(text).width + 12;
  const left = x + size > width ? x + 2 - size : x;
  context.fillStyle = themeValue("--danger-solid");
  context.fillRect(x, 3, 2, height);
  context.fillRect(left, 3, size, 18);
  context.fillStyle = "white";
  context.fillText(text, left + 6, 13);
}

export function drawLanes(context: Context, scene: Scene) {
  context.font = `12px ${themeValue("--font")}`;
  context.textBaseline = "middle";
  drawRuns(context, scene);
  drawAxis(context, scene);
  drawLabels(context, scene);
  for (const { kind, token } of INTERVAL_STYLES) {
    context.fillStyle = themeValue(token);
    for (const track of scene.tracks)
      for (const interval of track.intervals)
        if (interval.kind === kind) drawInterval(context, scene, track, interval);
  }
  drawTrigger(context, scene);
}
