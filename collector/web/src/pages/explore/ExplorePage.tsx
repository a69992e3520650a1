/** Any stretch of history: a time chart to choose it on, and its stacks. */
import type { Span } from "../../charts/TimeChart";
import { WithCaptures } from "../../history/WithCaptures";
import { describeSpan, parseSpan, sourceOf, spellSpan } from "../../history/range";
import { type Scope, spanParams, useScope } from "../../history/scope";
import { CopyLink, ScopeBar, showSpan } from "../../history/ScopeBar";
import { describeTrend, TrendChart, TrendWarnings, useTrend } from "../../history/TrendChart";
import { href, push, useRoute } from "../../route";
import { FrameName } from "../../stacks/cells";
import { shapeQuery } from "../../stacks/shape";
import { StackPanels } from "../../stacks/StackPanels";
import { Button, Card, Empty, Loading, Page } from "../../ui";

interface ChartProps {
  scope: Scope;
  brush: Span | null;
}

const brushing = (brush: Span | null) => ({
  brushes: brush ? [{ span: brush }] : [],
  onBrush: (span: Span | null) => push({ range: spellSpan(span) }),
});

function WholeChart({ scope, brush }: ChartProps) {
  const { metric, blocked } = useRoute().params;
  const trend = useTrend(scope.matching, scope.span, { metric, blocked });
  return (
    <Card flush>
      <div class="chart-head">
        <h2>{trend.data ? describeTrend(trend.data) : "Over time"}</h2>
        <TrendWarnings trend={trend.data} />
        <span class="grow muted">{brush ? describeSpan(brush) : "Drag to choose a part"}</span>
        {brush && (
          <>
            <Button small onClick={() => showSpan(brush)}>
              Zoom in
            </Button>
            <Button
              small
              variant="quiet"
              icon="close"
              label="Clear the brush"
              onClick={() => push({ range: null })}
            />
          </>
        )}
      </div>
      <TrendChart label="Cost over time" trend={trend} span={scope.span} {...brushing(brush)} />
    </Card>
  );
}

function MethodChart({ scope, brush, method }: ChartProps & { method: string }) {
  const trend = useTrend(scope.matching, scope.span, { ...shapeQuery(), focus: method });
  return (
    <Card flush>
      <div class="chart-head">
        <h2 class="clip">
          <FrameName name={(!trend.stale && trend.data?.focus) || method} plain />
        </h2>
        <TrendWarnings trend={trend.data} />
        <span class="muted">{trend.data && describeTrend(trend.data)}</span>
        <span class="grow" />
        <Button
          small
          variant="quiet"
          icon="close"
          label="Close the trend"
          onClick={() => push({ method: null })}
        />
      </div>
      <TrendChart
        label={`Trend of ${method}`}
        trend={trend}
        span={scope.span}
        colour="--series-2"
        {...brushing(brush)}
      />
    </Card>
  );
}

function Stacks({ scope, labels }: { scope: Scope; labels: string[] }) {
  const splits = [...labels.filter((name) => name !== "kind"), "thread"];
  return <StackPanels source={sourceOf(scope.matching, scope.span)} splits={splits} />;
}

const EMPTY_BRUSH = (
  <Empty
    icon="clock"
    title="No capture started in the brushed range"
    action={<Button onClick={() => push({ range: null })}>Show the whole range</Button>}
  >
    Drag over the bars; between them nothing was captured.
  </Empty>
);

function History({ scope, brush }: ChartProps) {
  const { method } = useRoute().params;
  return (
    <>
      <div class="charts">
        <WholeChart scope={scope} brush={brush} />
        {method && <MethodChart scope={scope} brush={brush} method={method} />}
      </div>
      <WithCaptures scope={{ ...scope, span: brush ?? scope.span }} otherwise={EMPTY_BRUSH}>
        {(brushed, labels) => <Stacks scope={brushed} labels={labels} />}
      </WithCaptures>
    </>
  );
}

/** A brushed part is compared with all that came before it. */
function compareLink({ selector, kind, span }: Scope, brush: Span | null): string {
  const before = brush && brush[0] > span[0] ? spellSpan([span[0], brush[0]]) : null;
  return href("/compare", {
    selector,
    kind,
    ...spanParams(span),
    "base-range": before,
    "test-range": spellSpan(brush),
  });
}

export function ExplorePage() {
  const scope = useScope();
  const brush = parseSpan(useRoute().params.range);
  if (!scope)
    return (
      <Page title="Explore">
        <Loading />
      </Page>
    );
  const actions = (
    <>
      <Button icon="compare" href={compareLink(scope, brush)} title="Compare parts of this range">
        Compare…
      </Button>
      <CopyLink />
    </>
  );
  return (
    <Page title="Explore" subtitle={<ScopeBar scope={scope} />} actions={actions}>
      <WithCaptures scope={scope}>
        {(known) => <History scope={known} brush={brush} />}
      </WithCaptures>
    </Page>
  );
}
