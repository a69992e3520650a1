import { useState } from "preact/hooks";

import { apiPath, put, useAction } from "../../api";
import { Button, Checkbox, Dialog, ErrorNotice, Field, SelectorInput } from "../../ui";
import type { EditorProps } from "./Collection";
import { DeletionReview } from "./DeletionReview";
import { Count, optionalCount, optionalText, Text, useForm } from "./form";

interface Limits {
  artefacts: string | null;
  profiles: string | null;
  max_bytes: number | null;
  keep_last: number | null;
}

export type Usage = Record<"captures" | "profile_bytes" | "artefacts" | "artefact_bytes", number>;

export interface Rule extends Limits {
  name: string;
  selector: string | null;
  ceiling: boolean;
  /** Without what the default rule fills in. */
  own: Limits;
  usage: Usage;
}

const PREFIXES = ["", "K", "M", "G", "T"];

/** As the command line does: 2G and 2GiB are binary, and 2GB is decimal. */
function parseSize(text: string): number | undefined {
  if (!text.trim()) return undefined;
  const [, number, prefix, ending] =
    /^\s*(\d+(?:\.\d+)?)\s*([KMGT]?)(I?B?)\s*$/.exec(text.toUpperCase()) ?? [];
  if (!number) throw new Error(`'${text}' is not a size; write it like 500M or 20GiB`);
  return Math.round(Number(number) * (ending === "B" ? 1000 : 1024) ** PREFIXES.indexOf(prefix));
}

/** Never rounded, so that saving a rule leaves its limit as it was. */
function exactSize(bytes: number | null | undefined): string {
  if (!bytes) return "";
  const power = PREFIXES.findLastIndex((_, index) => bytes % 1024 ** index === 0);
  return bytes / 1024 ** power + PREFIXES[power];
}

export function RuleEditor({ row, checkName, onSaved, onClose }: EditorProps<Rule>) {
  const [form, bind] = useForm({
    name: row?.name ?? "",
    selector: row?.selector ?? "",
    artefacts: row?.own.artefacts ?? "",
    profiles: row?.own.profiles ?? "",
    maxBytes: exactSize(row?.own.max_bytes),
    keepLast: String(row?.own.keep_last ?? ""),
    ceiling: row?.ceiling ?? false,
  });
  const [reviewed, setReviewed] = useState<object>();
  const reading = useAction();
  const isDefault = row?.name === "default";
  const placeholder = isDefault || form.ceiling ? "no limit" : "as the default rule";
  const review = async () => {
    checkName(form.name);
    setReviewed({
      selector: optionalText(form.selector),
      artefacts: optionalText(form.artefacts),
      profiles: optionalText(form.profiles),
      max_bytes: parseSize(form.maxBytes),
      keep_last: optionalCount(form.keepLast),
      ceiling: form.ceiling,
    });
  };
  if (reviewed)
    return (
      <DeletionReview
        title={`Save the rule ${form.name}?`}
        confirm={["Save", "Save and delete"]}
        change={(consent) => put(apiPath`/retention/rules/${form.name}`, reviewed, consent)}
        onDone={() => {
          onSaved({});
          onClose();
        }}
        onClose={() => setReviewed(undefined)}
      />
    );
  const footer = (
    <>
      <Button onClick={onClose}>Cancel</Button>
      <Button type="submit" variant="primary">
        Preview…
      </Button>
    </>
  );
  return (
    <Dialog
      title={row ? `Change ${row.name}` : "New rule"}
      onSubmit={() => reading.run(review)}
      {...{ footer, onClose }}
    >
      {!row && <Text label="Name" {...bind("name")} required />}
      {!isDefault && (
        <Field label="Selector" hint="Which captures">
          <SelectorInput {...bind("selector")} required />
        </Field>
      )}
      <div class="pairs">
        <Text
          label="Keep files for"
          hint="As in 12h, 7d or forever"
          placeholder={placeholder}
          required={isDefault}
          {...bind("artefacts")}
        />
        <Text
          label="Keep history for"
          hint="A capture goes with its profile"
          placeholder={placeholder}
          required={isDefault}
          {...bind("profiles")}
        />
        <Text
          label="Most bytes of files"
          hint="Beyond this the oldest go"
          placeholder={placeholder}
          {...bind("maxBytes")}
        />
        <Count label="Always keep the last" hint="Of each service and kind" {...bind("keepLast")} />
      </div>
      {!isDefault && (
        <Checkbox
          label="A ceiling: a maximum that beats pins, baselines and every other rule"
          checked={form.ceiling}
          onValue={bind("ceiling").onValue}
        />
      )}
      <ErrorNotice error={reading.error} />
    </Dialog>
  );
}
