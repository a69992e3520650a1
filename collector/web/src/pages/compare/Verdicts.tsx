/** What `diff` says: the outcome, and each method's verdict. */
import { useMemo } from "preact/hooks";

import type { Loaded } from "../../api";
import { formatCount, formatValue, plural, sentence } from "../../format";
import { push, replace, useRoute } from "../../route";
import { FrameName, PANEL_HEIGHT, percent, Points, ROW } from "../../stacks/cells";
import { openMenuOfRow, searchFor, showSandwich } from "../../stacks/FrameMenu";
import { NO_ZOOM } from "../../stacks/shape";
import { chooseMethod } from "../../stacks/TopTable";
import { Answer, Badge, Button, type Column, Empty, Notice, Table, type Tone } from "../../ui";
import { Evidence, formatChange, formatP, shareOrAmount } from "./Evidence";

type Verdict = keyof typeof VERDICTS;

const VERDICTS = {
  regressed: {
    tone: "warning",
    says: "Its cost grew, and the growth is in this method rather than in what it calls.",
  },
  improved: {
    tone: "info",
    says: "Its cost fell, and the change is in this method rather than in what it calls.",
  },
  moved: {
    tone: "neutral",
    says: "Its cost came from, or went to, another name under the same caller, as after a rename or inlining.",
  },
  inconclusive: {
    tone: "neutral",
    says: "There is too little data, or its change stands out alone but not among so many methods.",
  },
  same: { tone: "neutral", says: "No change of its own was found." },
} satisfies Record<string, { tone: Tone; says: string }>;

interface DiffRow {
  name: string;
  verdict: Verdict;
  base: number;
  test: number;
  base_percent?: number;
  test_percent?: number;
  change_percent?: number | null;
  p?: number | null;
  stack?: string[];
  explained_by?: string;
}

interface DiffSide {
  units?: number;
  unit_of_evidence?: string;
}

export interface Diff {
  warnings: string[];
  unit: string;
  outcome: "passed" | "regressed" | "inconclusive";
  reason?: string;
  regressions: number;
  criteria?: { threshold_percent: number; min: number; significance: number | null };
  base: DiffSide;
  test: DiffSide;
  rows: DiffRow[];
}

const unitsOf = ({ units = 0, unit_of_evidence = "run" }: DiffSide) =>
  plural(units, unit_of_evidence);
const evidenceOf = ({ base, test }: Diff) => `${unitsOf(base)} against ${unitsOf(test)}`;

function VerdictBadge({ verdict }: { verdict: Verdict }) {
  return verdict === "same" ? (
    <span class="muted">same</span>
  ) : (
    <Badge tone={VERDICTS[verdict].tone}>{verdict}</Badge>
  );
}

export function Outcome({ diff }: { diff: Diff }) {
  const untested = diff.criteria?.significance === null;
  const toggle = (untested || diff.reason?.includes("--thresholds-only")) && (
    <Button small onClick={() => push({ "thresholds-only": !untested })}>
      {untested ? "Use statistics" : "Judge without statistics"}
    </Button>
  );
  const grounds = untested
    ? "Judged without statistics, so this may be chance."
    : `Judged on ${evidenceOf(diff)}.`;
  const worst = diff.rows[0];
  if (diff.outcome === "regressed")
    return (
      <Notice tone="warning" action={toggle}>
        <strong>{plural(diff.regressions, "method")} regressed.</strong>{" "}
        <FrameName name={worst.name} plain /> went from{" "}
        {shareOrAmount(worst.base_percent, worst.base, diff.unit)} to{" "}
        {shareOrAmount(worst.test_percent, worst.test, diff.unit)}. {grounds}
      </Notice>
    );
  if (diff.outcome === "passed")
    return (
      <Notice tone="good" action={toggle}>
        <strong>No regression was found.</strong> {grounds}
      </Notice>
    );
  return (
    <Notice action={toggle}>
      <strong>Inconclusive.</strong>{" "}
      {sentence(diff.reason?.replace(/ --thresholds-only.*/, "") ?? "")}
    </Notice>
  );
}

