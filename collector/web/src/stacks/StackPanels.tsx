/**
 * A source's stacks as a flame graph, a table, a call tree, callers and callees, and lines of source.
 * The URL holds `panel`, `q`, `method`, `order`, the zooms, and the options of shape.ts.
 */
import "./stacks.css";

import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";

import type { Query } from "../api";
import { plural, sentence } from "../format";
import { push, useRoute } from "../route";
import { Answer, Button, Card, Empty, Notice, Tabs } from "../ui";
import { CallTree } from "./CallTree";
import { type Flame, type FlameReport, formatAmount, type Reading, useFlame } from "./flame";
import { FlameGraph } from "./FlameGraph";
import { FrameMenu } from "./FrameMenu";
import { exactPattern } from "./paths";
import { Sandwich } from "./Sandwich";
import { parseSearch, Search } from "./Search";
import { addPattern, NO_FILTERS, reshape, shapeQuery } from "./shape";
import { ShapeControls } from "./ShapeControls";
import { SourceLines } from "./SourceLines";
import { TopTable } from "./TopTable";

export interface PanelContext {
  /** The sources and the shape, for any stack view. */
  query: Query;
  search: RegExp | null;
  overview: Flame;
}

export interface Panel {
  id: string;
  label: string;
  invertible?: boolean;
  draw: (context: PanelContext) => ComponentChildren;
}

export const flamePanel: Panel = {
  id: "flame",
  label: "Flame graph",
  invertible: true,
  draw: ({ overview, search }) => (
    <div class="flame-panel">
      <FlameGraph label="Flame graph" overview={overview} search={search} />
    </div>
  ),
};

export const treePanel: Panel = {
  id: "tree",
  label: "Call tree",
  invertible: true,
  draw: ({ overview, search }) => <CallTree overview={overview} search={search} />,
};

const topPanel: Panel = {
  id: "top",
  label: "Top methods",
  draw: ({ query, search }) => <TopTable query={query} search={search} />,
};

const sandwichPanel: Panel = {
  id: "callers",
  label: "Callers and callees",
  draw: ({ query, search }) => (
    <Sandwich query={{ ...query, by: null }}>
      <TopTable query={{ ...query, by: null }} search={search} />
    </Sandwich>
  ),
};

const sourcePanel: Panel = {
  id: "source",
  label: "Source",
  draw: ({ query, search, overview }) => (
    <SourceLines query={{ ...query, by: null }} shownWarnings={overview.report.warnings}>
      <TopTable query={{ ...query, by: null }} search={search} />
    </SourceLines>
  ),
};

const describeReading = ({ samples = 0, captures = 0 }: Partial<Reading>) =>
  `${plural(Math.round(samples), "sample")}, ${plural(captures, "capture")}`;

function summaryOf(report: FlameReport): string {
  if (report.base && report.test)
    return `Base: ${describeReading(report.base)} · Test: ${describeReading(report.test)}`;
  if (report.unit === "samples") return describeReading(report);
  return `${formatAmount(report.total ?? 0, report.unit)} in ${describeReading(report)}`;
}

/** Where a warning advises folding, as it does for unnamed frames, a button does it. */
function StackWarnings({ warnings }: { warnings: string[] }) {
  const folded = useRoute().all("fold");
  const advised = /--fold '([^']+)'/.exec(warnings.join())?.[1];
  if (!warnings.length) return null;
  const action = advised && !folded.includes(advised) && (
    <Button small onClick={() => addPattern("fold", advised)}>
      Fold them
    </Button>
  );
  return (
    <div class="stack-warnings">
      <Notice tone="warning" action={action}>
        {warnings.map((warning) => (
          <p key={warning}>{sentence(warning)}</p>
        ))}
      </Notice>
    </div>
  );
}

function NoSamples({ report }: { report: FlameReport }) {
  const { params } = useRoute();
  const button = (label: string, changes: Query) => (
    <Button onClick={() => reshape(changes)}>{label}</Button>
  );
  if (report.warnings.some((warning) => warning.includes("--blocked")))
    return (
      <Empty
        title="Every thread was waiting"
        action={button("Show blocked time", { blocked: true })}
      >
        Nothing ran on a CPU, and waiting samples are left out.
      </Empty>
    );
  if (params.include || params.exclude || params.focus)
    return (
      <Empty title="The filters leave no stack" action={button("Clear the filters", NO_FILTERS)}>
        A stack must match every pattern that keeps, and none that drops.
      </Empty>
    );
  return (
    <Empty title="These captures have no stacks">
      Choose another metric, or capture a kind with stacks, such as cpu or alloc.
    </Empty>
  );
}

export interface StackPanelsProps {
  source: string;
  /** Makes the graphs differential. Give `panels` too, since the tables are of one source. */
  base?: string;
  /** What "Split by" offers. */
  splits?: string[];
  panels?: Panel[];
  /** Warnings that the page shows already. */
  shownWarnings?: readonly string[];
  /** Those of the page's other views of these sources. */
  moreWarnings?: readonly string[];
}

export function StackPanels(props: StackPanelsProps) {
  const {
    source,
    base,
    splits = ["thread"],
    moreWarnings = [],
    panels = [flamePanel, topPanel, treePanel, sandwichPanel, sourcePanel],
  } = props;
  const { params, all } = useRoute();
  const panel = panels.find(({ id }) => id === params.panel) ?? panels[0];
  const searched = useMemo(() => parseSearch(params.q ?? ""), [params.q]);

  const query: Query = { ...shapeQuery(), source, base };
  // A comparison keeps shares of the whole, or a focus would hide the method's own growth.
  if (!base) {
    const include = [...all("include"), ...(params.focus ? [exactPattern(params.focus)] : [])];
    Object.assign(query, { include, by: params.by, "fold-percent": params["fold-percent"] });
  }
  const flame = useFlame({ ...query, focus: params.focus, invert: !!params.invert });
  const report = flame.data?.report;

  return (
    <Card flush class="stacks">
      <Tabs
        label="Views of the stacks"
        tabs={panels}
        value={panel.id}
        onValue={(id) => push({ panel: id })}
      >
        <Search searched={searched} flame={flame.stale ? undefined : flame.data} />
      </Tabs>
      <ShapeControls
        report={report}
        compares={!!base}
        splits={splits}
        invertible={!!panel.invertible}
      >
        {report && !flame.stale && summaryOf(report)}
      </ShapeControls>
      <Answer of={flame}>
        {(overview) => (
          <>
            <StackWarnings
              warnings={[...new Set([...overview.report.warnings, ...moreWarnings])].filter(
                (warning) => !props.shownWarnings?.includes(warning),
              )}
            />
            <div key={panel.id} role="tabpanel" aria-label={panel.label}>
              {overview.tree.total(0) > 0 ? (
                panel.draw({ query, overview, search: searched.pattern })
              ) : (
                <NoSamples report={overview.report} />
              )}
            </div>
          </>
        )}
      </Answer>
      <FrameMenu hasSource={panels.includes(sourcePanel)} />
    </Card>
  );
}
