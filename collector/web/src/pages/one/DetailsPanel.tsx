import type { ComponentChildren } from "preact";

import type { Loaded } from "../../api";
import {
  formatBytes,
  formatCount,
  formatMs,
  formatNs,
  formatPercent,
  formatTime,
} from "../../format";
import { Card, ErrorNotice, Loading, Table } from "../../ui";
import { listOf } from "../capture/model";
import { OpensWith } from "./Download";
import type { Capture } from "./model";
import { columnsOf } from "./Report";

export interface Info {
  complete: boolean;
  running_samples: number;
  providers: Record<string, number>;
  processes: { pid: number; name: string; command_line?: string }[];
  quality: Record<
    | "samples"
    | "events"
    | "lost_events"
    | "cut_stacks"
    | "frames"
    | "unnamed_frames"
    | "sampled_cpu_ns"
    | "kernel_cpu_ns",
    number
  > & { pause_ms?: number };
}

type Fact = [name: string, value: ComponentChildren];

/** Leaves out the facts that have no value. */
export function Facts({ facts }: { facts: Fact[] }) {
  return (
    <dl class="facts">
      {facts
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

function qualityFacts({ complete, quality, running_samples }: Info): Fact[] {
  return [
    ["Complete", complete ? "yes" : "no"],
    ["Samples", quality.samples && formatCount(quality.samples)],
    ["Events", quality.events && formatCount(quality.events)],
    ["Lost events", formatCount(quality.lost_events)],
    [
      "Cut stacks",
      running_samples && formatPercent(Math.min(1, quality.cut_stacks / running_samples)),
    ],
    ["Unnamed frames", quality.frames && formatPercent(quality.unnamed_frames / quality.frames)],
    ["CPU, sampled", quality.sampled_cpu_ns && formatNs(quality.sampled_cpu_ns)],
    ["CPU, by the kernel", quality.kernel_cpu_ns && formatNs(quality.kernel_cpu_ns)],
    ["Longest pause", quality.pause_ms && formatMs(quality.pause_ms)],
  ];
}

const keptUntil = (time: string | null, why: string | null) =>
  `${time ? formatTime(time) : "for ever"}${why ? ` (${why})` : ""}`;

const provider = columnsOf<{ name: string; count: number }>();

export function DetailsPanel({ capture, info }: { capture: Capture; info: Loaded<Info> }) {
  const settings = Object.entries(capture.settings ?? {}).map(([name, value]): Fact => [
    name,
    listOf(value).join(", "),
  ]);
  const processes = (info.data?.processes ?? []).map(({ pid, name, command_line }): Fact => [
    `pid ${pid}`,
    command_line || name,
  ]);
  const providers = Object.entries(info.data?.providers ?? {}).map(([name, count]) => ({
    name,
    count,
  }));
  return (
    <>
      <ErrorNotice error={info.error} onRetry={info.retry} />
      <div class="halves">
        <Card title="File">
          <Facts
            facts={[
              ["Capture", <code key="id">{capture.id}</code>],
              ["Name", capture.file_name],
              ["Format", capture.format],
              ["Size", formatBytes(capture.bytes)],
              [
                "SHA-256",
                <span key="sum" class="mono">
                  {capture.sha256}
                </span>,
              ],
              [
                "File kept until",
                capture.has_artefact &&
                  keptUntil(capture.artefact_expires_at, capture.artefact_why),
              ],
              ["Capture kept until", keptUntil(capture.expires_at, capture.why)],
            ]}
          />
          {capture.has_artefact && (
            <p class="muted">
              <OpensWith format={capture.format} />
            </p>
          )}
        </Card>
        {info.loading && <Loading />}
        {info.data && (
          <Card title="Quality">
            <Facts facts={qualityFacts(info.data)} />
          </Card>
        )}
        {settings.length + processes.length > 0 && (
          <Card title="Settings">
            <Facts facts={[...settings, ...processes]} />
          </Card>
        )}
        {providers.length > 0 && (
          <Card flush title="Providers">
            <Table
              label="Providers"
              columns={[provider.text("name", "Provider"), provider.count("count", "Events")]}
              rows={providers}
              sort="-count"
              rowHeight={28}
            />
          </Card>
        )}
      </div>
    </>
  );
}
