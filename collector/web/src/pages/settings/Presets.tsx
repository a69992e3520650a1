import { apiPath, del, put, useList } from "../../api";
import { useSession } from "../../session";
import { Badge, type Column, Confirm } from "../../ui";
import { Collection, type EditorProps, type RowDialogProps } from "./Collection";
import { optionalText, Text, useForm } from "./form";
import { KindFields, OptionChips, optionsToSend, type Preset } from "./KindFields";

const COLUMNS: Column<Preset>[] = [
  { id: "kind", title: "Kind", width: 110, value: ({ kind }) => kind },
  {
    id: "options",
    title: "Options",
    width: "15%",
    cell: ({ options }) => <OptionChips options={options} />,
  },
  { id: "description", title: "Description", value: ({ description }) => description },
  {
    id: "set_by",
    title: "Set by",
    width: 110,
    value: (preset) => preset.set_by,
    cell: (preset) => (preset.built_in ? <Badge>Built in</Badge> : preset.set_by),
  },
];

function Editor({ row, checkName, onSaved, onClose }: EditorProps<Preset>) {
  const [form, bind] = useForm({
    name: row?.name ?? "",
    description: row?.description ?? "",
    capture: { kind: row?.kind ?? "cpu", options: row?.options ?? {} },
  });
  const save = async () => {
    checkName(form.name);
    const { kind, options } = form.capture;
    const body = {
      kind,
      options: optionsToSend(options),
      description: optionalText(form.description),
    };
    onSaved(await put(apiPath`/presets/${form.name}`, body));
  };
  return (
    <Confirm
      title={row ? `Change ${row.name}` : "New preset"}
      confirm="Save"
      onConfirm={save}
      onClose={onClose}
      wide
    >
      <div class="pairs">
        <Text label="Name" {...bind("name")} required disabled={!!row} />
        <Text label="Description" {...bind("description")} />
      </div>
      <KindFields {...bind("capture")} main={["duration"]} withPresets />
    </Confirm>
  );
}

function Remover({ row, onDone, onClose }: RowDialogProps<Preset>) {
  const remove = () => del(apiPath`/presets/${row.name}`).then(onDone);
  return (
    <Confirm
      title={`Delete ${row.name}?`}
      confirm="Delete"
      danger
      onConfirm={remove}
      onClose={onClose}
    >
      <p>Schedules and triggers that were made from it keep their settings.</p>
    </Confirm>
  );
}

export function Presets() {
  const { isAdmin } = useSession();
  const mayChange = (preset: Preset) => isAdmin && !preset.built_in;
  return (
    <Collection
      noun="preset"
      title="Presets"
      about="A kind of capture and its options under one name."
      list={useList<Preset>("/presets", "presets")}
      columns={COLUMNS}
      mayCreate={isAdmin}
      mayChange={mayChange}
      mayRemove={mayChange}
      {...{ Editor, Remover }}
    />
  );
}
