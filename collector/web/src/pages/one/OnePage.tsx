/** One stored capture: how far to trust it, and the views that fit its kind. */
import { apiPath, put, useAction } from "../../api";
import { formatBytes, formatCount, formatMs, formatTime, sentence } from "../../format";
import { href, navigate, useRoute } from "../../route";
import { useSession } from "../../session";
import {
  Answer,
  Badge,
  Button,
  Card,
  Empty,
  ErrorNotice,
  ErrorState,
  Icon,
  LabelChips,
  lastingToast,
  Loading,
  Notice,
  Page,
  Tabs,
  Warnings,
} from "../../ui";
import { DumpWarning, StateBadge } from "../capture/marks";
import { useUntilSettled } from "../capture/polling";
import { CapturesPage } from "../captures/CapturesPage";
import { Actions } from "./Actions";
import { DetailsPanel, type Info } from "./DetailsPanel";
import { type Capture, isContinuous, nameOf, type Trigger } from "./model";
import { formatOffset, SaidAbove, useView } from "./Report";
import { leadingView, viewsOf } from "./views";

function Fired({ trigger, pauses }: { trigger: Trigger; pauses: boolean }) {
  const { condition, at, offset_ms, value, unit, message, path } = trigger;
  return (
    <div class="notice tone-info" role="note">
      <Icon name="bolt" />
      <div class="grow">
        <strong>Fired by</strong> <code>{condition}</code>
        {at && ` at ${formatTime(at)}`}
        {offset_ms !== undefined && !pauses && `, ${formatOffset(offset_ms)} into the capture`}
        {value !== undefined && !message && `, at a value of ${formatCount(value)} ${unit ?? ""}`}
        {path && <p class="mono">{path}</p>}
        {message && <p class="mono">{message}</p>}
      </div>
    </div>
  );
}

const expiryOf = (capture: Capture) =>
  `The file expired at ${formatTime(capture.artefact_expires_at)} (${capture.artefact_why}).`;

function Circumstances({ capture }: { capture: Capture }) {
  const { state, error, trigger, note, sensitive, kind } = capture;
  const { isAdmin } = useSession();
  return (
    <>
      {state === "failed" && (
        <Notice tone="danger">
          <strong>This file could not be read, so it has no views.</strong>{" "}
          {sentence(error ?? "no reason is known")}
          {capture.has_artefact && (
            <p>It is kept as it arrived, and {isAdmin ? "you" : "an admin"} can download it.</p>
          )}
        </Notice>
      )}
      {state === "incomplete" && (
        <Notice tone="warning">
          <strong>This capture is incomplete.</strong> {error && sentence(error)}
        </Notice>
      )}
      {!capture.has_artefact && (
        <Notice>
          {isContinuous(capture) ? "A continuous capture keeps no file." : expiryOf(capture)}
          {state !== "failed" &&
            !sensitive &&
            (kind === "heap"
              ? " Its types and paths remain."
              : " Its stacks remain, without threads, times or events.")}
        </Notice>
      )}
      {sensitive && <DumpWarning />}
      {trigger && <Fired trigger={trigger} pauses={sensitive || kind === "heap"} />}
      {note && (
        <div class="notice tone-neutral" role="note" aria-label="Note">
          <Icon name="edit" />
          <p class="note">{note}</p>
        </div>
      )}
    </>
  );
}

function Views({ capture }: { capture: Capture }) {
  const source = `capture:${capture.id}`;
  const { params, path } = useRoute();
  const info = useView<Info>("info", capture.state === "failed" ? null : source);
  const views = viewsOf(capture);
  const readable = views.filter((view) => capture.has_artefact || !view.events);
  const tabs = [...views, { id: "details", label: "Details" }];
  const chosen =
    tabs.find(({ id }) => id === params.view)?.id ??
    leadingView(capture.kind, readable)?.id ??
    "details";
  const view = views.find(({ id }) => id === chosen);
  // A view of events gives those warnings that concern it, and none about samples.
  const warnings = (view?.events ? undefined : info.data?.warnings) ?? [];
  return (
    <SaidAbove.Provider value={warnings}>
      <Tabs
        label="Views"
        tabs={tabs}
        value={chosen}
        onValue={(id) => navigate(path, { view: id })}
      />
      <Warnings warnings={warnings} />
      {!view ? (
        <DetailsPanel capture={capture} info={info} />
      ) : readable.includes(view) ? (
        <view.Panel key={chosen} source={source} capture={capture} />
      ) : (
        <Card>
          <Empty icon="clock" title="This view needs the capture's file">
            {expiryOf(capture)} Pin a capture, or lengthen its rule in Settings, to keep the next
            one.
          </Empty>
        </Card>
      )}
    </SaidAbove.Provider>
  );
}

function Summary({ capture }: { capture: Capture }) {
  const facts = [
    formatTime(capture.started_at),
    capture.duration_ms && formatMs(capture.duration_ms),
    formatBytes(capture.bytes),
  ];
  return (
    <span class="row">
      <Badge tone="info">{capture.kind}</Badge>
      {capture.state !== "done" && <StateBadge state={capture.state} />}
      {capture.pinned && <Badge tone="good">pinned</Badge>}
      <span class="clip">{facts.filter(Boolean).join(" · ")}</span>
      {capture.job && <a href={href(`/jobs/${capture.job}`)}>Job&nbsp;{capture.job}</a>}
    </span>
  );
}

function OneCapture({ id }: { id: string }) {
  const path = apiPath`/captures/${id}`;
  const loaded = useUntilSettled<Capture>(path, ({ state }) => state !== "ingesting");
  const pinning = useAction();
  const pin = async () => {
    const { warnings } = await put<{ warnings?: string[] }>(`${path}/pin`);
    if (warnings?.length) lastingToast(warnings.map(sentence).join(" "));
    loaded.retry();
  };
  if (loaded.error?.status === 404)
    return (
      <Page
        title="No such capture"
        actions={<Button href={href("/captures")}>See stored captures</Button>}
      >
        <ErrorState error={loaded.error} />
      </Page>
    );
  const known = loaded.data;
  return (
    <Page
      title={known ? nameOf(known) : "Capture"}
      subtitle={known && <Summary capture={known} />}
      actions={
        known &&
        known.state !== "ingesting" && (
          <Actions capture={known} onChange={loaded.retry} onPin={() => pinning.run(pin)} />
        )
      }
    >
      <ErrorNotice error={pinning.error} />
      <Answer of={loaded}>
        {(capture) =>
          capture.state === "ingesting" ? (
            <Loading label="The collector is reading the file…" />
          ) : (
            <>
              <LabelChips
                labels={{
                  ...capture.labels,
                  ...(capture.file_name && !capture.job && { file: capture.file_name }),
                }}
                omit={["kind", "service"]}
              />
              <Circumstances capture={capture} />
              <Views capture={capture} />
            </>
          )
        }
      </Answer>
    </Page>
  );
}

export function OnePage() {
  const id = useRoute().segments[1];
  return id ? <OneCapture key={id} id={id} /> : <CapturesPage list="captures" />;
}
