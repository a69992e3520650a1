import { useState } from "preact/hooks";

import { push, useRoute } from "../../route";
import {
  Button,
  Card,
  Checkbox,
  type Column,
  Dialog,
  Empty,
  Field,
  Input,
  Table,
  Toolbar,
} from "../../ui";
import { Facts } from "./DetailsPanel";
import type { PanelProps } from "./model";
import { columnsOf, formatOffset, MethodName, Report, shownOf, useView } from "./Report";

const MAX_ROWS = 500;

interface EventType {
  provider: string;
  name: string;
}

interface TraceEvent extends EventType {
  time_ms: number;
  tid: number;
  fields?: Record<string, unknown> | null;
  /** Root first. */
  stack?: string[];
}

interface Events {
  rows: TraceEvent[];
  row_count: number;
  types: (EventType & { count: number })[];
}

const fieldsOf = (event: TraceEvent) =>
  Object.entries(event.fields ?? {}).map(([name, value]): [string, string] => [
    name,
    typeof value === "string" ? value : JSON.stringify(value),
  ]);

const type = columnsOf<Events["types"][number]>();
const TYPE_COLUMNS: Column<Events["types"][number]>[] = [
  {
    ...type.text("name", "Type"),
    cell: (row) => (
      <span title={`${row.provider}/${row.name}`}>
        {row.name} <span class="muted module">{row.provider}</span>
      </span>
    ),
  },
  type.count("count", "Count", 84),
];

const event = columnsOf<TraceEvent>();
const EVENT_COLUMNS: Column<TraceEvent>[] = [
  event.offset("time_ms", "Offset"),
  event.text("tid", "Thread", 80),
  event.text("name", "Name", 210),
  {
    id: "fields",
    title: "Fields",
    mono: true,
    cell: (row) =>
      fieldsOf(row)
        .map((field) => field.join("="))
        .join(" "),
  },
];

function EventDialog({ shown, onClose }: { shown: TraceEvent; onClose: () => void }) {
  return (
    <Dialog wide title={shown.name} onClose={onClose}>
      <div class="stack" tabIndex={0} role="group" aria-label="Fields and stack">
        <p class="muted">
          {shown.provider}, on thread {shown.tid} at {formatOffset(shown.time_ms)}
        </p>
        <Facts facts={fieldsOf(shown)} />
        {!!shown.stack?.length && (
          <ol class="frames" aria-label="Stack, innermost first">
            {shown.stack.toReversed().map((name, depth) => (
              <li key={depth} class="clip">
                <MethodName name={name} />
              </li>
            ))}
          </ol>
        )}
      </div>
    </Dialog>
  );
}

const FILTERS = [
  ["provider", "Provider", "any part"],
  ["name", "Name", "any part"],
  ["text", "In the fields", "any part"],
  ["thread", "Thread", "id or name"],
  ["from-offset", "From", "such as 2.5s"],
] as const;

export function EventsPanel({ source }: PanelProps) {
  const { params } = useRoute();
  const [shown, setShown] = useState<TraceEvent>();
  const filters = Object.fromEntries(
    [...FILTERS.map(([name]) => name), "last"].map((name) => [name, params[name]]),
  );
  const view = useView<Events>("events", source, { ...filters, stacks: true, limit: MAX_ROWS });
  const filtered = Object.values(filters).some(Boolean);
  const clear = () => push(Object.fromEntries(Object.keys(filters).map((name) => [name, ""])));
  return (
    <>
      <Toolbar>
        {FILTERS.map(([name, label, placeholder]) => (
          <Field key={name} label={label} grow>
            {/* Each answer reads the whole file, so it waits for Enter. */}
            <Input
              key={params[name]}
              defaultValue={params[name]}
              placeholder={placeholder}
              onChange={(change) => push({ [name]: change.currentTarget.value.trim() })}
            />
          </Field>
        ))}
        <Checkbox label="Latest" checked={!!params.last} onValue={(last) => push({ last })} />
        <Button disabled={!filtered} onClick={clear}>
          Clear
        </Button>
      </Toolbar>
      <Report of={view}>
        {({ rows, row_count, types }) =>
          rows.length ? (
            <div class="events-layout">
              <Card flush title="Types" subtitle={types.length}>
                <Table
                  label="Event types"
                  columns={TYPE_COLUMNS}
                  rows={types}
                  sort="-count"
                  rowHeight={28}
                  onRow={({ provider, name }) => push({ provider, name })}
                />
              </Card>
              <Card
                flush
                title="Events"
                subtitle={shownOf(rows.length, row_count, params.last ? "latest" : "first")}
              >
                <Table
                  label="Events"
                  columns={EVENT_COLUMNS}
                  rows={rows}
                  rowHeight={28}
                  onRow={setShown}
                />
              </Card>
            </div>
          ) : (
            <Card>
              <Empty title={filtered ? "The filters leave no event" : "No events"}>
                {filtered
                  ? "Clear or shorten them."
                  : "Add a provider to a capture to record its events."}
              </Empty>
            </Card>
          )
        }
      </Report>
      {shown && <EventDialog shown={shown} onClose={() => setShown(undefined)} />}
    </>
  );
}
