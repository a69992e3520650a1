import { apiPath, post, useAction, useList } from "../../api";
import { formatTime, MISSING, sentence } from "../../format";
import { href } from "../../route";
import { useSession } from "../../session";
import { Ago, Badge, Button, Card, type Column, Empty, ErrorNotice, Notice, Table } from "../../ui";
import { SettingChips } from "../capture/marks";
import { Collection, type RowDialogProps } from "./Collection";
import { removerOf } from "./dialogs";
import { type Schedule, ScheduleEditor } from "./ScheduleEditor";
import {
  REFRESH_MS,
  SCOPE_COLUMNS,
  StateBadge,
  type Target,
  TARGET_COLUMNS,
  WholeDialog,
} from "./standing";

interface Run {
  started_at: string;
  job: string | null;
  state: string;
  targets: number | null;
  done: number | null;
  note: string | null;
  error: string | null;
}

type Follower = Target & { cost_percent: number | null };
type Whole = Schedule & { runs: Run[]; targets?: Follower[] };

function cadenceOf({ continuous, budget, every, cron, timezone }: Schedule): string {
  if (continuous) return `Continuously, within ${budget}`;
  return every ? `Every ${every}` : `${cron} (${timezone})`;
}

const hasRegressed = ({ verdicts }: Schedule) => verdicts?.some(({ gate }) => gate === "regressed");

const COLUMNS: Column<Schedule>[] = [
  {
    id: "state",
    title: "State",
    width: 96,
    value: ({ state }) => state,
    cell: (row) => <StateBadge state={row.state} why={row.paused_reason} />,
  },
  ...SCOPE_COLUMNS,
  { id: "when", title: "When", width: 190, value: cadenceOf },
  {
    id: "last",
    title: "Last run",
    width: 170,
    value: (row) => row.last_run_at,
    cell: (row) => (
      <span class="row">
        {row.last_run_state && <StateBadge state={row.last_run_state} />}
        <Ago time={row.last_run_at} />
      </span>
    ),
  },
  {
    id: "next",
    title: "Next run",
    width: 96,
    value: (row) => row.next_run_at,
    cell: (row) => <Ago time={row.next_run_at} />,
  },
  {
    id: "watch",
    width: 160,
    title: "Watches",
    value: ({ watch }) => watch,
    cell: (row) => (
      <>
        {hasRegressed(row) && <Badge tone="danger">regressed</Badge>} {row.watch ?? MISSING}
      </>
    ),
  },
];

const RUN_COLUMNS: Column<Run>[] = [
  { id: "started", title: "Started", width: 170, cell: (run) => formatTime(run.started_at) },
  { id: "state", title: "State", width: 110, cell: ({ state }) => <StateBadge state={state} /> },
  {
    id: "job",
    title: "Job",
    width: 70,
    cell: ({ job }) => job && <a href={href(`/jobs/${job}`)}>{job}</a>,
  },
  {
    id: "done",
    title: "Done",
    numeric: true,
    width: 80,
    cell: (run) => `${run.done ?? 0} of ${run.targets ?? 0}`,
  },
  { id: "note", title: "Note", cell: (run) => run.error ?? run.note ?? "" },
];

const FOLLOWER_COLUMNS: Column<Follower>[] = [
  ...TARGET_COLUMNS,
  { id: "cost", title: "Cost %", numeric: true, width: 90, value: (row) => row.cost_percent },
];

function Details({ row, onClose }: RowDialogProps<Schedule>) {
  const nothing = (
    <Empty title="Nothing has run yet">Check that the selector matches a process on Fleet.</Empty>
  );
  return (
    <WholeDialog<Whole> collection="schedules" name={row.name} onClose={onClose}>
      {(whole) => (
        <>
          <p>
            {cadenceOf(whole)}: {whole.kind} of <code>{whole.selector}</code>. Set by {whole.set_by}{" "}
            <Ago time={whole.set_at} />.
          </p>
          <SettingChips settings={whole.settings} />
          {whole.paused_reason && <Notice tone="warning">Paused: {whole.paused_reason}</Notice>}
          {whole.verdicts?.map(({ gate, comparison, reason }, index) => (
            <Notice key={index} tone={gate === "regressed" ? "danger" : "neutral"}>
              <strong>{sentence(gate)}</strong> {comparison} {reason && `(${reason})`}
            </Notice>
          ))}
          <Card title={whole.targets ? "Processes" : "Latest runs"} flush>
            {whole.targets ? (
              <Table
                label="Processes"
                columns={FOLLOWER_COLUMNS}
                rows={whole.targets}
                empty={nothing}
                maxHeight={340}
              />
            ) : (
              <Table
                label="Runs"
                columns={RUN_COLUMNS}
                rows={whole.runs}
                empty={nothing}
                maxHeight={340}
              />
            )}
          </Card>
        </>
      )}
    </WholeDialog>
  );
}

const Remover = removerOf(
  "schedule",
  "Its running job is stopped. Its captures and findings stay.",
);

export function Schedules() {
  const { isAdmin } = useSession();
  const list = useList<Schedule>("/schedules", "schedules", {}, { refreshMs: REFRESH_MS });
  const toggling = useAction();
  const toggle = ({ name, state }: Schedule) => {
    const verb = state === "paused" ? "Resume" : "Pause";
    const change = () => post(apiPath`/schedules/${name}/${verb.toLowerCase()}`).then(list.retry);
    const icon = state === "paused" ? "play" : "pause";
    return (
      <Button
        small
        variant="quiet"
        icon={icon}
        label={`${verb} ${name}`}
        onClick={() => toggling.run(change)}
      />
    );
  };
  return (
    <>
      <ErrorNotice error={toggling.error} />
      <Collection
        noun="schedule"
        title="Schedules"
        about="Captures that repeat or never stop, and can watch for regressions."
        advice="A continuous cpu schedule on {} builds a history of every service for about 1% of its CPU."
        list={list}
        columns={COLUMNS}
        mayCreate={isAdmin}
        mayChange={() => isAdmin}
        mayRemove={() => isAdmin}
        extraAction={isAdmin ? toggle : undefined}
        Editor={ScheduleEditor}
        {...{ Remover, Details }}
      />
    </>
  );
}
