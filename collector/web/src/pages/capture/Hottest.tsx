/** The methods that cost most. The collector sorts, so each order has its own true top rows. */
import { formatCount, formatPercent, formatValue } from "../../format";
import { replace, useRoute } from "../../route";
import { Card, type Column, Empty, Input, Meter, Table } from "../../ui";
import { MethodName, Report, useView } from "../one/Report";

const USUAL_ROWS = 25;
const MAX_ROWS = 200;

interface Row {
  name: string;
  exclusive: number;
  exclusive_percent: number | null;
  inclusive: number;
  inclusive_percent: number | null;
}

function costColumn(
  id: "exclusive" | "inclusive",
  title: string,
  help: string,
  unit: string,
): Column<Row> {
  const share = (row: Row) => (row[`${id}_percent`] ?? NaN) / 100;
  return {
    id,
    title,
    help,
    numeric: true,
    width: 220,
    value: (row) => row[id],
    cell: (row) => (
      <Meter share={share(row)}>
        <span class="muted">{formatValue(row[id], unit)}</span>
        <span class="share">{formatPercent(share(row))}</span>
      </Meter>
    ),
  };
}

export function useHottest(source: string) {
  const { rows: typed, hottest: order = "-exclusive" } = useRoute().params;
  const asked = Number(typed ?? USUAL_ROWS);
  const valid = Number.isInteger(asked) && asked >= 1 && asked <= MAX_ROWS;
  const top = useView<{ unit: string; rows: Row[]; row_count: number }>("top", source, {
    limit: valid ? asked : USUAL_ROWS,
    sort: order.endsWith("inclusive") ? "inclusive" : "exclusive",
  });
  return { top, typed, valid, order };
}

export function Hottest({ top, typed, valid, order }: ReturnType<typeof useHottest>) {
  return (
    <Card
      flush
      title="Hottest methods"
      subtitle={top.data && `${top.data.rows.length} of ${formatCount(top.data.row_count)}`}
      actions={
        <label class="row">
          {!valid && (
            <span class="field-error" role="alert">
              From 1 to {MAX_ROWS}
            </span>
          )}
          Rows
          <Input
            class="row-count"
            type="number"
            min={1}
            max={MAX_ROWS}
            placeholder={String(USUAL_ROWS)}
            value={typed ?? ""}
            onValue={(rows) => replace({ rows })}
          />
        </label>
      }
    >
      <Report of={top}>
        {({ unit, rows }) => (
          <Table
            label="Hottest methods"
            columns={[
              {
                id: "name",
                title: "Method",
                value: (row) => row.name,
                cell: (row) => <MethodName name={row.name} />,
              },
              costColumn("exclusive", "Self", "In the method itself", unit),
              costColumn("inclusive", "Total", "With what it calls", unit),
            ]}
            rows={rows}
            rowHeight={28}
            maxHeight={32 + USUAL_ROWS * 28}
            sort={order}
            onSort={(next) => replace({ hottest: next })}
            empty={
              <Empty title="No samples">
                The process did nothing of this kind meanwhile. Capture again under load, or for
                longer.
              </Empty>
            }
          />
        )}
      </Report>
    </Card>
  );
}