const columnsIn = (unit: string): Column<DiffRow>[] => [
  {
    id: "verdict",
    title: "Verdict",
    width: 116,
    value: (row) => Object.keys(VERDICTS).indexOf(row.verdict),
    cell: (row) => <VerdictBadge verdict={row.verdict} />,
  },
  {
    id: "base",
    title: "Base",
    numeric: true,
    width: 72,
    value: (row) => row.base_percent ?? row.base,
    cell: (row) => shareOrAmount(row.base_percent, row.base, unit),
  },
  {
    id: "test",
    title: "Test",
    numeric: true,
    width: 72,
    value: (row) => row.test_percent ?? row.test,
    cell: (row) => shareOrAmount(row.test_percent, row.test, unit),
  },
  {
    id: "points",
    title: "Points",
    help: "The change of its total share",
    numeric: true,
    width: 120,
    value: (row) => (row.test_percent ?? 0) - (row.base_percent ?? 0),
    cell: (row) => <Points base={row.base_percent} test={row.test_percent} />,
  },
  {
    id: "name",
    title: "Method",
    value: (row) => row.name,
    cell: (row) => <FrameName name={row.name} />,
  },
];

export function VerdictTable({
  diff,
  search,
  current,
}: {
  diff: Diff;
  search: RegExp | null;
  current?: string;
}) {
  const { order } = useRoute().params;
  const rows = useMemo(
    () => diff.rows.filter(({ name }) => search?.test(name) ?? true),
    [diff, search],
  );
  return (
    <div class="methods" onContextMenu={openMenuOfRow}>
      <Table
        label="Verdicts"
        columns={columnsIn(diff.unit)}
        rows={rows}
        rowKey={({ name }) => name}
        rowHeight={ROW}
        maxHeight={PANEL_HEIGHT}
        sort={order}
        onSort={(next) => replace({ order: next })}
        onRow={({ name }) => chooseMethod(name)}
        selected={({ name }) => name === current}
        empty={
          <Empty title="No method matches the search" icon="search">
            Shorten it, or press Escape in it.
          </Empty>
        }
      />
    </div>
  );
}

function RowEvidence({
  diff,
  row,
  trendLink,
}: {
  diff: Diff;
  row: DiffRow;
  trendLink?: (method: string) => string;
}) {
  const { unit, criteria } = diff;
  const least =
    criteria &&
    `${formatCount(criteria.threshold_percent)}% and ${formatValue(criteria.min, unit)}`;
  const says = (
    <>
      {VERDICTS[row.verdict].says}{" "}
      {row.explained_by && (
        <>
          What shows in it is the change of <FrameName name={row.explained_by} plain />.
        </>
      )}
    </>
  );
  const facts: [string, string | undefined][] = [
    ["Share", `${percent(row.base_percent)} → ${percent(row.test_percent)}`],
    ["Cost per capture", `${formatValue(row.base, unit)} → ${formatValue(row.test, unit)}`],
    ["Against the typical method", row.base === 0 ? "new" : formatChange(row.change_percent)],
    ["Evidence", evidenceOf(diff)],
    ["p-value", formatP(row.p)],
    ["Least that counts", least],
  ];
  return (
    <Evidence
      name={row.name}
      badge={<Badge tone={VERDICTS[row.verdict].tone}>{row.verdict}</Badge>}
      says={says}
      facts={facts}
      stack={row.stack}
    >
      <Button
        small
        icon="flame"
        onClick={() => push({ ...NO_ZOOM, panel: "flame", q: searchFor(row.name) })}
      >
        Find in the flame graph
      </Button>
      <Button small onClick={() => showSandwich(row.name)}>
        Callers and callees
      </Button>
      {trendLink && (
        <Button small href={trendLink(row.name)}>
          Trend
        </Button>
      )}
    </Evidence>
  );
}

interface VerdictsProps {
  diff: Loaded<Diff>;
  search: RegExp | null;
  trendLink?: (method: string) => string;
}

export function Verdicts({ diff, search, trendLink }: VerdictsProps) {
  const { method } = useRoute().params;
  return (
    <Answer of={diff}>
      {(report) => {
        const row = report.rows.find(({ name }) => name === method) ?? report.rows.at(0);
        return (
          <div class="beside verdicts">
            <VerdictTable diff={report} search={search} current={row?.name} />
            {row && <RowEvidence diff={report} row={row} trendLink={trendLink} />}
          </div>
        );
      }}
    </Answer>
  );
}
