import { useList } from "../../api";
import { useSession } from "../../session";
import { Badge, type Column } from "../../ui";
import { SettingChips } from "../capture/marks";
import { Collection, type EditorProps } from "./Collection";
import { removerOf, SaveDialog } from "./dialogs";
import { optionalText, Text, useForm } from "./form";
import { KindFields, optionsToSend, type Preset } from "./KindFields";

const COLUMNS: Column<Preset>[] = [
  { id: "kind", title: "Kind", width: 110, value: ({ kind }) => kind },
  {
    id: "options",
    title: "Options",
    width: "15%",
    cell: ({ options }) => <SettingChips settings={options} />,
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

function Editor(props: EditorProps<Preset>) {
  const { row } = props;
  const [form, bind] = useForm({
    name: row?.name ?? "",
    description: row?.description ?? "",
    capture: { kind: row?.kind ?? "cpu", options: row?.options ?? {} },
  });
  const body = () => ({
    kind: form.capture.kind,
    options: optionsToSend(form.capture.options),
    description: optionalText(form.description),
  });
  return (
    <SaveDialog
      {...props}
      noun="preset"
      name={bind("name")}
      body={body}
      besideName={<Text label="Description" {...bind("description")} />}
    >
      <KindFields {...bind("capture")} main={["duration"]} withPresets />
    </SaveDialog>
  );
}

const Remover = removerOf(
  "preset",
  "Schedules and triggers that were made from it keep their settings.",
);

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
