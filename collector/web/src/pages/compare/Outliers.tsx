/** Hosts unlike their peers, and the methods in which they differ. */
import { useQuery } from "../../api";
import { sourceOf } from "../../history/range";
import { narrow, type Scope, spanParams } from "../../history/scope";
import { href, push, useRoute } from "../../route";
import { FrameName, Points } from "../../stacks/cells";
import { Answer, Badge, Button, Card, type Column, Empty, Select, Table, Warnings } from "../../ui";
import { Evidence, formatChange, formatP, shareOrAmount } from "./Evidence";

interface Outlier {
  host: string;
  name: string;
  direction: "more" | "less";
  host_percent?: number;
  peers_percent?: number;
  /** Of heaps. */
  value?: number;
  peers?: number;
  change_percent?: number | null;
  p?: number | null;
  stack?: string[];
}

interface OutlierReport {
  warnings: string[];
  by: string;
  hosts: number;
  judged: boolean;
  rows: Outlier[];
}

const ownOf = (row: Outlier) => shareOrAmount(row.host_percent, row.value, "bytes");
const peersOf = (row: Outlier) => shareOrAmount(row.peers_percent, row.peers, "bytes");

const columnsFor = (by: string): Column<Outlier>[] => [
  { id: "host", title: by, width: 150, value: (row) => row.host },
  {
    id: "own",
    title: "Its own",
    numeric: true,
    width: 84,
    value: (row) => row.host_percent ?? row.value,
    cell: (row) => ownOf(row),
  },
  {
    id: "peers",
    title: "Peers",
    numeric: true,
    width: 76,
    value: (row) => row.peers_percent ?? row.peers,
    cell: (row) => peersOf(row),
  },
  {
    id: "points",
    title: "Points",
    numeric: true,
    width: 110,
    cell: (row) => <Points base={row.peers_percent} test={row.host_percent} />,
  },
  {
    id: "name",
    title: "Method",
    value: (row) => row.name,
    cell: (row) => <FrameName name={row.name} plain />,
  },
];

function OutlierEvidence({
  scope,
  report: { by, hosts },
  row,
}: {
  scope: Scope;
  report: OutlierReport;
  row: Outlier;
}) {
  const { selector, kind, span, matching } = scope;
  const base = sourceOf(narrow(matching, by, row.host, "!="), span);
  const test = sourceOf(narrow(matching, by, row.host), span);
  const facts: [string, string][] = [
    ["Its own", ownOf(row)],
    ["Its peers", peersOf(row)],
    ["Against the typical method", formatChange(row.change_percent)],
    ["p-value", formatP(row.p)],
  ];
  return (
    <Evidence
      name={row.name}
      badge={<Badge tone={row.direction === "more" ? "warning" : "info"}>{row.direction}</Badge>}
      says={`Among ${hosts} peers, ${row.host} spends ${row.direction} of its cost here than the others do.`}
      facts={facts}
      stack={row.stack}
    >
      <Button
        small
        icon="compare"
        href={href("/compare", {
          selector,
          kind,
          ...spanParams(span),
          mode: "sources",
          base,
          test,
          method: row.name,
        })}
      >
        Compare with its peers
      </Button>
    </Evidence>
  );
}

export function Outliers({ scope, labels }: { scope: Scope; labels: string[] }) {
  const { params } = useRoute();
  const by = params.among ?? "host";
  const outliers = useQuery<OutlierReport>("/views/outliers", {
    source: sourceOf(scope.matching, scope.span),
    by,
    limit: 0,
  });
  const options = [...new Set([by, ...labels])].map((value) => ({ value, label: `By ${value}` }));
  const draw = (report: OutlierReport) => {
    const row =
      report.rows.find(({ host, name }) => host === params.outlier && name === params.method) ??
      report.rows.at(0);
    if (!report.judged)
      return (
        <Empty title="Too few peers to judge">
          That takes 4 values of {report.by}, and there are {report.hosts}. Widen the selector, or
          choose another label.
        </Empty>
      );
    if (!row)
      return (
        <Empty icon="check" title={`None of the ${report.hosts} differs from its peers`}>
          Shares are compared, so one that is only busier is no outlier.
        </Empty>
      );
    return (
      <div class="beside verdicts">
        <div class="methods">
          <Table
            label="Outliers"
            columns={columnsFor(report.by)}
            rows={report.rows}
            onRow={({ host, name }) => push({ outlier: host, method: name })}
            selected={(each) => each === row}
          />
        </div>
        <OutlierEvidence scope={scope} report={report} row={row} />
      </div>
    );
  };
  return (
    <Card
      flush
      class="stacks"
      title="Outliers"
      subtitle="Each is judged against the spread of its peers"
      actions={
        <Select label="Peers" value={by} options={options} onValue={(among) => push({ among })} />
      }
    >
      <Answer of={outliers}>
        {(report) => (
          <>
            <Warnings
              warnings={report.warnings.filter((warning) => !warning.startsWith("too few peers"))}
            />
            {draw(report)}
          </>
        )}
      </Answer>
    </Card>
  );
}
