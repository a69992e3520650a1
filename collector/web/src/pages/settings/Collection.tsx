/** A list of named things, with the dialogs that show, create, change and delete one. */
import type { ComponentChildren, ComponentType } from "preact";
import { useState } from "preact/hooks";

import type { Loaded } from "../../api";
import { useShortcuts } from "../../keys";
import { hrefWith, push, replace, useRoute } from "../../route";
import { Answer, Button, Card, type Column, Empty, Notice, Table, toast, Warnings } from "../../ui";

export interface EditorProps<Row> {
  /** Absent for a new one. */
  row?: Row;
  /** Throws when a new one would silently replace another. */
  checkName: (name: string) => void;
  onSaved: (answer: { warnings?: string[] }) => void;
  onClose: () => void;
}

export interface RowDialogProps<Row> {
  row: Row;
  onDone: () => void;
  onClose: () => void;
}

interface CollectionProps<Row> {
  noun: string;
  title: string;
  about: string;
  /** What to do when there are none. */
  advice?: ComponentChildren;
  list: Loaded<Row[]>;
  columns: Column<Row>[];
  mayCreate: boolean;
  mayChange: (row: Row) => boolean;
  mayRemove: (row: Row) => boolean;
  removal?: string;
  extraAction?: (row: Row) => ComponentChildren;
  Editor: ComponentType<EditorProps<Row>>;
  Remover: ComponentType<RowDialogProps<Row>>;
  Details?: ComponentType<RowDialogProps<Row>>;
}

const closeDialogs = () => replace({ new: null, edit: null, show: null });

export function Collection<Row extends { name: string }>(props: CollectionProps<Row>) {
  const { noun, list, mayCreate, mayChange, mayRemove, Editor, Remover, Details } = props;
  const { params } = useRoute();
  const [removing, setRemoving] = useState<Row>();
  const [warnings, setWarnings] = useState<string[]>();
  const create = () => push({ new: true });
  useShortcuts("Settings", mayCreate ? [{ key: "n", does: `New ${noun}`, run: create }] : []);

  const find = (name: string | undefined) => list.data?.find((row) => row.name === name);
  const [edited, shown] = [find(params.edit), find(params.show)];
  const named = params.edit ?? params.show;
  const finish = (done: string, said?: string[]) => {
    setWarnings(said);
    toast(`The ${noun} is ${done}`);
    list.retry();
  };
  const checkName = (name: string) => {
    if (!edited && find(name))
      throw new Error(`there is a ${noun} named '${name}' already; choose another name`);
  };

  const name: Column<Row> = {
    id: "name",
    title: "Name",
    width: "13%",
    value: (row) => row.name,
    cell: (row) => (
      <strong title={row.name}>
        {Details ? <a href={hrefWith({ show: row.name })}>{row.name}</a> : row.name}
      </strong>
    ),
  };
  const button = (icon: "edit" | "trash", label: string, onClick: () => void) => (
    <Button small variant="quiet" icon={icon} label={label} onClick={onClick} />
  );
  const actions: Column<Row> = {
    id: "actions",
    title: "Actions",
    untitled: true,
    width: props.extraAction ? 112 : 84,
    cell: (row) => (
      <span class="row-actions">
        {props.extraAction?.(row)}
        {mayChange(row) && button("edit", `Change ${row.name}`, () => push({ edit: row.name }))}
        {mayRemove(row) &&
          button("trash", `${props.removal ?? "Delete"} ${row.name}`, () => setRemoving(row))}
      </span>
    ),
  };
  const newButton = mayCreate && (
    <Button variant="primary" icon="plus" onClick={create}>
      New {noun}
    </Button>
  );

  return (
    <>
      <Warnings warnings={warnings} />
      {named && list.data && !find(named) && (
        <Notice tone="warning">
          There is no {noun} named {named}. It may have been deleted.
        </Notice>
      )}
      <Card title={props.title} subtitle={props.about} actions={newButton} flush class="collection">
        <Answer of={list}>
          {(rows) => (
            <Table
              label={props.title}
              columns={[name, ...props.columns, actions]}
              rows={rows}
              rowKey={(row) => row.name}
              rowHeight={40}
              sort={params.sort}
              onSort={(sort) => replace({ sort })}
              empty={<Empty title={`There are no ${noun}s yet`}>{props.advice}</Empty>}
            />
          )}
        </Answer>
      </Card>
      {list.data && (edited ? mayChange(edited) : params.new && mayCreate) && (
        <Editor
          key={edited?.name}
          row={edited}
          checkName={checkName}
          onSaved={(answer) => finish("saved", answer.warnings)}
          onClose={closeDialogs}
        />
      )}
      {shown && Details && <Details row={shown} onDone={list.retry} onClose={closeDialogs} />}
      {removing && (
        <Remover
          row={removing}
          onDone={() => finish("gone")}
          onClose={() => setRemoving(undefined)}
        />
      )}
    </>
  );
}
