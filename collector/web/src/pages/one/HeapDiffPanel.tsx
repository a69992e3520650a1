/** What grew between an earlier heap snapshot and this one, and what holds it. */
import { useQuery } from "../../api";
import { formatBytes, formatCount, formatTime, MISSING, signed } from "../../format";
import { href, push, useRoute } from "../../route";
import { selectorOf } from "../../selector";
import { Answer, Button, Card, type Column, Empty, Field, Select, Stats, Toolbar } from "../../ui";
import { TypesAndRoots } from "./HeapPanel";
import type { Capture, PanelProps } from "./model";
import { columnsOf, Report, useView } from "./Report";

const MAX_ROWS = 5000;
const MAX_CHOICES = 200;

interface Change {
  type: string;
  growth: number;
  bytes_delta: number;
  count_delta: number;
  test_count: number;
}

interface HeapDiff {
  base: { objects: number; bytes: number };
  test: { objects: number; bytes: number };
  rows: Change[];
  row_count: number;
}

const each = columnsOf<Change>();

function changeColumn(
  id: "growth" | "bytes_delta" | "count_delta",
  title: string,
  format: (size: number) => string,
  help?: string,
): Column<Change> {
  const cell = (row: Change) =>
    row[id] ? (
      <span class={row[id] > 0 ? "heap-grew" : "heap-shrank"}>{signed(row[id], format)}</span>
    ) : (
      MISSING
    );
  return { ...each.count(id, title, 108), help, cell };
}

const COLUMNS: Column<Change>[] = [
  { ...each.text("type", "Type"), mono: true },
  changeColumn("growth", "Growth", formatBytes, "With the framework objects that it owns"),
  changeColumn("bytes_delta", "Own size", formatBytes),
  changeColumn("count_delta", "Count", formatCount),
  each.count("test_count", "Now", 90),
];

function Growth({ base, source }: { base: string; source: string }) {
  return (
    <Report of={useView<HeapDiff>("diff", source, { base: `capture:${base}`, limit: MAX_ROWS })}>
      {({ base: before, test: now, rows, row_count }) => (
        <>
          <Stats
            items={[
              {
                label: "Size",
                value: signed(now.bytes - before.bytes, formatBytes),
                note: `${formatBytes(before.bytes)} to ${formatBytes(now.bytes)}`,
              },
              {
                label: "Objects",
                value: signed(now.objects - before.objects, formatCount),
                note: `${formatCount(before.objects)} to ${formatCount(now.objects)}`,
              },
              {
                label: "Types compared",
                value: formatCount(row_count),
                note: rows.length < row_count && `${formatCount(rows.length)} listed`,
              },
            ]}
          />
          <TypesAndRoots
            title="Growth by type"
            source={source}
            rows={rows}
            columns={COLUMNS}
            sort="-growth"
            empty="Nothing changed"
          />
        </>
      )}
    </Report>
  );
}

function Comparison({
  capture,
  all,
  source,
}: {
  capture: Capture;
  all: Capture[];
  source: string;
}) {
  const { params } = useRoute();
  const others = all.filter(
    ({ id, state }) => id !== capture.id && (state === "done" || state === "incomplete"),
  );
  const earlier = others.filter(
    ({ started_at }) => Date.parse(started_at) <= Date.parse(capture.started_at),
  );
  const { host, pid } = capture.labels;
  const usual =
    earlier.find(({ labels }) => labels.host === host && labels.pid === pid) ?? earlier[0];
  const base = params.base ?? usual?.id ?? "";
  const choices = others.map(({ id, started_at, labels, file_name }) => ({
    value: id,
    label: [formatTime(started_at), labels.host ?? file_name, labels.pid && `pid ${labels.pid}`]
      .filter(Boolean)
      .join(" · "),
  }));
  if (!choices.some(({ value }) => value === base))
    choices.unshift({ value: base, label: base || "Choose a snapshot" });
  const again = host && pid && (
    <Button href={href("/capture", { kind: "heap", selector: selectorOf({ host, pid }) })}>
      Take another
    </Button>
  );
  return (
    <>
      {others.length > 0 && (
        <Toolbar>
          <Field label="Compared with">
            <Select value={base} options={choices} onValue={(id) => push({ base: id })} />
          </Field>
        </Toolbar>
      )}
      {base ? (
        <Growth base={base} source={source} />
      ) : (
        <Card>
          <Empty icon="compare" title="There is no earlier snapshot of this service" action={again}>
            Take another in some minutes, and open its Growth tab.
          </Empty>
        </Card>
      )}
    </>
  );
}

export function HeapDiffPanel({ source, capture }: PanelProps) {
  const service = capture?.labels.service;
  const selector = selectorOf({ kind: "heap", ...(service && { service }) });
  const snapshots = useQuery<{ captures: Capture[] }>("/captures", {
    selector,
    limit: MAX_CHOICES,
  });
  return (
    <Answer of={snapshots}>
      {({ captures }) => capture && <Comparison capture={capture} all={captures} source={source} />}
    </Answer>
  );
}
