/** The state of a form, and the fields that several editors share. */
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

import type { Labels } from "../../selector";
import { Field, Input } from "../../ui";

export interface Bound<T> {
  value: T;
  onValue: (value: T) => void;
}

/** `bind("name")` gives a control its value and onValue. */
export function useForm<Values extends object>(initial: Values) {
  const [values, setValues] = useState(initial);
  const bind = <Key extends keyof Values>(key: Key): Bound<Values[Key]> => ({
    value: values[key],
    onValue: (value) => setValues((old) => ({ ...old, [key]: value })),
  });
  return [values, bind] as const;
}

interface TextProps extends Bound<string> {
  label: string;
  hint?: ComponentChildren;
  placeholder?: string;
  required?: boolean;
  disabled?: boolean;
  mono?: boolean;
}

export function Text({ label, hint, ...input }: TextProps) {
  return (
    <Field label={label} hint={hint}>
      <Input {...input} />
    </Field>
  );
}

export function Count({ label, hint, ...input }: TextProps) {
  return (
    <Field label={label} hint={hint}>
      <Input {...input} type="number" min={1} />
    </Field>
  );
}

/** One value on each line. */
export function Lines({ label, hint, value, onValue, placeholder, required }: TextProps) {
  return (
    <Field label={label} hint={hint}>
      <textarea
        class="input mono"
        rows={Math.min(value.split("\n").length, 6)}
        spellcheck={false}
        {...{ value, placeholder, required }}
        onInput={(event) => onValue(event.currentTarget.value)}
      />
    </Field>
  );
}

export function More({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <details class="more">
      <summary>{title}</summary>
      <div class="pairs">{children}</div>
    </details>
  );
}

/** An empty field is left out of the request. */
export const optionalText = (text: string) => text.trim() || undefined;
export const optionalCount = (text: string) => (text ? Number(text) : undefined);

export const linesOf = (text: string) => text.split("\n").flatMap((line) => line.trim() || []);

export function labelsToLines(labels: Labels = {}): string {
  return Object.entries(labels)
    .map((pair) => pair.join("="))
    .join("\n");
}

export function labelsFromLines(text: string): Labels {
  return Object.fromEntries(
    linesOf(text).map((line) => {
      const at = line.indexOf("=");
      if (at < 1) throw new Error(`the label '${line}' is not KEY=VALUE`);
      return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
    }),
  );
}
