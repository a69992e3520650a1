/** What a capture would reach and cost, and the button that starts it. */
import { useState } from "preact/hooks";

import { post, useAction, useLoad } from "../../api";
import { formatBytes, formatMs, plural, sentence } from "../../format";
import { navigate } from "../../route";
import {
  Badge,
  Button,
  Card,
  type Column,
  Confirm,
  Empty,
  ErrorNotice,
  ErrorState,
  lastingToast,
  Loading,
  Notice,
  Table,
  Warnings,
} from "../../ui";
import { DumpWarning, SettingChips } from "./marks";
import { conditionsOf, type Job, type Plan, type Settings, type Target } from "./model";

export interface JobBody {
  kind: string;
  selector: string;
  options: Settings;
  max_targets?: number | string;
  parallel?: number | string;
  ttl?: string;
}

/** A plan for a pause asks every agent, so typing must settle first. */
const SETTLE_MS = 250;

async function askForPlan(body: JobBody, signal: AbortSignal): Promise<Plan> {
  await new Promise((resolve) => setTimeout(resolve, SETTLE_MS));
  return post("/jobs", { ...body, dry_run: true }, {}, signal);
}

function Targets({ plan }: { plan: Plan }) {
  const columns: Column<Target>[] = [
    { id: "host", title: "Host", value: (row) => row.host },
    { id: "service", title: "Service", value: (row) => row.labels.service },
    { id: "pid", title: "PID", value: (row) => row.pid, numeric: true, width: 76 },
  ];
  if (plan.pauses)
    columns.push(
      {
        id: "pause",
        title: "Pause",
        help: "The agent's estimate",
        numeric: true,
        width: 80,
        value: (row) => row.estimate?.pause_ms,
        cell: (row) => formatMs(row.estimate?.pause_ms),
      },
      {
        id: "size",
        title: "File",
        help: "The agent's estimate",
        numeric: true,
        width: 90,
        value: (row) => row.estimate?.stored_bytes,
        cell: (row) => formatBytes(row.estimate?.stored_bytes),
      },
    );
  const refusals = plan.captures.filter(({ error }) => error);
  return (
    <>
      <div class="framed">
        <Table
          label="Matching processes"
          columns={columns}
          rows={plan.captures}
          rowHeight={30}
          maxHeight={214}
        />
      </div>
      {refusals.length > 0 && (
        <Notice tone="warning">
          <strong>{plural(refusals.length, "process", "processes")} would be left out</strong>
          {refusals.slice(0, 3).map(({ host, pid, error }) => (
            <p key={`${host}/${pid}`}>
              {host}, pid {pid}: {error}
            </p>
          ))}
        </Notice>
      )}
    </>
  );
}

function Outlook({ plan }: { plan: Plan }) {
  return (
    <>
      <Targets plan={plan} />
      <Warnings warnings={plan.warnings} />
      <h3 class="row">
        Expected cost {plan.pauses && <Badge tone="warning">pauses the process</Badge>}
      </h3>
      <ul class="costs">
        {plan.cost.map((line) => (
          <li key={line}>{line}</li>
        ))}
      </ul>
      <SettingChips settings={{ kind: plan.kind, ...plan.settings }} />
      {plan.kind === "dump" && <DumpWarning />}
    </>
  );
}

export function PlanCard({ body }: { body: JobBody }) {
  const [asking, setAsking] = useState(false);
  const starting = useAction();
  const key = body.selector.trim() ? JSON.stringify(body) : null;
  const { data: plan, error, loading, retry } = useLoad(key, (signal) => askForPlan(body, signal));
  const current = error || loading ? undefined : plan;
  const reached = plural(
    plan?.captures.filter((target) => !target.error).length ?? 0,
    "process",
    "processes",
  );

  const start = async () => {
    // Consent covers the processes that were shown, not any that have started since.
    const limit = plan?.pauses && { max_targets: plan.captures.length };
    const job = await post<Job & { warnings: string[] }>("/jobs", { ...body, ...limit });
    const unsaid = job.warnings.filter((warning) => !plan?.warnings.includes(warning));
    if (unsaid.length) lastingToast(unsaid.map(sentence).join(" "));
    navigate(`/jobs/${job.job}`);
  };

  return (
    <Card title="Before it starts" subtitle={current && reached} class="plan">
      {key === null ? (
        <Empty icon="search" title="Choose the processes">
          Type a selector such as <code>service=orders</code>. Its matches and the cost appear here.
        </Empty>
      ) : error ? (
        <ErrorState error={error} onRetry={retry} />
      ) : plan ? (
        <div class="answer" aria-busy={loading}>
          <Outlook plan={plan} />
        </div>
      ) : (
        <Loading label="Finding the processes…" />
      )}
      <ErrorNotice error={starting.error} />
      <Button
        variant="primary"
        icon="record"
        busy={starting.busy}
        disabled={!current?.captures.some((target) => !target.error)}
        onClick={() => (plan?.pauses ? setAsking(true) : starting.run(start))}
      >
        Start capture
      </Button>
      {asking && current && (
        <Confirm
          title={`Pause ${reached}?`}
          confirm="Pause and capture"
          danger
          onConfirm={start}
          onClose={() => setAsking(false)}
        >
          <p>
            {conditionsOf(current.settings).length
              ? "When the condition fires, a process"
              : "Each process"}{" "}
            answers nothing until its{" "}
            {current.kind === "dump" ? "dump is written" : "heap has been walked"}.{" "}
            {current.captures.length > 1 &&
              (body.parallel
                ? `Up to ${body.parallel} go at a time.`
                : "One of a service goes at a time.")}
          </p>
          <Targets plan={current} />
          {current.kind === "dump" && <DumpWarning />}
        </Confirm>
      )}
    </Card>
  );
}
