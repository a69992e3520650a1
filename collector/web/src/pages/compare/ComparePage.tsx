/** What changed: between ranges, versions or sources, against a baseline, or among peers. */
import "./compare.css";

import { useList } from "../../api";
import { WithCaptures } from "../../history/WithCaptures";
import { useScope } from "../../history/scope";
import { CopyLink, ScopeBar } from "../../history/ScopeBar";
import { push, useRoute } from "../../route";
import { NO_ZOOM } from "../../stacks/shape";
import { Loading, Page, Tabs } from "../../ui";
import { type Finding, Findings } from "./Findings";
import { Outliers } from "./Outliers";
import { Baselines, Ranges, Sources, Versions } from "./sides";

const FINDINGS_REFRESH_MS = 15_000;

/** Those without a `Scoped` do not use the selector and the range. */
const MODES = [
  { id: "ranges", label: "Two ranges", Scoped: Ranges },
  { id: "versions", label: "Versions", Scoped: Versions },
  { id: "baseline", label: "Baseline", Scoped: Baselines },
  { id: "sources", label: "Any two sources" },
  { id: "outliers", label: "Outliers", Scoped: Outliers },
  { id: "findings", label: "Findings" },
];

const NO_BRUSHES = { "base-range": null, "test-range": null };

export function ComparePage() {
  const { params } = useRoute();
  const { id, Scoped } = MODES.find((mode) => mode.id === params.mode) ?? MODES[0];
  const scope = useScope(!!Scoped);
  const findings = useList<Finding>(
    "/findings",
    "findings",
    {},
    { refreshMs: FINDINGS_REFRESH_MS },
  );
  const open = findings.data?.filter(({ cleared_at }) => !cleared_at).length;
  const tabs = MODES.map((mode) =>
    mode.id === "findings" && open ? { ...mode, count: open } : mode,
  );
  const bar = scope && (
    <ScopeBar scope={scope} forgets={{ "base-version": null, "test-version": null }} />
  );
  return (
    <Page title="Compare" subtitle={bar} actions={<CopyLink />}>
      <div class="compare-modes">
        <Tabs
          label="What to compare"
          tabs={tabs}
          value={id}
          onValue={(mode) => push({ ...NO_ZOOM, ...NO_BRUSHES, mode })}
        />
      </div>
      {id === "sources" && <Sources />}
      {id === "findings" && <Findings findings={findings} />}
      {Scoped && !scope && <Loading />}
      {Scoped && scope && (
        <WithCaptures scope={scope}>
          {(known, labels) => <Scoped scope={known} labels={labels} />}
        </WithCaptures>
      )}
    </Page>
  );
}
