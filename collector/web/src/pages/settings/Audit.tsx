import { useState } from "preact/hooks";

import { useQuery } from "../../api";
import { formatTime, plural } from "../../format";
import { hrefWith, replace, useRoute } from "../../route";
import { Answer, Badge, Button, Card, type Column, Dialog, Empty, Input, Table } from "../../ui";

interface Entry {
  at: string;
  actor: string;
  address: string | null;
  action: string;
  subject: string;
  details: Record<string, unknown>;
}

const PAGE_ROWS = 1000;

function detailsOf({ details }: Entry): string {
  return Object.entries(details)
    .filter(([, value]) => value !== null)
    .map(([name, value]) => `${name}=${typeof value === "string" ? value : JSON.stringify(value)}`)
    .join("  ");
}

const COLUMNS: Column<Entry>[] = [
  { id: "at", title: "Time", width: 170, value: ({ at }) => at, cell: ({ at }) => formatTime(at) },
  { id: "actor", title: "Who", width: 130, value: ({ actor }) => actor },
  { id: "address", title: "From", width: 120, value: ({ address }) => address },
  {
    id: "action",
    title: "Action",
    width: 150,
    value: ({ action }) => action,
    cell: ({ action }) => (
      <Badge tone={action === "refused" ? "danger" : "neutral"}>{action}</Badge>
    ),
  },
  { id: "subject", title: "Subject", width: "19%", value: ({ subject }) => subject },
  { id: "details", title: "Details", mono: true, cell: detailsOf },
];

export function Audit() {
  const { params } = useRoute();
  const [opened, setOpened] = useState<Entry>();
  const page = useQuery<{ entries: Entry[]; next_cursor: string | null }>("/audit-entries", {
    limit: PAGE_ROWS,
    cursor: params.cursor,
  });
  const wanted = params.find?.toLowerCase() ?? "";
  const matches = (entry: Entry) =>
    [entry.actor, entry.address, entry.action, entry.subject, detailsOf(entry)]
      .join(" ")
      .toLowerCase()
      .includes(wanted);
  const older = page.data?.next_cursor;
  const actions = page.data && (
    <>
      <Input
        type="search"
        aria-label="Find"
        placeholder="Find in these entries"
        value={params.find ?? ""}
        onValue={(find) => replace({ find })}
      />
      {params.cursor && <Button href={hrefWith({ cursor: null })}>Newest</Button>}
      {older && <Button href={hrefWith({ cursor: older })}>Older</Button>}
    </>
  );
  return (
    <Card
      title="Audit log"
      subtitle="Who signed in, captured, downloaded, changed or deleted what."
      actions={actions}
      flush
    >
      <Answer of={page}>
        {({ entries }) => (
          <Table
            label="Audit log"
            columns={COLUMNS}
            rows={entries.filter(matches)}
            sort={params.sort}
            onSort={(sort) => replace({ sort })}
            onRow={setOpened}
            maxHeight="calc(100vh - 240px)"
            empty={
              <Empty
                title={`Nothing matches in ${plural(entries.length, "entry", "entries")}`}
                icon="search"
              >
                Change the search{older && ", or look at older entries"}.
              </Empty>
            }
          />
        )}
      </Answer>
      {opened && (
        <Dialog title={`${opened.action} by ${opened.actor}`} onClose={() => setOpened(undefined)}>
          <pre>{JSON.stringify(opened, null, 2)}</pre>
        </Dialog>
      )}
    </Card>
  );
}
