/** One job: the progress of each target, the commands that drive it, and then its results. */
import { useState } from "preact/hooks";

import { apiPath, post, useAction } from "../../api";
import { formatBytes, formatMs, formatTime, plural } from "../../format";
import { parseDuration } from "../../history/range";
import { href, useRoute } from "../../route";
import { useSession } from "../../session";
import {
  Answer,
  Button,
  Card,
  type Column,
  Confirm,
  ErrorNotice,
  Meter,
  Notice,
  Page,
  Table,
} from "../../ui";
import { CapturesPage } from "../captures/CapturesPage";
import { DownloadButton, OpensWith } from "../one/Download";
import { JobResults } from "./JobResults";
import { DumpWarning, SettingChips, StateBadge } from "./marks";
import { conditionsOf, type Job, type Target } from "./model";
import { useUntilSettled } from "./polling";

const MAX_ERRORS_SHOWN = 5;

const isStored = ({ state }: Target) => state === "done" || state === "incomplete";

function Progress({ target, job }: { target: Target; job: Job }) {
  const elapsed = target.pause_ms
    ? `paused ${formatMs(target.pause_ms)}`
    : formatMs(target.elapsed_ms || null);
  // Such a job's duration is only a deadline.
  const openEnded = job.settings.manual || job.settings.ring || conditionsOf(job.settings).length;
  const share = target.id
    ? 1
    : openEnded
      ? 0
      : (target.elapsed_ms ?? 0) / (parseDuration(String(job.settings.duration)) || Infinity);
  return (
    <Meter share={share} tone={target.error ? "warning" : target.id ? "good" : "info"}>
      <span>{elapsed}</span>
    </Meter>
  );
}

function TargetTable({ job }: { job: Job }) {
  const columns: Column<Target>[] = [
    { id: "host", title: "Host", value: (row) => row.host },
    { id: "service", title: "Service", value: (row) => row.labels.service },
    { id: "pid", title: "PID", value: (row) => row.pid, numeric: true, width: 90 },
    {
      id: "state",
      title: "State",
      width: 130,
      value: (row) => row.state,
      cell: (row) => <StateBadge state={row.state} />,
    },
    {
      id: "progress",
      title: "Progress",
      numeric: true,
      width: 280,
      value: (row) => row.elapsed_ms,
      cell: (row) => <Progress target={row} job={job} />,
    },
    {
      id: "bytes",
      title: "Size",
      numeric: true,
      width: 100,
      value: (row) => row.bytes,
      cell: (row) => formatBytes(row.bytes || null),
    },
    {
      id: "actions",
      title: "Capture",
      untitled: true,
      width: 200,
      cell: ({ id }) =>
        id && (
          <div class="row-actions">
            <Button small href={href(`/captures/${id}`)}>
              Open
            </Button>
            <DownloadButton id={id} sensitive={job.kind === "dump"} small />
          </div>
        ),
    },
  ];
  return (
    <Table label="Targets" columns={columns} rows={job.captures} rowHeight={38} maxHeight={340} />
  );
}

