/** A flame graph whose zoom is in the URL. lib/views/flame_canvas.js does the drawing. */
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import { formatPercent } from "../format";
import { useShortcuts } from "../keys";
import { push, replace, useRoute } from "../route";
import { useTheme } from "../theme";
import { Button, ErrorNotice, Notice } from "../ui";
import {
  describeChange,
  describeCost,
  type Flame,
  FlameCanvas,
  methodAt,
  ROW_HEIGHT,
  stackAt,
  useZoom,
  type Zoomed,
} from "./flame";
import { openFrameMenu } from "./FrameMenu";
import { Legend } from "./Legend";
import { follow, pathOf } from "./paths";

interface FlameGraphProps {
  label: string;
  overview: Flame;
  search: RegExp | null;
  /** Half of a sandwich: it has no root row, and keeps its zoom in this parameter. */
  half?: "callers-zoom" | "callees-zoom";
}

const ROWS_ABOVE_ZOOM = 3;
const TIP_WIDTH = 520;

/** Zooms the main graph and the call tree, and chooses the method there. */
export function zoomTo(flame: Flame, node: number) {
  const frame = node > 0 ? flame.tree.name(node) : null;
  push({ frame, zoom: pathOf(flame.tree, node), method: methodAt(flame, node) });
}

export function ZoomNotices({ zoomed: { lost, detail }, name }: { zoomed: Zoomed; name?: string }) {
  return (
    <>
      <ErrorNotice error={detail.error} onRetry={detail.retry} />
      {lost && (
        <Notice>
          These captures do not have the zoomed stack{name && ` to ${name}`}, so its nearest caller
          is shown.
        </Notice>
      )}
    </>
  );
}

function costsOf({ tree, report, query }: Flame, node: number): string {
  if (report.changes) return describeChange(tree.base(node), tree.test(node));
  const total = `Total ${describeCost(tree.total(node), report)}`;
  return query.invert || tree.isOther(node)
    ? total
    : `${total}, self ${describeCost(tree.self(node), report)}`;
}

function Tip({
  flame,
  zoom,
  node,
  x,
  y,
}: {
  flame: Flame;
  zoom: number;
  node: number;
  x: number;
  y: number;
}) {
  const { tree, report } = flame;
  const left = Math.max(0, Math.min(x + 14, innerWidth - TIP_WIDTH - 16));
  const place = y > innerHeight - 160 ? { bottom: innerHeight - y + 14 } : { top: y + 18 };
  return (
    <div class="flame-tip" role="tooltip" style={{ left, maxWidth: TIP_WIDTH, ...place }}>
      <strong class="mono">{tree.name(node)}</strong>
      <div>{costsOf(flame, node)}</div>
      {tree.depth(zoom) > 1 && node > zoom && !report.changes && (
        <div class="muted">{formatPercent(tree.total(node) / tree.total(zoom))} of the zoom</div>
      )}
      {tree.isOther(node) && (
        <div class="muted">Lighter frames, merged. Zoom into their caller for more.</div>
      )}
    </div>
  );
}

