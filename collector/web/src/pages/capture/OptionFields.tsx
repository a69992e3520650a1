/** A field for each option that the API lists for a kind. The URL holds them as `o.NAME`. */
import { useState } from "preact/hooks";

import { sentence } from "../../format";
import { replace, type Route, useRoute } from "../../route";
import { Card, Checkbox, Field, Input, Select } from "../../ui";
import { type Kind, type KindOption, listOf, type Preset, type Settings } from "./model";

/** These only decide where a field goes; one that is in neither list is shown all the same. */
const FIRST = ["duration", "manual"];
const WAITING = [
  "stop-on",
  "start-on",
  "ring",
  "before",
  "after",
  "sustained",
  "count",
  "cooldown",
];

const paramOf = (option: KindOption) => `o.${option.name}`;

/** Only those that the kind takes, so that choosing another kind loses nothing typed. */
export function givenOptions(kind: Kind, route: Route): Settings {
  const given: Settings = {};
  for (const option of kind.options) {
    const values = route
      .all(paramOf(option))
      .map((value) => value.trim())
      .filter(Boolean);
    if (values.length) given[option.name] = option.repeats ? values : values[0];
  }
  return given;
}

function OptionField({ option, preset }: { option: KindOption; preset: Preset | undefined }) {
  const values = useRoute().all(paramOf(option));
  const set = (value: string | string[] | boolean) => replace({ [paramOf(option)]: value });
  const label = sentence(option.name.replaceAll("-", " ")).slice(0, -1);
  // The help of an option for one kind begins by naming that kind.
  const hint = sentence(option.help.replace(/^[a-z]+(, [a-z]+)*: /, ""));
  const inherited = listOf(preset?.options[option.name]).join(", ");

  if (option.value === null)
    return (
      <div class="field option-flag">
        <Checkbox
          label={label}
          checked={!!values.length || !!inherited}
          disabled={!!inherited}
          onValue={set}
        />
        <span class="field-hint">{hint}</span>
      </div>
    );
  if (option.choices) {
    const usual = { value: "", label: inherited ? `${inherited}, from the preset` : "Default" };
    return (
      <Field label={label} hint={hint}>
        <Select value={values[0] ?? ""} options={[usual, ...option.choices]} onValue={set} />
      </Field>
    );
  }
  const lines = option.repeats ? [...values, ""] : [values[0] ?? ""];
  return (
    <Field label={label} hint={hint}>
      {lines.map((line, index) => (
        <Input
          key={index}
          mono
          value={line}
          aria-label={index ? `${label} ${index + 1}` : label}
          placeholder={index ? "another" : inherited}
          onValue={(text) => set(lines.with(index, text))}
        />
      ))}
    </Field>
  );
}

interface GroupProps {
  options: KindOption[];
  preset: Preset | undefined;
}

function Fields({ options, preset }: GroupProps) {
  return (
    <div class="option-fields">
      {options.map((option) => (
        <OptionField key={option.name} option={option} preset={preset} />
      ))}
    </div>
  );
}

/** Opens by itself while any of its options applies, so that none does so unseen. */
function Folded({ title, ...group }: GroupProps & { title: string }) {
  const { params } = useRoute();
  const [opened, setOpened] = useState(false);
  const applies = group.options.some(
    (option) => params[paramOf(option)] ?? group.preset?.options[option.name],
  );
  if (!group.options.length) return null;
  return (
    <details
      class="option-group"
      open={opened || applies}
      onToggle={(event) => setOpened(event.currentTarget.open)}
    >
      <summary>{title}</summary>
      <Fields {...group} />
    </details>
  );
}

export function OptionFields({
  kind,
  kinds,
  preset,
}: {
  kind: Kind;
  kinds: Kind[];
  preset: Preset | undefined;
}) {
  const takers = (name: string) =>
    kinds.filter(({ options }) => options.some((option) => option.name === name));
  const groupOf = ({ name }: KindOption) => {
    // A pause has no length of its own, so its duration is how long to wait.
    if (WAITING.includes(name) || (kind.pauses && name === "duration")) return "waiting";
    const isOwn =
      takers(name).length <= kinds.length / 3 || (kind.name === "events" && name === "provider");
    return FIRST.includes(name) || isOwn ? "first" : "more";
  };
  const group = (which: string) => kind.options.filter((option) => groupOf(option) === which);
  const waiting = group("waiting").sort(
    (a, b) => WAITING.indexOf(a.name) - WAITING.indexOf(b.name),
  );
  return (
    <Card title="Options" subtitle={preset ? `${kind.name}, as in ${preset.name}` : kind.name}>
      <Fields options={group("first")} preset={preset} />
      <Folded title="Wait for a condition, or keep a ring" options={waiting} preset={preset} />
      <Folded title="More options" options={group("more")} preset={preset} />
    </Card>
  );
}
