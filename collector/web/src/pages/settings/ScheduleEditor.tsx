import { Field, Select } from "../../ui";
import type { EditorProps } from "./Collection";
import { SaveDialog } from "./dialogs";
import {
  Count,
  labelsFromLines,
  labelsToLines,
  Lines,
  More,
  optionalCount,
  optionalText,
  Text,
  useForm,
} from "./form";
import { KindFields, optionsToSend } from "./KindFields";
import { SelectorField, type Standing, WhenWhole } from "./standing";

export interface Schedule extends Standing {
  continuous: boolean;
  every: string | null;
  cron: string | null;
  timezone: string;
  jitter: string;
  budget: string | null;
  max_targets: number | null;
  parallel: number | null;
  watch: string | null;
  criteria: Record<string, string>;
  paused_reason: string | null;
  last_run_at: string | null;
  last_run_state: string | null;
  next_run_at: string | null;
  verdicts: { gate: string; comparison?: string; reason?: string }[] | null;
}

const CADENCES = [
  { value: "every", label: "At an interval" },
  { value: "cron", label: "By a cron line" },
  { value: "continuous", label: "Continuously" },
];
const CONTINUOUS_OPTIONS = ["duration", "buffer", "engine", "rate"];

function valuesOf(row?: Schedule) {
  return {
    name: row?.name ?? "",
    selector: row?.selector ?? "",
    capture: { kind: row?.kind ?? "cpu", options: row?.settings ?? {} },
    cadence: row?.continuous ? "continuous" : row?.cron ? "cron" : "every",
    every: row?.every ?? "1h",
    cron: row?.cron ?? "",
    timezone: row?.timezone ?? Intl.DateTimeFormat().resolvedOptions().timeZone,
    jitter: row && !row.continuous ? row.jitter : "",
    budget: row?.budget ?? "",
    maxTargets: String(row?.max_targets ?? ""),
    parallel: String(row?.parallel ?? ""),
    labels: labelsToLines(row?.labels),
    watch: row?.watch ?? "",
    webhook: row?.webhook ?? "",
    threshold: row?.criteria.threshold ?? "",
    min: row?.criteria.min ?? "",
    significance: row?.criteria.significance ?? "",
  };
}

type Values = ReturnType<typeof valuesOf>;

const offeredBy = (cadence: string) => (option: string) =>
  cadence === "continuous" ? CONTINUOUS_OPTIONS.includes(option) : option !== "manual";

function timingOf(form: Values) {
  if (form.cadence === "continuous") return { continuous: true, budget: optionalText(form.budget) };
  return {
    ...(form.cadence === "cron"
      ? { cron: form.cron, timezone: optionalText(form.timezone) }
      : { every: form.every }),
    jitter: optionalText(form.jitter),
    max_targets: optionalCount(form.maxTargets),
    parallel: optionalCount(form.parallel),
  };
}

function bodyOf(form: Values) {
  const { threshold, min, significance } = form;
  return {
    kind: form.capture.kind,
    selector: form.selector,
    options: optionsToSend(form.capture.options, offeredBy(form.cadence)),
    labels: labelsFromLines(form.labels),
    ...timingOf(form),
    watch: optionalText(form.watch),
    ...(form.watch.trim() && {
      webhook: optionalText(form.webhook),
      criteria: optionsToSend({ threshold, min, significance }),
    }),
  };
}

function Form(props: EditorProps<Schedule>) {
  const [form, bind] = useForm(valuesOf(props.row));
  const continuous = form.cadence === "continuous";
  const scope = (
    <>
      <SelectorField {...bind("selector")} />
      <Field label="When">
        <Select options={CADENCES} {...bind("cadence")} />
      </Field>
      {continuous && (
        <Text
          label="Budget"
          hint="The most that it may cost each process"
          placeholder="1%"
          {...bind("budget")}
        />
      )}
      {form.cadence === "every" && <Text label="Every" {...bind("every")} required />}
      {form.cadence === "cron" && (
        <div class="pairs">
          <Text label="Cron line" placeholder="0 3 * * *" {...bind("cron")} mono required />
          <Text label="Time zone" {...bind("timezone")} />
        </div>
      )}
    </>
  );
  return (
    <SaveDialog
      {...props}
      noun="schedule"
      name={bind("name")}
      body={() => bodyOf(form)}
      besideName={scope}
    >
      <KindFields
        {...bind("capture")}
        main={continuous ? [] : ["duration"]}
        offers={offeredBy(form.cadence)}
        kinds={continuous ? ["cpu", "wall"] : undefined}
        withPresets
        arms
      />
      <More title="Limits and labels">
        {!continuous && (
          <>
            <Count
              label="Most targets"
              hint="In each run; they take turns"
              {...bind("maxTargets")}
            />
            <Count label="At once" hint="How many are captured in parallel" {...bind("parallel")} />
            <Text label="Jitter" hint="The longest random delay of a run" {...bind("jitter")} />
          </>
        )}
        <Lines
          label="Labels"
          hint="For its captures; one KEY=VALUE on each line"
          {...bind("labels")}
        />
      </More>
      <div class="pairs">
        <Text
          label="Watch for regressions against"
          hint="previous-version, baseline:NAME, or nothing"
          {...bind("watch")}
          mono
        />
        {form.watch.trim() && (
          <>
            <Text
              label="Webhook"
              hint="Is told of each finding"
              placeholder="https://"
              {...bind("webhook")}
            />
            <div class="pairs">
              <Text label="Least change" placeholder="5%" {...bind("threshold")} />
              <Text label="Least cost" placeholder="100ms" {...bind("min")} />
            </div>
            <Text label="False discovery rate" placeholder="0.01" {...bind("significance")} />
          </>
        )}
      </div>
    </SaveDialog>
  );
}

export function ScheduleEditor(props: EditorProps<Schedule>) {
  if (!props.row) return <Form {...props} />;
  return (
    <WhenWhole<Schedule> collection="schedules" name={props.row.name} onClose={props.onClose}>
      {(whole) => <Form {...props} row={whole} />}
    </WhenWhole>
  );
}
