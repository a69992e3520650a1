/** A new capture: what, from where and how, beside what that would do. */
import "./capture.css";

import { get, getAll, useLoad } from "../../api";
import { href, push, replace, useRoute } from "../../route";
import { useSession } from "../../session";
import { Answer, Button, Card, Empty, Field, Input, Page, SelectorInput } from "../../ui";
import { KindChooser } from "./KindChooser";
import type { Kind, Preset } from "./model";
import { givenOptions, OptionFields } from "./OptionFields";
import { type JobBody, PlanCard } from "./PlanCard";

/** The collector lets only admins take the others. */
const DELEGATED_KINDS = ["cpu", "wall"];

/** What is no whole number goes as typed, and the collector says what is wrong with it. */
const countOf = (text: string | undefined) => (text && /^\d+$/.test(text) ? Number(text) : text);

function Form({ kinds, presets }: { kinds: Kind[]; presets: Preset[] }) {
  const route = useRoute();
  const { kind: chosen = "cpu", selector = "", targets, parallel, ttl } = route.params;
  const preset = presets.find(({ name }) => name === chosen);
  const kind = kinds.find(({ name }) => name === (preset?.kind ?? chosen));
  const body: JobBody = {
    kind: chosen,
    selector,
    options: kind ? givenOptions(kind, route) : {},
    max_targets: countOf(targets),
    parallel: countOf(parallel),
    ttl,
  };
  return (
    <div class="capture-layout">
      <div class="stack">
        <Card title="Processes">
          <div class="capture-where">
            <Field label="Selector">
              <SelectorInput
                from="processes"
                value={selector}
                placeholder="service=orders"
                onValue={(text) => push({ selector: text })}
              />
            </Field>
            <Field label="At most">
              <Input
                value={targets ?? ""}
                inputMode="numeric"
                placeholder="all"
                onValue={(text) => replace({ targets: text })}
              />
            </Field>
            <Field label="At a time">
              <Input
                value={parallel ?? ""}
                inputMode="numeric"
                placeholder="auto"
                onValue={(text) => replace({ parallel: text })}
              />
            </Field>
            <Field label="Keep for">
              <Input
                value={ttl ?? ""}
                placeholder="as the rules say"
                onValue={(text) => replace({ ttl: text })}
              />
            </Field>
          </div>
        </Card>
        <KindChooser kinds={kinds} presets={presets} value={chosen} />
        {kind && <OptionFields kind={kind} kinds={kinds} preset={preset} />}
      </div>
      <PlanCard body={body} />
    </div>
  );
}

export function CapturePage() {
  const { canCapture, isAdmin } = useSession();
  const offer = useLoad(canCapture ? "offer" : null, async (signal) => {
    const [{ kinds }, presets] = await Promise.all([
      get<{ kinds: Kind[] }>("/kinds", {}, signal),
      getAll<Preset>("/presets", "presets", {}, signal),
    ]);
    const allowed = (kind: string) => isAdmin || DELEGATED_KINDS.includes(kind);
    return {
      kinds: kinds.filter(({ name }) => allowed(name)),
      presets: presets.filter(({ kind }) => allowed(kind)),
    };
  });
  return (
    <Page
      title="Capture"
      subtitle="From running processes, with no restart"
      actions={
        <Button icon="list" href={href("/jobs")}>
          Jobs
        </Button>
      }
    >
      {canCapture ? (
        <Answer of={offer}>{(data) => <Form {...data} />}</Answer>
      ) : (
        <Card>
          <Empty
            icon="lock"
            title="Your token may not capture"
            action={<Button href={href("/captures")}>See stored captures</Button>}
          >
            That takes the role admin, or a token made with <code>--allow-capture</code>.
          </Empty>
        </Card>
      )}
    </Page>
  );
}
