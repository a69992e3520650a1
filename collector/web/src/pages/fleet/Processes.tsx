import { formatBytes, sentence } from "../../format";
import { href, push, replace, useRoute } from "../../route";
import { selectorOf } from "../../selector";
import { Badge, type Column, Dialog, LabelChips, Notice, Stats, Table } from "../../ui";
import {
  activityColumn,
  formatCpu,
  healthColumn,
  NextSteps,
  nextStepsColumn,
  totalColumn,
} from "./cells";
import { problemsOf, type Process, type RuleState, totalOf } from "./model";

const keyOf = ({ host, pid }: Process) => `${host}/${pid}`;
const selectorFor = ({ host, pid }: Process) => selectorOf({ host, pid: String(pid) });

function Details({ process }: { process: Process }) {
  const { labels, usage, jobs, schedules, triggers } = process;
  const ruleLine = (kind: string) => (rule: RuleState) => (
    <div class="row" key={`${kind} ${rule.name}`}>
      <a href={href(`/settings/${kind}s`, { show: rule.name })}>
        The {kind} {rule.name}
      </a>
      <Badge>{rule.state}</Badge>
      <span class="muted">{rule.reason}</span>
    </div>
  );
  return (
    <Dialog
      title={`${labels.service ?? labels.process} on ${process.host}, pid ${process.pid}`}
      onClose={() => push({ show: null })}
      footer={<NextSteps selector={selectorFor(process)} />}
    >
      {problemsOf(process).map((problem) => (
        <Notice tone="warning" key={problem}>
          {sentence(problem)}
        </Notice>
      ))}
      <Stats
        items={[
          { label: "CPU", value: formatCpu(usage?.cpu_percent), note: "of one core" },
          { label: "Memory", value: formatBytes(usage?.rss_bytes), note: "resident" },
        ]}
      />
      <LabelChips labels={labels} />
      {jobs.map(({ id, kind, state }) => (
        <div class="row" key={id}>
          <a href={href(`/jobs/${id}`)}>
            The {kind} job {id}
          </a>
          <Badge>{state}</Badge>
        </div>
      ))}
      {schedules.map(ruleLine("schedule"))}
      {triggers.map(ruleLine("trigger"))}
    </Dialog>
  );
}

export function Processes({ processes }: { processes: Process[] }) {
  const { params } = useRoute();
  const shown = processes.find((process) => keyOf(process) === params.show);
  const columns: Column<Process>[] = [
    {
      id: "service",
      title: "Service",
      value: ({ labels }) => labels.service,
      cell: ({ labels }) => <strong>{labels.service}</strong>,
    },
    healthColumn((process) => [process]),
    { id: "host", title: "Host", value: ({ host }) => host },
    { id: "pid", title: "PID", numeric: true, width: 80, value: ({ pid }) => pid },
    { id: "version", title: "Version", width: 84, value: ({ labels }) => labels.version },
    { id: "runtime", title: "Runtime", width: 90, value: ({ labels }) => labels.runtime },
    totalColumn("cpu", processes, (process) => totalOf([process], "cpu_percent")),
    totalColumn("memory", processes, (process) => totalOf([process], "rss_bytes")),
    activityColumn((process) => [process]),
    nextStepsColumn(selectorFor, { compact: true }),
  ];
  return (
    <>
      <Table
        label="Processes"
        columns={columns}
        rows={processes}
        rowKey={keyOf}
        rowHeight={40}
        sort={params.sort ?? "service"}
        onSort={(sort) => replace({ sort })}
        onRow={(process) => push({ show: keyOf(process) })}
      />
      {shown && <Details process={shown} />}
    </>
  );
}
