import { formatCount, plural } from "../../format";
import { hrefWith } from "../../route";
import { Button, Card, type Column, Empty, Meter, Table } from "../../ui";
import type { PanelProps } from "./model";
import { columnsOf, Report, useView } from "./Report";

interface Thrown {
  type: string;
  count: number;
  percent: number;
  method: string;
  message: string | null;
}

const thrown = columnsOf<Thrown>();
const COLUMNS: Column<Thrown>[] = [
  { ...thrown.text("type", "Type", "28%"), mono: true },
  {
    ...thrown.count("count", "Thrown", 150),
    cell: (row) => (
      <Meter share={row.percent / 100}>
        <span>{formatCount(row.count)}</span>
      </Meter>
    ),
  },
  thrown.code("method", "Most often from"),
  thrown.text("message", "First message there", "24%"),
];

export function ExceptionsPanel({ source, capture }: PanelProps) {
  const stacks = capture && (
    <Button small icon="flame" href={hrefWith({ view: "stacks", metric: "exceptions" })}>
      Their stacks
    </Button>
  );
  return (
    <Report of={useView<{ rows: Thrown[]; total: number }>("exceptions", source, { limit: 0 })}>
      {({ rows, total }) => (
        <Card
          flush
          title={plural(total, "exception")}
          subtitle="Caught ones count too"
          actions={total > 0 && stacks}
        >
          <Table
            label="Exceptions"
            columns={COLUMNS}
            rows={rows}
            sort="-count"
            empty={
              <Empty title="No exceptions">
                None was thrown meanwhile, or none was recorded. The kinds exceptions and timeline
                record them all.
              </Empty>
            }
          />
        </Card>
      )}
    </Report>
  );
}
