/** What each thread did when, and what held the program up for longest. */
import { push, replace, useRoute } from "../../route";
import { Button, Card, Empty, Table } from "../../ui";
import { INTERVAL_STYLES } from "./drawLanes";
import { endOf, type Interval, type LanesReport } from "./lanes";
import { LanesCanvas, type Span } from "./LanesCanvas";
import type { PanelProps } from "./model";
import { columnsOf, formatOffset, Report, SaidAbove, shownOf, useView } from "./Report";

const MAX_SLICES = 600;
const USUAL_THREADS = 16;
const MAX_THREADS = 250; // browsers limit a canvas's height
const MAX_STALLS = 200;
const MIN_SPAN_MS = 1;

const each = columnsOf<Interval>();
const TIMES = [each.offset("time_ms", "Offset", 90), each.ms("duration_ms", "Length", 96)];
const STALL_COLUMNS = [
  each.text("kind", "Kind", 96),
  each.code("name", "What"),
  each.text("tid", "Thread", 80),
  ...TIMES,
];
const REQUEST_COLUMNS = [{ ...each.text("name", "Request"), mono: true }, ...TIMES];

function zoom(span?: Span) {
  const from = span && Math.max(0, Math.floor(span[0]));
  push({ from, to: span && Math.max(Math.ceil(span[1]), (from ?? 0) + MIN_SPAN_MS) });
}

function zoomAround(interval: Interval) {
  const margin = Math.max(interval.duration_ms ?? 0, 20);
  zoom([interval.time_ms - margin, endOf(interval) + margin]);
  document.querySelector(".lanes")?.closest(".card")?.scrollIntoView({ block: "nearest" });
}

function Legend({ report }: { report: LanesReport }) {
  const kinds = new Set(report.intervals?.map(({ kind }) => kind));
  const states = [
    { label: "Running", token: "--series-1" },
    { label: "Waiting", token: "--border" },
  ];
  return (
    <ul class="lane-legend" aria-label="Legend">
      {[...states, ...INTERVAL_STYLES.filter(({ kind }) => kinds.has(kind))].map(
        ({ label, token }) => (
          <li key={label}>
            <span style={{ background: `var(${token})` }} />
            {label}
          </li>
        ),
      )}
      <li class="grow numeric">Drag to zoom in</li>
    </ul>
  );
}

/** A slice shorter than the sampler's period would show a busy thread as a comb. */
function slicesFor(spanMs: number, capture: PanelProps["capture"]): number {
  const periodMs =
    capture?.settings?.engine === "runtime" ? 2 : 1000 / Number(capture?.settings?.rate ?? 99);
  return Math.min(MAX_SLICES, Math.max(10, Math.floor(spanMs / periodMs))) || MAX_SLICES;
}

export function TimelinePanel({ source, capture }: PanelProps) {
  const { from, to, threads } = useRoute().params;
  const limit = threads ? MAX_THREADS : USUAL_THREADS;
  const zoomed = !!(from && to);
  const whole = useView<LanesReport>("timeline", source, {
    limit,
    lanes: slicesFor(capture?.duration_ms || Infinity, capture),
  });
  const part = useView<LanesReport>("timeline", zoomed ? source : null, {
    limit,
    lanes: slicesFor(Number(to) - Number(from), capture),
    "from-offset": `${from}ms`,
    "to-offset": `${to}ms`,
  });
  const stalls = useView<{ rows: Interval[]; row_count: number; requests: Interval[] }>(
    "timeline",
    source,
    { limit: MAX_STALLS },
  );
  const lanes = zoomed ? { ...part, data: part.data ?? whole.data } : whole;
  const shown = lanes.data;
  const actions = (
    <>
      {shown && (threads || shown.lane_count > USUAL_THREADS) && (
        <Button small onClick={() => replace({ threads: threads ? "" : "all" })}>
          {threads ? "Fewer threads" : "More threads"}
        </Button>
      )}
      <Button small disabled={!zoomed} onClick={() => zoom()}>
        Whole capture
      </Button>
    </>
  );
  return (
    <>
      <Card
        flush
        title="Threads"
        subtitle={
          shown &&
          `${shownOf(shown.lanes.length, shown.lane_count, "busiest")}, from ${formatOffset(shown.from_ms)} to ${formatOffset(shown.to_ms)}`
        }
        actions={actions}
      >
        <Report of={lanes}>
          {(report) =>
            report.lanes.length || report.intervals?.length ? (
              <>
                <Legend report={report} />
                <LanesCanvas
                  report={report}
                  whole={whole.data}
                  trigger={capture?.trigger}
                  onZoom={zoom}
                />
              </>
            ) : (
              <Empty title="No thread did anything that was recorded">
                {zoomed
                  ? "Show the whole capture."
                  : "The kind timeline records running and waiting threads alike."}
              </Empty>
            )
          }
        </Report>
      </Card>
      <SaidAbove.Provider value={whole.data?.warnings ?? stalls.data?.warnings ?? []}>
        <Report of={stalls}>
          {({ rows, row_count, requests }) => (
            <div class="halves">
              <Card flush title="Stalls" subtitle={shownOf(rows.length, row_count, "longest")}>
                <Table
                  label="Stalls"
                  columns={STALL_COLUMNS}
                  rows={rows}
                  sort="-duration_ms"
                  rowHeight={28}
                  maxHeight={312}
                  onRow={zoomAround}
                  empty={<Empty icon="check" title="No stall was recorded" />}
                />
              </Card>
              {requests.length > 0 && (
                <Card flush title="Slowest requests">
                  <Table
                    label="Slowest requests"
                    columns={REQUEST_COLUMNS}
                    rows={requests}
                    sort="-duration_ms"
                    rowHeight={28}
                    onRow={zoomAround}
                  />
                </Card>
              )}
            </div>
          )}
        </Report>
      </SaidAbove.Provider>
    </>
  );
}
