/** The dialogs that save and delete a schedule, trigger or preset. */
import type { ComponentChildren } from "preact";

import { apiPath, del, put } from "../../api";
import { Confirm } from "../../ui";
import type { EditorProps, RowDialogProps } from "./Collection";
import { type Bound, Text } from "./form";

type Noun = "schedule" | "trigger" | "preset";
type Named = { name: string };

const pathOf = (noun: Noun, name: string) => apiPath`/${noun}s/${name}`;

interface SaveDialogProps extends EditorProps<Named> {
  noun: Noun;
  name: Bound<string>;
  /** What to save. It may throw, to say what is wrong. */
  body: () => object;
  /** The fields that stand in pairs with the name. */
  besideName: ComponentChildren;
  children: ComponentChildren;
}

export function SaveDialog(props: SaveDialogProps) {
  const { noun, name, row } = props;
  const save = async () => {
    props.checkName(name.value);
    props.onSaved(await put(pathOf(noun, name.value), props.body()));
  };
  return (
    <Confirm
      title={row ? `Change ${row.name}` : `New ${noun}`}
      confirm="Save"
      onConfirm={save}
      onClose={props.onClose}
      wide
    >
      <div class="pairs">
        <Text label="Name" {...name} required disabled={!!row} />
        {props.besideName}
      </div>
      {props.children}
    </Confirm>
  );
}

/** Makes a Collection's Remover. */
export function removerOf(noun: Noun, consequence: string) {
  return ({ row, onDone, onClose }: RowDialogProps<Named>) => (
    <Confirm
      title={`Delete ${row.name}?`}
      confirm="Delete"
      danger
      onConfirm={() => del(pathOf(noun, row.name)).then(onDone)}
      onClose={onClose}
    >
      <p>{consequence}</p>
    </Confirm>
  );
}
