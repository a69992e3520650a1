import { useMemo } from "preact/hooks";

import { formatBytes, formatCount, formatMs, formatPercent } from "../../format";
import { replace, useRoute } from "../../route";
import { Card, Empty, Segmented, Stats, Table } from "../../ui";
import { Chart, type Moment, seriesBy } from "./Chart";
import type { PanelProps } from "./model";
import { columnsOf, Report, shownOf, useView } from "./Report";

const MAX_ROWS = 5000;

interface Collection extends Moment {
  number: number;
  generation: number;
  type: string;
  reason: string;
  pause_ms: number;
  heap_before: number | null;
  heap_after: number | null;
  large_objects: number | null;
  promoted: number | null;
}

interface Generation {
  generation: number;
  count: number;
  induced: number;
  pause_ms_total: number;
  pause_ms_p50: number | null;
  pause_ms_p99: number | null;
  pause_ms_max: number;
  promoted: number;
}

interface Gc extends Generation {
  captures: number;
  rows: Collection[];
  row_count: number;
  generations: Generation[];
  paused_percent: number | null;
  heap_max: number | null;
  allocation_rate: number | null;
}

const each = columnsOf<Collection>();
const COLLECTION_COLUMNS = [
  each.count("number", "Number", 90),
  each.offset("time_ms", "Offset"),
  each.count("generation", "Gen", 70),
  each.text("type", "Type"),
  each.text("reason", "Reason"),
  each.ms("pause_ms", "Pause"),
  each.bytes("heap_before", "Before"),
  each.bytes("heap_after", "After"),
  each.bytes("large_objects", "Large objects", 130),
  each.bytes("promoted", "Promoted", 120),
];

const sum = columnsOf<Generation>();
const GENERATION_COLUMNS = [
  sum.text("generation", "Generation"),
  sum.count("count", "Count", 140),
  sum.count("induced", "Induced", 140),
  sum.ms("pause_ms_total", "Paused", 140),
  sum.ms("pause_ms_p50", "Median", 140),
  sum.ms("pause_ms_p99", "99%", 140),
  sum.ms("pause_ms_max", "Longest", 140),
  sum.bytes("promoted", "Promoted", 140),
];

function Charts({ gc, capture }: { gc: Gc; capture: PanelProps["capture"] }) {
  const [pauses, sizes] = useMemo(
    () => [
      seriesBy(
        gc.rows,
        (row) => `Gen ${row.generation}`,
        (row) => row.pause_ms,
      ),
      gc.captures > 1
        ? seriesBy(
            gc.rows,
            (row) => `${row.host}, pid ${row.pid}`,
            (row) => row.heap_after,
          )
        : [
            ...seriesBy(
              gc.rows,
              () => "Heap",
              (row) => row.heap_after,
            ),
            ...seriesBy(
              gc.rows,
              () => "Large objects",
              (row) => row.large_objects,
            ),
          ],
    ],
    [gc],
  );
  const subtitle = gc.rows.length < gc.row_count && "only the collections listed below";
  return (
    <div class="halves">
      <Card title="Pauses" subtitle={subtitle}>
        <Chart label="Pauses" series={pauses} format={formatMs} capture={capture} dots />
      </Card>
      <Card title="Size after each collection" subtitle={subtitle}>
        <Chart
          label="Size after each collection"
          series={sizes}
          format={formatBytes}
          capture={capture}
        />
      </Card>
    </div>
  );
}

export function GcPanel({ source, capture }: PanelProps) {
  const order = useRoute().params.gc === "time" ? "time" : "pause";
  const view = useView<Gc>("gc", source, { limit: MAX_ROWS, sort: order });
  const orders = [
    { value: "pause", label: "Longest" },
    { value: "time", label: "Earliest" },
  ];
  return (
    <Report of={view}>
      {(gc) =>
        gc.count === 0 ? (
          <Card>
            <Empty title="No collections">
              None happened meanwhile, or none was recorded. A gc capture is cheap enough to run for
              hours.
            </Empty>
          </Card>
        ) : (
          <>
            <Stats
              items={[
                {
                  label: "Collections",
                  value: formatCount(gc.count),
                  note: gc.induced > 0 && `${formatCount(gc.induced)} induced`,
                },
                {
                  label: "Paused",
                  value: formatMs(gc.pause_ms_total),
                  note: `${formatPercent((gc.paused_percent ?? NaN) / 100)} of the time`,
                },
                { label: "Longest pause", value: formatMs(gc.pause_ms_max) },
                { label: "Largest heap", value: formatBytes(gc.heap_max) },
                {
                  label: "Allocation",
                  value: formatBytes(gc.allocation_rate),
                  note: gc.allocation_rate !== null && "a second",
                },
              ]}
            />
            <Charts gc={gc} capture={capture} />
            <Card flush title="Generations">
              <Table
                label="Generations"
                columns={GENERATION_COLUMNS}
                rows={gc.generations}
                rowHeight={28}
              />
            </Card>
            <Card
              flush
              title="Collections"
              subtitle={shownOf(
                gc.rows.length,
                gc.row_count,
                order === "time" ? "earliest" : "longest",
              )}
              actions={
                <Segmented
                  label="Order"
                  value={order}
                  options={orders}
                  onValue={(next) => replace({ gc: next })}
                />
              }
            >
              <Table
                label="Collections"
                columns={
                  gc.captures > 1
                    ? [
                        each.text("host", "Host"),
                        each.text("pid", "PID", 80),
                        ...COLLECTION_COLUMNS,
                      ]
                    : COLLECTION_COLUMNS
                }
                rows={gc.rows}
                rowHeight={28}
              />
            </Card>
          </>
        )
      }
    </Report>
  );
}
