import type { EditorProps } from "./Collection";
import { SaveDialog } from "./dialogs";
import {
  Count,
  labelsFromLines,
  labelsToLines,
  Lines,
  linesOf,
  More,
  optionalCount,
  optionalText,
  Text,
  useForm,
} from "./form";
import { KindFields, optionsToSend } from "./KindFields";
import { SelectorField, type Standing, type Target, WhenWhole } from "./standing";

export interface Trigger extends Standing {
  when: string[];
  count: number;
  fleet_limit: number | null;
  fleet_window: string | null;
  expires_at: string | null;
  fired: number;
  suppressed: number;
  last_fired_at: string | null;
  targets: Target[];
}

/** A trigger refuses these, or has a field of its own for them. */
const offers = (option: string) =>
  !["duration", "manual", "start-on", "stop-on", "count"].includes(option);

/** The API takes a lifetime, so keeping the end means asking for what is left of it. */
function timeLeft(expiresAt: string | null | undefined): string {
  if (!expiresAt) return "";
  const minutes = Math.ceil((Date.parse(expiresAt) - Date.now()) / 60_000);
  if (minutes <= 0) return "1d";
  const parts = {
    d: Math.floor(minutes / 1440),
    h: Math.floor(minutes / 60) % 24,
    m: minutes % 60,
  };
  return Object.entries(parts)
    .map(([unit, count]) => (count ? count + unit : ""))
    .join("");
}

function Form(props: EditorProps<Trigger>) {
  const { row } = props;
  const [form, bind] = useForm({
    name: row?.name ?? "",
    selector: row?.selector ?? "",
    when: row?.when.join("\n") ?? "",
    capture: { kind: row?.kind ?? "cpu", options: row?.settings ?? {} },
    count: String(row?.count ?? ""),
    fleetLimit: String(row?.fleet_limit ?? ""),
    fleetWindow: row?.fleet_window ?? "",
    expires: timeLeft(row?.expires_at),
    webhook: row?.webhook ?? "",
    labels: labelsToLines(row?.labels),
  });
  const body = () => ({
    kind: form.capture.kind,
    selector: form.selector,
    when: linesOf(form.when),
    options: optionsToSend(form.capture.options, offers),
    count: optionalCount(form.count),
    fleet_limit: optionalCount(form.fleetLimit),
    fleet_window: form.fleetLimit ? optionalText(form.fleetWindow) : undefined,
    expires: optionalText(form.expires),
    webhook: optionalText(form.webhook),
    labels: labelsFromLines(form.labels),
  });
  const examples =
    "One on each line, and any fires it: cpu>80%, rss>2G, gc-pause>200ms, request>2s, exception:REGEX, exit!=0";
  return (
    <SaveDialog
      {...props}
      noun="trigger"
      name={bind("name")}
      body={body}
      besideName={<SelectorField {...bind("selector")} />}
    >
      <Lines label="Conditions" hint={examples} {...bind("when")} required />
      <KindFields
        {...bind("capture")}
        main={["before", "after", "sustained"]}
        offers={offers}
        withPresets
        arms
      />
      <div class="pairs">
        <Count label="Firings for each process" placeholder="1" {...bind("count")} />
        <Text label="Expires in" placeholder="never" {...bind("expires")} />
      </div>
      <More title="Fleet limit, webhook and labels">
        <Count
          label="Fleet limit"
          hint="The most firings across all hosts"
          {...bind("fleetLimit")}
        />
        <Text
          label="Within"
          placeholder="1h"
          {...bind("fleetWindow")}
          disabled={!form.fleetLimit}
        />
        <Text
          label="Webhook"
          hint="Is told of each firing"
          placeholder="https://"
          {...bind("webhook")}
        />
        <Lines
          label="Labels"
          hint="For its captures; one KEY=VALUE on each line"
          {...bind("labels")}
        />
      </More>
    </SaveDialog>
  );
}

export function TriggerEditor(props: EditorProps<Trigger>) {
  if (!props.row) return <Form {...props} />;
  return (
    <WhenWhole<Trigger> collection="triggers" name={props.row.name} onClose={props.onClose}>
      {(whole) => <Form {...props} row={whole} />}
    </WhenWhole>
  );
}
