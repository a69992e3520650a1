/** Every method with its self and total cost. Nothing is pruned, and recursion counts once. */
import { useMemo } from "preact/hooks";

import { type Query, useQuery } from "../api";
import { formatCount, formatPercent, plural } from "../format";
import { push, replace, useRoute } from "../route";
import { Answer, type Column, Empty, Table } from "../ui";
import { CostCell, FrameName, PANEL_HEIGHT, ROW } from "./cells";
import { openMenuOfRow } from "./FrameMenu";

/** A split has a figure for each method and each value, which may be thousands of hosts. */
const SPLIT = { rows: 500, columns: 5 };

interface TopRow {
  name: string;
  exclusive: number;
  inclusive: number;
  file?: string;
  line?: number;
  by?: Record<string, number>;
}

interface TopReport {
  unit: string;
  total: number;
  row_count: number;
  rows: TopRow[];
  by?: { label: string; values: { name: string; total: number }[] };
}

function splitColumns({ by }: TopReport): Column<TopRow>[] {
  const heaviest = (by?.values ?? []).toSorted((a, b) => b.total - a.total).slice(0, SPLIT.columns);
  return heaviest
    .sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }))
    .map(({ name, total }) => {
      const share = (row: TopRow) =>
        (row.by && Object.hasOwn(row.by, name) ? row.by[name] : 0) / total;
      const help = `Total share where ${by?.label} is ${name}`;
      return {
        id: `by ${name}`,
        title: name,
        help,
        numeric: true,
        width: 96,
        value: share,
        cell: (row) => formatPercent(share(row)),
      };
    });
}

function columnsOf(report: TopReport): Column<TopRow>[] {
  const cost = (
    id: string,
    title: string,
    help: string,
    value: (row: TopRow) => number,
  ): Column<TopRow> => {
    const cell = (row: TopRow) => (
      <CostCell cost={value(row)} total={report.total} unit={report.unit} />
    );
    return { id, title, help, value, cell, numeric: true, width: 156 };
  };
  return [
    cost("self", "Self", "Spent in the method itself", (row) => row.exclusive),
    cost("total", "Total", "Spent in the method and all that it calls", (row) => row.inclusive),
    ...splitColumns(report),
    {
      id: "name",
      title: "Method",
      value: (row) => row.name,
      cell: (row) => <FrameName name={row.name} place={row.file && `${row.file}:${row.line}`} />,
    },
  ];
}

function Cuts({ report: { by, rows, row_count } }: { report: TopReport }) {
  const values = by?.values.length ?? 0;
  if (rows.length === row_count && values <= SPLIT.columns) return null;
  return (
    <p class="table-note muted">
      {rows.length < row_count &&
        `A split lists the ${rows.length} costliest of ${formatCount(row_count)} methods. `}
      {values > SPLIT.columns &&
        `The columns are the ${SPLIT.columns} heaviest of ${plural(values, "value")}; the flame graph has the rest.`}
    </p>
  );
}

export const chooseMethod = (method: string) =>
  push({ method, "callers-zoom": null, "callees-zoom": null });

export function TopTable({ query, search }: { query: Query; search: RegExp | null }) {
  const { params } = useRoute();
  const order = params.order ?? "-self";
  const cut = query.by
    ? { limit: SPLIT.rows, sort: order.endsWith("self") ? "exclusive" : "inclusive" }
    : { limit: 0 };
  const top = useQuery<TopReport>("/views/top", { ...query, ...cut });
  const rows = useMemo(
    () => top.data?.rows.filter(({ name }) => search?.test(name) ?? true) ?? [],
    [top.data, search],
  );
  return (
    <div class="methods" onContextMenu={openMenuOfRow}>
      <Answer of={top}>
        {(report) => (
          <>
            <Table
              label="Methods"
              columns={columnsOf(report)}
              rows={rows}
              rowKey={({ name }) => name}
              rowHeight={ROW}
              maxHeight={PANEL_HEIGHT}
              sort={order}
              onSort={(next) => replace({ order: next })}
              onRow={({ name }) => chooseMethod(name)}
              selected={({ name }) => name === params.method}
              empty={
                <Empty title="No method matches the search" icon="search">
                  Shorten it, or press Escape in it.
                </Empty>
              }
            />
            <Cuts report={report} />
          </>
        )}
      </Answer>
    </div>
  );
}
