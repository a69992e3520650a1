import "./captures.css";

import { formatBytes, formatMs, formatTime } from "../../format";
import { href, navigate, push, replace, useRoute } from "../../route";
import {
  Answer,
  Badge,
  Button,
  Card,
  type Column,
  Empty,
  Field,
  Icon,
  Input,
  SelectorInput,
  Table,
  Toolbar,
} from "../../ui";
import { StateBadge } from "../capture/marks";
import { type Capture, isContinuous, nameOf } from "../one/model";
import { useNewest } from "./paging";

function Remarks({ capture }: { capture: Capture }) {
  const { state, pinned, trigger, note, has_artefact } = capture;
  return (
    <span class="row">
      {state !== "done" && <StateBadge state={state} />}
      {pinned && <Badge tone="good">pinned</Badge>}
      {!has_artefact && <Badge>{isContinuous(capture) ? "continuous" : "file expired"}</Badge>}
      {trigger && (
        <Badge tone="warning" title="What fired it">
          <Icon name="bolt" size={12} />
          {trigger.condition}
        </Badge>
      )}
      <span class="clip" title={note ?? undefined}>
        {note}
      </span>
    </span>
  );
}

const COLUMNS: Column<Capture>[] = [
  {
    id: "at",
    title: "Started",
    width: 176,
    value: (row) => Date.parse(row.started_at),
    cell: (row) => (
      <a class="when" href={href(`/captures/${row.id}`)}>
        {formatTime(row.started_at)}
      </a>
    ),
  },
  { id: "kind", title: "Kind", width: 100, value: (row) => row.kind },
  { id: "name", title: "Service or file", width: "17%", value: nameOf },
  { id: "version", title: "Version", width: 100, value: (row) => row.labels.version },
  { id: "host", title: "Host", width: "11%", value: (row) => row.labels.host },
  {
    id: "length",
    title: "Length",
    numeric: true,
    width: 90,
    value: (row) => row.duration_ms,
    cell: (row) => formatMs(row.duration_ms || null),
  },
  {
    id: "size",
    title: "Size",
    numeric: true,
    width: 96,
    value: (row) => row.bytes,
    cell: (row) => formatBytes(row.bytes),
  },
  {
    id: "note",
    title: "Notes",
    value: (row) => row.note,
    cell: (row) => <Remarks capture={row} />,
  },
];

function textOf({ id, state, file_name, note, pinned, trigger, labels }: Capture): string {
  return [
    id,
    state,
    file_name,
    note,
    pinned ? "pinned" : "",
    trigger?.condition,
    ...Object.values(labels),
  ]
    .join(" ")
    .toLowerCase();
}

/** The collector answers these, so they wait for Enter. */
function Asked({ name, label, placeholder }: { name: string; label: string; placeholder: string }) {
  const value = useRoute().params[name];
  return (
    <Field label={label}>
      <Input
        key={value}
        class={`captures-${name}`}
        defaultValue={value}
        placeholder={placeholder}
        onChange={(event) => push({ [name]: event.currentTarget.value.trim() })}
      />
    </Field>
  );
}

export function CaptureList() {
  const { selector, since, until, contains, find = "", sort = "-at" } = useRoute().params;
  const { loaded, footer } = useNewest<Capture>("captures", { selector, since, until, contains });
  const words = find.toLowerCase().split(/\s+/);
  const empty =
    selector || since || until || contains || find ? (
      <Empty
        icon="search"
        title="No capture matches"
        action={<Button href={href("/captures")}>Clear the search</Button>}
      >
        It may also have expired.
      </Empty>
    ) : (
      <Empty title="Nothing is stored yet">
        Take a capture, or drop a profile on this page to import it.
      </Empty>
    );
  return (
    <>
      <Toolbar>
        <Field label="Selector" grow>
          <SelectorInput
            value={selector ?? ""}
            placeholder="service=orders,kind=heap"
            onValue={(text) => push({ selector: text })}
          />
        </Field>
        <Field label="Text" grow>
          <Input
            type="search"
            placeholder="in a note, file name or label"
            value={find}
            onValue={(text) => replace({ find: text })}
          />
        </Field>
        <Asked name="contains" label="With the method" placeholder="any part of its name" />
        <Asked name="since" label="Since" placeholder="7d, or a date" />
        <Asked name="until" label="Until" placeholder="now" />
      </Toolbar>
      <Card flush>
        <Answer of={loaded}>
          {({ rows }) => (
            <Table
              label="Captures"
              columns={COLUMNS}
              rows={
                find
                  ? rows.filter((row) => words.every((word) => textOf(row).includes(word)))
                  : rows
              }
              rowKey={(row) => row.id}
              sort={sort}
              onSort={(next) => replace({ sort: next })}
              onRow={(row) => navigate(`/captures/${row.id}`)}
              empty={empty}
            />
          )}
        </Answer>
        {footer}
      </Card>
    </>
  );
}