function Commands({ job, onChange }: { job: Job; onChange: () => void }) {
  const { isAdmin, canCapture, name } = useSession();
  const [aborting, setAborting] = useState(false);
  const action = useAction();
  if (job.state !== "running" || !(isAdmin || (canCapture && job.created_by === name))) return null;

  const command = (verb: string) => post(apiPath`/jobs/${job.job}/${verb}`).then(onChange);
  const give = (verb: string) => () => action.run(() => command(verb));
  const anyIs = (state: string) => job.captures.some((target) => target.state === state);
  const conditions = conditionsOf(job.settings);
  const hasRingToCut = conditions.length > 0 && !!job.settings.ring;
  const idle = !action.busy && !job.targets_behind;
  return (
    <>
      <div class="row">
        {job.settings.manual && (
          <Button icon="play" disabled={!idle || !anyIs("waiting")} onClick={give("start")}>
            Record
          </Button>
        )}
        {(job.settings.manual || hasRingToCut) && (
          <Button
            icon="record"
            disabled={!idle || !(hasRingToCut || anyIs("recording"))}
            title="Store what is recorded, and stay attached"
            onClick={give("snapshot")}
          >
            Snapshot
          </Button>
        )}
        <Button
          icon="stop"
          disabled={action.busy}
          title="End now, and keep the data"
          onClick={give("stop")}
        >
          Stop
        </Button>
        <Button
          icon="trash"
          disabled={action.busy}
          title="End now, and drop the data"
          onClick={() => setAborting(true)}
        >
          Abort
        </Button>
        <span class="muted">
          {conditions.length > 0 && `Waiting for ${conditions.join(", ")}. `}
          The job goes on if you leave this page.
        </span>
      </div>
      <ErrorNotice error={action.error} />
      {aborting && (
        <Confirm
          title={`Abort job ${job.job}?`}
          confirm="Abort and drop"
          danger
          onConfirm={() => command("abort")}
          onClose={() => setAborting(false)}
        >
          <p>What is not stored yet is lost. Stop ends the job too, and keeps its data.</p>
        </Confirm>
      )}
    </>
  );
}

function Failures({ job }: { job: Job }) {
  const failed = job.captures.filter(({ error }) => error);
  if (!failed.length) return null;
  return (
    <Notice tone={job.failed ? "danger" : "warning"}>
      {failed.slice(0, MAX_ERRORS_SHOWN).map(({ id, host, pid, error }) => (
        <p key={id ?? `${host}/${pid}`}>
          <strong>
            {host}, pid {pid}:
          </strong>{" "}
          {error}
        </p>
      ))}
      {failed.length > MAX_ERRORS_SHOWN && (
        <p>
          <code>fleetprof job show {job.job}</code> lists the other{" "}
          {failed.length - MAX_ERRORS_SHOWN}.
        </p>
      )}
    </Notice>
  );
}

function againLink({ kind, selector, settings }: Job): string {
  const options = Object.entries(settings).map(([name, value]) => [`o.${name}`, value]);
  return href("/capture", { kind, selector, ...Object.fromEntries(options) });
}

function OneJob({ id }: { id: string }) {
  const { canCapture, isAdmin } = useSession();
  const loaded = useUntilSettled<Job>(apiPath`/jobs/${id}`, (job) => job.state !== "running");
  const known = loaded.data;
  return (
    <Page
      title={`Job ${id}`}
      subtitle={
        known && (
          <span class="row">
            <StateBadge state={known.state} />
            <span class="clip">
              {known.kind} of <code>{known.selector}</code>, by {known.created_by} at{" "}
              {formatTime(known.created_at)}
            </span>
          </span>
        )
      }
      actions={
        known &&
        canCapture && (
          <Button icon="refresh" href={againLink(known)}>
            Capture again
          </Button>
        )
      }
    >
      <Answer of={loaded}>
        {(job) => {
          const stored = job.captures.filter(isStored).flatMap((target) => target.id ?? []);
          return (
            <>
              <Commands job={job} onChange={loaded.retry} />
              <Failures job={job} />
              {job.kind === "dump" && <DumpWarning />}
              <Card
                flush
                class="job-targets"
                title={plural(job.targets, "target")}
                subtitle={<SettingChips settings={job.settings} />}
              >
                <TargetTable job={job} />
                {stored.length > 0 && isAdmin && (
                  <p class="card-note">
                    <OpensWith format={{ heap: "gcdump", dump: "dump" }[job.kind] ?? "nettrace"} />
                  </p>
                )}
              </Card>
              {stored.length > 0 && <JobResults job={job} stored={stored} />}
            </>
          );
        }}
      </Answer>
    </Page>
  );
}

export function JobPage() {
  const id = useRoute().segments[1];
  return id ? <OneJob key={id} id={id} /> : <CapturesPage list="jobs" />;
}
