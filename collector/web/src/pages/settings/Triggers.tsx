import { useList } from "../../api";
import { formatCount, formatTime } from "../../format";
import { href } from "../../route";
import { useSession } from "../../session";
import { Ago, Card, type Column, Empty, Table } from "../../ui";
import { SettingChips } from "../capture/marks";
import { Collection, type RowDialogProps } from "./Collection";
import { removerOf } from "./dialogs";
import { REFRESH_MS, SCOPE_COLUMNS, StateBadge, TARGET_COLUMNS, WholeDialog } from "./standing";
import { type Trigger, TriggerEditor } from "./TriggerEditor";

interface Firing {
  at: string;
  host: string;
  condition: string;
  state: string;
  reason: string | null;
  capture: string | null;
}

const armedCount = ({ targets }: Trigger) =>
  targets.filter(({ state }) => state === "armed").length;

const COLUMNS: Column<Trigger>[] = [
  {
    id: "state",
    title: "State",
    width: 100,
    value: ({ state }) => state,
    cell: ({ state }) => <StateBadge state={state} />,
  },
  ...SCOPE_COLUMNS,
  { id: "when", title: "When", mono: true, value: ({ when }) => when.join(" or ") },
  {
    id: "armed",
    title: "Armed",
    help: "Of the processes that match",
    numeric: true,
    width: 90,
    value: armedCount,
    cell: (row) => `${formatCount(armedCount(row))} of ${formatCount(row.targets.length)}`,
  },
  { id: "fired", title: "Fired", numeric: true, width: 70, value: ({ fired }) => fired },
  {
    id: "last",
    title: "Last fired",
    width: 110,
    value: (row) => row.last_fired_at,
    cell: (row) => <Ago time={row.last_fired_at} />,
  },
  {
    id: "expires",
    title: "Expires",
    width: 100,
    value: (row) => row.expires_at,
    cell: (row) => (row.expires_at ? <Ago time={row.expires_at} /> : "never"),
  },
];

const FIRING_COLUMNS: Column<Firing>[] = [
  { id: "at", title: "Time", width: 166, cell: ({ at }) => formatTime(at) },
  { id: "host", title: "Host", width: 110, value: ({ host }) => host },
  { id: "condition", title: "Condition", mono: true, value: ({ condition }) => condition },
  { id: "state", title: "State", width: 120, cell: ({ state }) => <StateBadge state={state} /> },
  {
    id: "result",
    title: "Result",
    cell: ({ capture, reason }) =>
      capture ? <a href={href(`/captures/${capture}`)}>Open the capture</a> : reason,
  },
];

function Details({ row, onClose }: RowDialogProps<Trigger>) {
  const unmatched = (
    <Empty title="No process matches">Compare the selector with the labels on Fleet.</Empty>
  );
  return (
    <WholeDialog<Trigger & { firings: Firing[] }>
      collection="triggers"
      name={row.name}
      onClose={onClose}
    >
      {(whole) => (
        <>
          <p>
            Captures {whole.kind} of <code>{whole.selector}</code> when{" "}
            <code>{whole.when.join(" or ")}</code>. Set by {whole.set_by}{" "}
            <Ago time={whole.set_at} />.
          </p>
          <SettingChips settings={whole.settings} />
          <Card title="Processes" flush>
            <Table
              label="Processes"
              columns={TARGET_COLUMNS}
              rows={whole.targets}
              empty={unmatched}
              maxHeight={210}
            />
          </Card>
          {whole.firings.length > 0 && (
            <Card
              title="Latest firings"
              subtitle={`${formatCount(whole.suppressed)} suppressed by a limit`}
              flush
            >
              <Table
                label="Firings"
                columns={FIRING_COLUMNS}
                rows={whole.firings}
                maxHeight={210}
              />
            </Card>
          )}
        </>
      )}
    </WholeDialog>
  );
}

const Remover = removerOf("trigger", "It is disarmed everywhere. Its captures stay.");

export function Triggers() {
  const { isAdmin } = useSession();
  return (
    <Collection
      noun="trigger"
      title="Triggers"
      about="Captures that wait for trouble, and keep what led up to it."
      advice="A trigger on cpu>80% or gc-pause>200ms catches a spike that is over before anyone looks."
      list={useList<Trigger>("/triggers", "triggers", {}, { refreshMs: REFRESH_MS })}
      columns={COLUMNS}
      mayCreate={isAdmin}
      mayChange={() => isAdmin}
      mayRemove={() => isAdmin}
      Editor={TriggerEditor}
      {...{ Remover, Details }}
    />
  );
}
