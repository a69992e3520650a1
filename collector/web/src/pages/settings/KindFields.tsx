/** A kind of capture and its options, as the collector lists them. */
import { useList, useQuery } from "../../api";
import { sentence } from "../../format";
import { Checkbox, ErrorNotice, Field, Notice, Select } from "../../ui";
import type { Kind, KindOption } from "../capture/model";
import { Lines, linesOf, More, Text } from "./form";

/** A flag is "true". */
export type Options = Record<string, string | string[]>;

export interface Capture {
  kind: string;
  options: Options;
}

export interface Preset extends Capture {
  name: string;
  description: string | null;
  built_in: boolean;
  set_by?: string;
}

interface KindFieldsProps {
  value: Capture;
  onValue: (capture: Capture) => void;
  /** Options that are not folded away. */
  main: string[];
  offers?: (option: string) => boolean;
  kinds?: string[];
  withPresets?: boolean;
  /** Saving leads to captures, so a kind that pauses needs consent. */
  arms?: boolean;
}

/** Without what is empty, or what `offers` hides. */
export function optionsToSend(options: Options, offers = (name: string) => !!name): Options {
  const entries = Object.entries(options).flatMap(([name, value]) => {
    const kept = Array.isArray(value) ? linesOf(value.join("\n")) : value.trim();
    return kept.length && offers(name) ? [[name, kept]] : [];
  });
  return Object.fromEntries(entries);
}

function OptionField(props: {
  spec: KindOption;
  value: Options[string];
  onValue: (value: Options[string]) => void;
}) {
  const { spec, onValue } = props;
  const label = spec.name[0].toUpperCase() + spec.name.slice(1).replaceAll("-", " ");
  const hint = sentence(spec.help).slice(0, -1);
  const shared = { label, hint, value: [props.value].flat().join("\n") };
  if (spec.choices) {
    const choices = [{ value: "", label: "Default" }, ...spec.choices];
    return (
      <Field label={label} hint={hint}>
        <Select value={shared.value} options={choices} onValue={onValue} />
      </Field>
    );
  }
  if (spec.repeats) return <Lines {...shared} onValue={(text) => onValue(text.split("\n"))} />;
  if (spec.value) return <Text {...shared} onValue={onValue} />;
  return (
    <div class="field">
      <Checkbox
        label={label}
        checked={shared.value === "true"}
        onValue={(on) => onValue(on ? "true" : "")}
      />
      <span class="field-hint">{hint}</span>
    </div>
  );
}

export function KindFields({
  value,
  onValue,
  main,
  offers,
  withPresets,
  ...props
}: KindFieldsProps) {
  const listed = useQuery<{ kinds: Kind[] }>("/kinds");
  const presets = useList<Preset>("/presets", "presets").data ?? [];
  const all = listed.data?.kinds ?? [];
  const kind = all.find(({ name }) => name === value.kind);
  const kinds = all.filter((each) => each === kind || (props.kinds?.includes(each.name) ?? true));
  const usable = withPresets
    ? presets.filter((preset) => kinds.some(({ name }) => name === preset.kind))
    : [];
  const choices = [
    ...kinds.map(({ name, summary }) => ({ value: name, label: `${name}: ${summary}` })),
    ...usable.map(({ name }) => ({ value: name, label: `Fill in from the preset ${name}` })),
  ];
  const choose = (chosen: string) => {
    const preset = usable.find(({ name }) => name === chosen);
    const taken = all.find(({ name }) => name === chosen)?.options.map(({ name }) => name) ?? [];
    const kept = optionsToSend(value.options, (name) => taken.includes(name));
    onValue({ kind: preset?.kind ?? chosen, options: preset?.options ?? kept });
  };
  const fields = (inMain: boolean) =>
    (kind?.options ?? [])
      .filter(({ name }) => (offers?.(name) ?? true) && main.includes(name) === inMain)
      .map((spec) => (
        <OptionField
          key={spec.name}
          spec={spec}
          value={value.options[spec.name] ?? ""}
          onValue={(next) =>
            onValue({ ...value, options: { ...value.options, [spec.name]: next } })
          }
        />
      ));
  return (
    <>
      <ErrorNotice error={listed.error} onRetry={listed.retry} />
      <div class="pairs" aria-busy={listed.loading}>
        <Field label="Kind">
          <Select value={value.kind} options={choices} onValue={choose} />
        </Field>
        {fields(true)}
      </div>
      {kind?.pauses && (
        <Notice tone="warning">
          Each {kind.name} capture pauses its process while it is taken.
          {kind.name === "dump" && " A dump holds the process's memory, secrets included."}
          {props.arms && (
            <p>
              <label class="checkbox">
                <input key={kind.name} type="checkbox" required />
                <span>Pause matching processes without asking again</span>
              </label>
            </p>
          )}
        </Notice>
      )}
      <More title="More capture options">{fields(false)}</More>
    </>
  );
}
