/** The regressions that watching schedules have found. */
import type { Loaded } from "../../api";
import { href } from "../../route";
import { FrameName, percent } from "../../stacks/cells";
import { Ago, Answer, Badge, Button, Card, type Column, Empty, Table } from "../../ui";
import { CRITERIA } from "./Comparison";

export interface Finding {
  id: string;
  schedule: string;
  comparison: string;
  found_at: string;
  cleared_at: string | null;
  base: string;
  test: string;
  command: string;
  name: string;
  regressed: number;
  methods: { base_percent?: number; test_percent?: number }[];
}

/** Only its command says by which criteria it was judged. */
function linkOf({ base, test, name, command }: Finding): string {
  const criteria = CRITERIA.map((option) => [
    option,
    new RegExp(` --${option}[= ]'?([\\w.%]+)`).exec(command)?.[1],
  ]);
  return href("/compare", {
    mode: "sources",
    base,
    test,
    ...Object.fromEntries(criteria),
    panel: "verdicts",
    method: name,
  });
}

const COLUMNS: Column<Finding>[] = [
  {
    id: "found",
    title: "Found",
    width: 110,
    value: (row) => row.found_at,
    cell: (row) => <Ago time={row.found_at} />,
  },
  {
    id: "state",
    title: "State",
    width: 90,
    value: (row) => Number(!!row.cleared_at),
    cell: (row) => (row.cleared_at ? <Badge>cleared</Badge> : <Badge tone="warning">open</Badge>),
  },
  { id: "schedule", title: "Schedule", width: 150, value: (row) => row.schedule },
  { id: "comparison", title: "Comparison", width: "24%", value: (row) => row.comparison },
  {
    id: "share",
    title: "Share",
    numeric: true,
    width: 150,
    cell: ({ methods: [worst] }) =>
      `${percent(worst?.base_percent)} → ${percent(worst?.test_percent)}`,
  },
  {
    id: "name",
    title: "Method",
    value: (row) => row.name,
    cell: (row) => (
      <a href={linkOf(row)}>
        <FrameName name={row.name} plain />
        {row.regressed > 1 && ` and ${row.regressed - 1} more`}
      </a>
    ),
  },
];

export function Findings({ findings }: { findings: Loaded<Finding[]> }) {
  const none = (
    <Empty
      icon="check"
      title="No schedule has found a regression"
      action={<Button href={href("/settings/schedules")}>Schedules</Button>}
    >
      A schedule that watches a baseline or the previous version judges each of its runs, and lists
      regressions here.
    </Empty>
  );
  return (
    <Card flush>
      <Answer of={findings}>
        {(rows) => (
          <Table
            label="Findings"
            columns={COLUMNS}
            rows={rows}
            rowKey={({ id }) => id}
            onRow={(row) => location.assign(linkOf(row))}
            empty={none}
          />
        )}
      </Answer>
    </Card>
  );
}
