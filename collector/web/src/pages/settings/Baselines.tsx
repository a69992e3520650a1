import { apiPath, del, put, useList } from "../../api";
import { formatBytes, formatCount, formatTime } from "../../format";
import { href } from "../../route";
import { useSession } from "../../session";
import { Ago, Button, type Column, Confirm, Field, Notice, SelectorInput } from "../../ui";
import { Collection, type EditorProps, type RowDialogProps } from "./Collection";
import { DeletionReview } from "./DeletionReview";
import { optionalText, Text, useForm } from "./form";

interface Baseline {
  name: string;
  kind: string;
  source: string;
  captures: number;
  bytes: number;
  since: string;
  until: string;
  expires_at: string | null;
  created_by: string;
}

const COLUMNS: Column<Baseline>[] = [
  { id: "kind", title: "Kind", width: 80, value: ({ kind }) => kind },
  { id: "source", title: "Source", mono: true, value: ({ source }) => source },
  {
    id: "captures",
    title: "Captures",
    numeric: true,
    width: 90,
    value: (row) => row.captures,
    cell: (row) => formatCount(row.captures),
  },
  {
    id: "bytes",
    title: "Size",
    numeric: true,
    width: 90,
    value: ({ bytes }) => bytes,
    cell: ({ bytes }) => formatBytes(bytes),
  },
  {
    id: "since",
    title: "From",
    width: 160,
    value: ({ since }) => since,
    cell: ({ since }) => formatTime(since),
  },
  {
    id: "until",
    title: "To",
    width: 160,
    value: ({ until }) => until,
    cell: ({ until }) => formatTime(until),
  },
  {
    id: "expires",
    title: "Expires",
    width: 90,
    cell: (row) => (row.expires_at ? <Ago time={row.expires_at} /> : "never"),
  },
  { id: "by", title: "Set by", width: 100, value: (row) => row.created_by },
];

function Editor({ row, checkName, onSaved, onClose }: EditorProps<Baseline>) {
  const [form, bind] = useForm({
    name: row?.name ?? "",
    source: row?.source ?? "",
    since: "",
    until: "",
  });
  const save = async () => {
    checkName(form.name);
    const range = { since: absolute(form.since), until: absolute(form.until) };
    onSaved(
      await put(apiPath`/baselines/${form.name}`, { source: form.source, replace: !!row }, range),
    );
  };
  return (
    <Confirm
      title={row ? `Change ${row.name}` : "New baseline"}
      confirm={row ? "Replace" : "Save"}
      danger={!!row}
      onConfirm={save}
      onClose={onClose}
    >
      {row ? (
        <Notice tone="warning">
          The profiles that it holds now are replaced, and cannot be brought back.
        </Notice>
      ) : (
        <Text label="Name" {...bind("name")} required />
      )}
      <Field label="Source" hint="A selector, capture:ID or job:ID">
        <SelectorInput {...bind("source")} placeholder="service=orders,version=1.4" required />
      </Field>
      <div class="pairs">
        <Text
          label="From"
          hint="As in 7d or 2026-03-01 14:00"
          placeholder="24h"
          {...bind("since")}
        />
        <Text label="To" placeholder="now" {...bind("until")} />
      </div>
    </Confirm>
  );
}

/** The collector would read a date without a zone in its own, not in the user's. */
function absolute(text: string): string | undefined {
  const [, day, time = "00:00"] =
    /^\s*(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d)?))?\s*$/.exec(text) ?? [];
  return (day && new Date(`${day}T${time}`).toJSON()) || optionalText(text);
}

function Remover({ row, onDone, onClose }: RowDialogProps<Baseline>) {
  return (
    <DeletionReview
      title={`Delete the baseline ${row.name}?`}
      confirm={["Delete", "Delete"]}
      change={(consent) => del(apiPath`/baselines/${row.name}`, consent)}
      {...{ onDone, onClose }}
    />
  );
}

export function Baselines() {
  const { isAdmin, canImport } = useSession();
  const compare = ({ name }: Baseline) => (
    <Button
      small
      variant="quiet"
      icon="compare"
      label={`Compare with ${name}`}
      href={href("/compare", { mode: "baseline", baseline: name })}
    />
  );
  return (
    <Collection
      noun="baseline"
      title="Baselines"
      about="Frozen sets of profiles to compare against, which outlive retention."
      advice="Freeze a good release's profiles, then compare later ones with it or have a schedule watch it."
      list={useList<Baseline>("/baselines", "baselines")}
      columns={COLUMNS}
      mayCreate={canImport}
      mayChange={() => canImport}
      mayRemove={() => isAdmin}
      extraAction={compare}
      {...{ Editor, Remover }}
    />
  );
}
