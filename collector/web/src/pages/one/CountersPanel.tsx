import { useMemo } from "preact/hooks";

import { formatBytes } from "../../format";
import { push, replace, useRoute } from "../../route";
import { Card, type Column, Empty, Input, Table } from "../../ui";
import { Chart, type Moment, seriesBy } from "./Chart";
import type { PanelProps } from "./model";
import { Report, shownOf, useView } from "./Report";

const MAX_READINGS = 50_000;

interface Named {
  provider: string;
  name: string;
  tags?: string;
  unit: string;
}

interface Counter extends Named {
  min: number;
  mean: number;
  max: number;
  over_time?: (number | null)[];
}

type Reading = Named & Moment & { value: number };

const keyOf = ({ provider, name, tags }: Named) => `${provider}/${name}${tags ? `{${tags}}` : ""}`;

const digits = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 4 });

/** A Meter's unit in braces only says what is counted. */
function inUnit(unit: string): (value: number) => string {
  if (unit === "bytes" || unit === "By") return formatBytes;
  return (value) => `${digits.format(value)} ${unit.replace(/\{.*?\}/, "")}`.trim();
}

function Sparkline({ counter: { over_time = [], min, max } }: { counter: Counter }) {
  const points = over_time.flatMap((mean, at) =>
    mean === null
      ? []
      : `${(at * 120) / over_time.length},${max > min ? 17 - (14 * (mean - min)) / (max - min) : 10}`,
  );
  return (
    <svg
      class={max > min ? "sparkline" : "sparkline flat"}
      width={120}
      height={20}
      aria-hidden="true"
    >
      <polyline points={points.join(" ")} />
    </svg>
  );
}

const figure = (id: "min" | "mean" | "max", title: string): Column<Counter> => ({
  id,
  title,
  numeric: true,
  width: 140,
  value: (row) => row[id],
  cell: (row) => inUnit(row.unit)(row[id]),
});

const COLUMNS: Column<Counter>[] = [
  {
    id: "name",
    title: "Counter",
    mono: true,
    value: (row) => keyOf(row).slice(row.provider.length + 1),
  },
  { id: "provider", title: "Provider", width: "22%", value: (row) => row.provider },
  figure("min", "Min"),
  figure("mean", "Mean"),
  figure("max", "Max"),
  { id: "shape", title: "Over time", width: 150, cell: (row) => <Sparkline counter={row} /> },
];

function CounterChart({ counter, source, capture }: PanelProps & { counter: Counter }) {
  const key = keyOf(counter);
  const view = useView<{ rows: Reading[]; row_count: number }>("counters", source, {
    readings: true,
    name: key,
    limit: MAX_READINGS,
  });
  const rows = view.data?.rows;
  const series = useMemo(
    // The name also matches those that it is a part of.
    () =>
      seriesBy(
        rows?.filter((row) => keyOf(row) === key) ?? [],
        (row) => (capture ? counter.name : `${row.host} ${row.capture?.slice(0, 6)}`),
        (row) => row.value,
      ),
    [rows, key],
  );
  const cut = view.data && rows && rows.length < view.data.row_count;
  return (
    <Card
      title={key}
      subtitle={cut && `${shownOf(rows.length, view.data?.row_count ?? 0, "earliest")} readings`}
    >
      <Report of={{ ...view, data: view.data && { warnings: [] } }}>
        {() => (
          <Chart label={key} series={series} format={inUnit(counter.unit)} capture={capture} />
        )}
      </Report>
    </Card>
  );
}

function Counters({ counters, ...panel }: PanelProps & { counters: Counter[] }) {
  const { counter: chosen, find = "" } = useRoute().params;
  const matching = useMemo(
    () => counters.filter((row) => keyOf(row).toLowerCase().includes(find.toLowerCase())),
    [counters, find],
  );
  const usual = ["proc/user-cpu", "proc/resident"].flatMap(
    (key) => counters.find((row) => keyOf(row) === key) ?? [],
  );
  const picked = counters.filter((row) => keyOf(row) === chosen);
  const charted = [picked, usual, counters.slice(0, 1)].find((list) => list.length) ?? [];
  return (
    <>
      <div class="halves">
        {charted.map((counter) => (
          <CounterChart key={keyOf(counter)} counter={counter} {...panel} />
        ))}
      </div>
      <Card
        flush
        title="Counters"
        subtitle="Choose one to chart it"
        actions={
          <Input
            type="search"
            aria-label="Find a counter"
            placeholder="Find a counter"
            value={find}
            onValue={(text) => replace({ find: text })}
          />
        }
      >
        <Table
          label="Counters"
          columns={COLUMNS}
          rows={matching}
          rowKey={keyOf}
          rowHeight={28}
          maxHeight={400}
          selected={(row) => charted.includes(row)}
          onRow={(row) => push({ counter: keyOf(row) })}
          empty={
            <Empty icon="search" title="No counter has that in its name">
              Shorten the search.
            </Empty>
          }
        />
      </Card>
    </>
  );
}

export function CountersPanel(panel: PanelProps) {
  return (
    <Report of={useView<{ rows: Counter[] }>("counters", panel.source)}>
      {({ rows }) =>
        rows.length ? (
          <Counters counters={rows} {...panel} />
        ) : (
          <Card>
            <Empty title="No counters">
              Take a counters capture, or give any other kind an interval.
            </Empty>
          </Card>
        )
      }
    </Report>
  );
}
