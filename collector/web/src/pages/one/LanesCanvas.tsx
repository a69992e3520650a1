/** The thread timeline's canvas, with its cursor, brush and keys. */
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import { formatMs } from "../../format";
import { useShortcuts } from "../../keys";
import { useTheme } from "../../theme";
import { drawLanes, GUTTER, INTERVAL_STYLES, msAt, type Scene, xOf } from "./drawLanes";
import { AXIS_HEIGHT, intervalAt, type LanesReport, layOut, runAt, type Track } from "./lanes";
import type { Trigger } from "./model";
import { formatOffset, MethodName } from "./Report";

const MIN_DRAG = 5;
const KEY_STEP = 8;
const TIP_WIDTH = 440;

export type Span = [from_ms: number, to_ms: number];

interface Cursor {
  x: number;
  track: number;
}

function Tip({ scene, track, x }: { scene: Scene; track: Track; x: number }) {
  const ms = msAt(scene, x);
  const run = track.lane && runAt(scene.report, track.lane, ms);
  const interval = intervalAt(track, ms, msAt(scene, GUTTER + 2) - scene.report.from_ms);
  const place =
    x + TIP_WIDTH + 12 < scene.width ? { left: x + 12 } : { right: scene.width - x + 12 };
  return (
    <div class="lane-tip" style={{ ...place, top: track.top + track.height, maxWidth: TIP_WIDTH }}>
      <p class="muted">
        {track.label} {track.note} at {formatOffset(ms)}
      </p>
      {run && (
        <p>
          <strong>{run[2] ? `Running ${run[2]}%` : "Waiting"}</strong> in{" "}
          <MethodName name={scene.report.methods[run[4]]} />
        </p>
      )}
      {interval && (
        <p>
          <strong>
            {INTERVAL_STYLES.find(({ kind }) => kind === interval.kind)?.label}
            {!!interval.duration_ms &&
              `, ${interval.unfinished ? "over " : ""}${formatMs(interval.duration_ms)}`}
          </strong>{" "}
          <span class="mono">{interval.name}</span> {interval.detail?.slice(0, 300)}
        </p>
      )}
    </div>
  );
}

interface LanesProps {
  report: LanesReport;
  whole: LanesReport | undefined;
  trigger: Trigger | null | undefined;
  /** Without a span: show everything. */
  onZoom: (span?: Span) => void;
}

export function LanesCanvas({ report, whole, trigger, onZoom }: LanesProps) {
  const frame = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const [width, setWidth] = useState(0);
  const [cursor, setCursor] = useState<Cursor>();
  const [dragFrom, setDragFrom] = useState<number>();
  const theme = useTheme();
  const tracks = useMemo(() => layOut(report, whole), [report, whole]);
  const height = tracks.reduce((sum, track) => sum + track.height, AXIS_HEIGHT + 4);
  const scene: Scene = { report, tracks, width, height, trigger };

  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(Math.floor(entry.contentRect.width)));
    if (frame.current) observer.observe(frame.current);
    return () => observer.disconnect();
  }, []);

  useLayoutEffect(() => {
    const context = canvas.current?.getContext("2d");
    if (!context || width <= GUTTER) return;
    context.canvas.width = Math.round(width * devicePixelRatio);
    context.canvas.height = Math.round(height * devicePixelRatio);
    context.scale(devicePixelRatio, devicePixelRatio);
    drawLanes(context, scene);
  }, [tracks, width, theme, trigger?.offset_ms]);

  useShortcuts("Thread timeline", [
    { key: "← → ↑ ↓", does: "Move through time and threads; with Shift, faster" },
    { key: "Enter", does: "Zoom in at the cursor" },
    { key: "Escape", does: "Show the whole capture" },
  ]);

  const place = (x: number, track: number) =>
    setCursor({ x: Math.min(Math.max(x, GUTTER), width - 1), track });
  const follow = (event: PointerEvent) =>
    place(
      event.offsetX,
      tracks.findIndex(
        ({ top, height: size }) => top <= event.offsetY && event.offsetY < top + size,
      ),
    );
  const press = (event: PointerEvent) => {
    if (event.button !== 0) return;
    canvas.current?.setPointerCapture(event.pointerId);
    setDragFrom(Math.max(event.offsetX, GUTTER));
  };
  const release = ({ offsetX }: PointerEvent) => {
    const x = Math.max(offsetX, GUTTER);
    if (dragFrom !== undefined && Math.abs(x - dragFrom) >= MIN_DRAG)
      onZoom([msAt(scene, Math.min(x, dragFrom)), msAt(scene, Math.max(x, dragFrom))]);
    setDragFrom(undefined);
  };
  const steer = (event: KeyboardEvent) => {
    const { x, track } = cursor ?? {
      x: xOf(scene, trigger?.offset_ms ?? report.from_ms),
      track: 0,
    };
    const step = KEY_STEP * (event.shiftKey ? 10 : 1);
    const reach = (width - GUTTER) / 8;
    const act = {
      ArrowLeft: () => place(x - step, track),
      ArrowRight: () => place(x + step, track),
      ArrowUp: () => place(x, Math.max(track - 1, 0)),
      ArrowDown: () => place(x, Math.min(track + 1, tracks.length - 1)),
      Enter: () => onZoom([msAt(scene, x - reach), msAt(scene, x + reach)]),
      Escape: () => onZoom(),
    }[event.key];
    if (act) event.preventDefault();
    act?.();
  };

  const track = cursor && tracks[cursor.track];
  const mark = trigger ? `, with the moment marked at which ${trigger.condition} fired` : "";
  return (
    <div class="lanes" ref={frame} style={{ height }}>
      <canvas
        ref={canvas}
        style={{ width, height }}
        tabIndex={0}
        role="application"
        aria-label={`Thread timeline${mark}. The arrow keys move a cursor.`}
        onPointerDown={press}
        onPointerMove={follow}
        onPointerUp={release}
        onPointerCancel={() => setDragFrom(undefined)}
        onPointerLeave={() => setCursor(undefined)}
        onBlur={() => setCursor(undefined)}
        onKeyDown={steer}
      />
      {cursor && (
        <div
          class="lane-cursor"
          style={{
            left: Math.min(cursor.x, dragFrom ?? cursor.x),
            width: Math.abs(cursor.x - (dragFrom ?? cursor.x)),
          }}
        />
      )}
      <div aria-live="polite">
        {track && dragFrom === undefined && <Tip scene={scene} track={track} x={cursor.x} />}
      </div>
    </div>
  );
}
