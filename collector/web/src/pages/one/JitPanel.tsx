import { formatBytes, formatCount, formatMs } from "../../format";
import { Card, Empty, Stats, Table } from "../../ui";
import type { PanelProps } from "./model";
import { columnsOf, Report, shownOf, useView } from "./Report";

const MAX_ROWS = 2000;

interface Compiled {
  tier: string;
  duration_ms: number | null;
  il_bytes: number | null;
  native_bytes: number;
}
type Method = Compiled & { time_ms: number; tid: number; name: string };
type Tier = Compiled & { methods: number };
type Jit = Tier & { background_ms: number; rows: Method[]; row_count: number; tiers: Tier[] };

const method = columnsOf<Method>();
const METHOD_COLUMNS = [
  method.code("name", "Method"),
  method.text("tier", "Tier", 210),
  method.offset("time_ms", "Offset"),
  method.ms("duration_ms", "Took"),
  method.bytes("il_bytes", "IL"),
  method.bytes("native_bytes", "Native"),
];

const tier = columnsOf<Tier>();
const TIER_COLUMNS = [
  tier.text("tier", "Tier"),
  tier.count("methods", "Methods"),
  tier.ms("duration_ms", "Took"),
  tier.bytes("il_bytes", "IL"),
  tier.bytes("native_bytes", "Native"),
];

export function JitPanel({ source }: PanelProps) {
  return (
    <Report of={useView<Jit>("jit", source, { limit: MAX_ROWS })}>
      {(jit) =>
        jit.methods === 0 ? (
          <Card>
            <Empty title="Nothing was compiled">
              That is usual once a process is warm. <code>fleetprof record cpu -- COMMAND</code>{" "}
              captures its start.
            </Empty>
          </Card>
        ) : (
          <>
            <Stats
              items={[
                { label: "Methods compiled", value: formatCount(jit.methods) },
                {
                  label: "Threads waited for it",
                  value: formatMs(Math.max(0, (jit.duration_ms ?? 0) - jit.background_ms)),
                },
                { label: "In the background", value: formatMs(jit.background_ms) },
                { label: "Native code", value: formatBytes(jit.native_bytes) },
              ]}
            />
            <Card flush title="Tiers">
              <Table
                label="Tiers"
                columns={TIER_COLUMNS}
                rows={jit.tiers}
                sort="-duration_ms"
                rowHeight={28}
              />
            </Card>
            <Card
              flush
              title="Methods"
              subtitle={shownOf(jit.rows.length, jit.row_count, "slowest")}
            >
              <Table
                label="Compiled methods"
                columns={METHOD_COLUMNS}
                rows={jit.rows}
                sort="-duration_ms"
                rowHeight={28}
              />
            </Card>
          </>
        )
      }
    </Report>
  );
}