export function FlameGraph({ label, overview, search, half }: FlameGraphProps) {
  const { params } = useRoute();
  const path = params[half ?? "zoom"] ?? "";
  const zoomed = useZoom(overview, path);
  const { flame } = zoomed;
  const { tree } = flame;
  const top = half && tree.end(1) === tree.count ? 1 : 0;
  const zoom = Math.max(zoomed.zoom, top);
  const dark = useTheme() === "dark";
  const matches = useMemo(() => search && tree.search(search), [tree, search]);

  const scroller = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const drawing = useRef<FlameCanvas>();
  /** The selected frame outlasts a change of tree, and is set ahead of a zoom that it needs. */
  const selection = useRef({ zoomPath: "", path: "" });
  const [selected, setSelected] = useState({ tree, node: 0 });
  const [tip, setTip] = useState<{ node: number; x: number; y: number } | null>(null);

  useLayoutEffect(() => {
    if (!scroller.current || !canvas.current) return;
    const view = (drawing.current ??= new FlameCanvas(scroller.current, canvas.current, tree));
    const { scrollTop } = view.scroller;
    Object.assign(view, { tree, firstDepth: top, dark, matches });
    view.setZoom(zoom);
    if (view.scroller.scrollTop !== scrollTop)
      view.scroller.scrollTop = (tree.depth(zoom) - top - ROWS_ABOVE_ZOOM) * ROW_HEIGHT;
    const kept =
      selection.current.zoomPath === path ? follow(tree, selection.current.path).node : 0;
    if (kept > 0 && view.isInZoom(kept)) view.select(kept);
    setSelected({ tree, node: view.selected });
    setTip(null);
  }, [tree, zoom]);
  useLayoutEffect(() => {
    if (drawing.current) Object.assign(drawing.current, { dark, matches }).draw();
  }, [tree, zoom, dark, matches]);
  useLayoutEffect(() => {
    const resize = new ResizeObserver(() => drawing.current?.draw());
    if (scroller.current) resize.observe(scroller.current);
    return () => resize.disconnect();
  }, []);

  const goTo = (node: number) => {
    const target = tree.isOther(node) ? tree.parent(node) : node;
    if (tree.total(target) === 0) return;
    selection.current.path = "";
    if (half) push({ [half]: target > top && pathOf(tree, target) });
    else zoomTo(flame, target);
  };
  const reset = () => (path ? goTo(0) : replace({ q: null }));
  const walk = (key: string) => {
    const view = drawing.current;
    const node = view?.nodeForKey(key);
    if (!view || node === undefined) return;
    const inZoom = view.isInZoom(node);
    if (!inZoom) goTo(0);
    selection.current = { zoomPath: inZoom ? path : "", path: pathOf(tree, node) };
    view.select(node);
    view.draw();
    view.scroller.focus({ preventScroll: true });
    setSelected({ tree, node });
    setTip(null);
  };
  const hover = (event: MouseEvent | null) => {
    const view = drawing.current;
    const node = (event && view?.nodeAt(event)) ?? null;
    setTip(event && node !== null ? { node, x: event.clientX, y: event.clientY } : null);
    if (!view || node === view.hovered) return;
    view.hovered = node;
    view.draw();
  };
  const click = (event: MouseEvent) => {
    const node = drawing.current?.nodeAt(event) ?? null;
    if (node !== null) goTo(node);
  };
  const openMenu = (event: MouseEvent) => {
    const view = drawing.current;
    const byKey = event.target !== canvas.current || event.button !== 2;
    const node = (byKey ? view?.selected : view?.nodeAt(event)) ?? 0;
    const name = methodAt(flame, node);
    if (!view || !name) return;
    event.preventDefault();
    setTip(null);
    const place = byKey ? view.placeOf(node) : { x: event.clientX, y: event.clientY };
    openFrameMenu({ ...place, name, stack: stackAt(flame, node) });
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (/^(Arrow.*|n|N)$/.test(event.key)) walk(event.key);
    else if (event.key === "Enter") goTo(drawing.current?.selected ?? 0);
    else if (event.key === "Escape") reset();
    else return;
    event.preventDefault();
  };
  useShortcuts("Flame graph", [
    { key: "↑ ↓ ← →", does: "Walk the tree" },
    { key: "Enter", does: "Zoom into the frame" },
    { key: "Escape", does: "Reset the zoom, then the search", run: reset },
    { key: "n", does: "Next match", run: () => walk("n") },
    { key: "N", does: "Previous match", run: () => walk("N") },
    { key: "Shift+F10", does: "Open the frame's menu" },
  ]);

  const current = selected.tree === tree ? selected.node : zoom;
  return (
    <div class="flame">
      <div class="flame-status">
        {half && <h2>{label}</h2>}
        <div class="row grow" aria-live="polite">
          <strong class="mono clip">{tree.name(current)}</strong>
          <span class="muted">{costsOf(flame, current)}</span>
        </div>
        {zoomed.detail.loading && <span class="spinner" title="Loading more detail" />}
        {!half && <Legend compares={!!flame.report.changes} />}
        {path && (
          <Button small onClick={() => goTo(0)}>
            Reset zoom
          </Button>
        )}
      </div>
      <ZoomNotices zoomed={zoomed} name={half ? undefined : params.frame} />
      <div
        ref={scroller}
        class="flame-scroller"
        role="application"
        aria-label={label}
        aria-description="Arrow keys walk the frames. The table of methods has the same figures."
        aria-busy={zoomed.detail.loading}
        tabIndex={0}
        onKeyDown={onKeyDown}
        onContextMenu={openMenu}
        onScroll={() => {
          hover(null);
          drawing.current?.draw();
        }}
      >
        <div>
          <canvas
            ref={canvas}
            class={tip ? "pointing" : undefined}
            onClick={click}
            onMouseMove={hover}
            onMouseLeave={() => hover(null)}
          />
        </div>
      </div>
      {tip && tip.node < tree.count && <Tip flame={flame} zoom={zoom} {...tip} />}
    </div>
  );
}
