/** The ways to choose two sides: ranges, versions, a baseline, or any two sources. */
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

import { type Loaded, useList } from "../../api";
import type { Span } from "../../charts/TimeChart";
import { plural } from "../../format";
import { describeSpan, parseSpan, sourceOf, spellSpan } from "../../history/range";
import { narrow, type Scope, spanParams, useLabelValues } from "../../history/scope";
import { SpanDialog } from "../../history/ScopeBar";
import {
  describeTrend,
  type Trend,
  TrendChart,
  TrendWarnings,
  useTrend,
} from "../../history/TrendChart";
import { href, push, useRoute } from "../../route";
import { NO_ZOOM } from "../../stacks/shape";
import { Answer, Button, Card, Empty, Field, Input, Select, Toolbar } from "../../ui";
import { Comparison } from "./Comparison";

type Side = "base" | "test";

const SIDES = {
  base: { title: "Base", colour: "--series-4" },
  test: { title: "Test", colour: "--series-3" },
};

function SideHead({ side, children }: { side: Side; children: ComponentChildren }) {
  return (
    <div class="chart-head">
      <h2>
        <i class="swatch" style={{ background: `var(${SIDES[side].colour})` }} />
        {SIDES[side].title}
      </h2>
      {children}
    </div>
  );
}

interface SideChartProps {
  side: Side;
  scope: Scope;
  trend: Loaded<Trend>;
  brush: Span | null;
  reach?: number;
  children?: ComponentChildren;
}

function SideChart({ side, scope, trend, brush, reach, children }: SideChartProps) {
  const [typing, setTyping] = useState(false);
  const { title, colour } = SIDES[side];
  const onBrush = (span: Span | null) => push({ [`${side}-range`]: spellSpan(span) });
  return (
    <Card flush>
      <SideHead side={side}>
        {children}
        <Button
          small
          variant="quiet"
          icon="clock"
          title="Drag on the chart, or type a range"
          onClick={() => setTyping(true)}
        >
          {describeSpan(brush ?? scope.span)}
        </Button>
        <span class="grow muted numeric">{trend.data && describeTrend(trend.data)}</span>
        <TrendWarnings trend={trend.data} />
      </SideHead>
      <TrendChart
        label={`${title} over time`}
        trend={trend}
        span={scope.span}
        colour="--series-8"
        reach={reach}
        brushes={brush ? [{ span: brush, colour }] : []}
        onBrush={onBrush}
      />
      {typing && (
        <SpanDialog
          title={`${title} range`}
          span={brush ?? scope.span}
          onSpan={onBrush}
          onClose={() => setTyping(false)}
        />
      )}
    </Card>
  );
}

function useSide(side: Side, selector: string | null, span: Span) {
  const { params } = useRoute();
  const trend = useTrend(selector, span, { metric: params.metric, blocked: params.blocked });
  return { side, trend, brush: parseSpan(params[`${side}-range`]) };
}

function trendLinkOf({ selector, kind, span }: Scope) {
  return (method: string) =>
    href("/explore", { selector, kind, ...spanParams(span), method, panel: "callers" });
}

/** Until the user brushes, the earlier half of the bars meets the later half. */
export function Ranges({ scope }: { scope: Scope }) {
  const { matching, span } = scope;
  const { trend, brush: baseBrush } = useSide("base", matching, span);
  const testBrush = parseSpan(useRoute().params["test-range"]);
  const points = trend.data?.points ?? [];
  const middle = points.length > 1 ? Date.parse(points[points.length >> 1].time) : NaN;
  const base = baseBrush ?? (middle > span[0] ? ([span[0], middle] as Span) : null);
  const test = testBrush ?? (middle < span[1] ? ([middle, span[1]] as Span) : null);
  return (
    <>
      <div class="charts">
        <SideChart side="base" scope={scope} trend={trend} brush={base} />
        <SideChart side="test" scope={scope} trend={trend} brush={test} />
      </div>
      {base && test ? (
        <Comparison
          base={sourceOf(matching, base)}
          test={sourceOf(matching, test)}
          trendLink={trendLinkOf(scope)}
        />
      ) : (
        trend.data && (
          <Card flush>
            <Empty icon="compare" title="All captures fall into one bar">
              Choose a shorter range, then drag over each chart.
            </Empty>
          </Card>
        )
      )}
    </>
  );
}

function TwoVersions({ scope, versions }: { scope: Scope; versions: string[] }) {
  const { params } = useRoute();
  const chosen = {
    base: params["base-version"] ?? versions.at(-2) ?? "",
    test: params["test-version"] ?? versions.at(-1) ?? "",
  };
  const selectorOf = (side: Side) => narrow(scope.matching, "version", chosen[side]);
  const sides = [
    useSide("base", selectorOf("base"), scope.span),
    useSide("test", selectorOf("test"), scope.span),
  ];
  const [base, test] = sides.map(({ side, brush }) =>
    sourceOf(selectorOf(side), brush ?? scope.span),
  );
  const points = sides.flatMap(({ trend }) => trend.data?.points ?? []);
  const highest = Math.max(0, ...points.map(({ value }) => value));
  return (
    <>
      <div class="charts">
        {sides.map((each) => (
          <SideChart key={each.side} scope={scope} reach={highest} {...each}>
            <Select
              label={`${SIDES[each.side].title} version`}
              value={chosen[each.side]}
              options={[...new Set([...versions, chosen[each.side]])]}
              onValue={(version) =>
                push({ [`${each.side}-version`]: version, [`${each.side}-range`]: null })
              }
            />
          </SideChart>
        ))}
      </div>
      <Comparison base={base} test={test} trendLink={trendLinkOf(scope)} />
    </>
  );
}

export function Versions({ scope }: { scope: Scope }) {
  const stored = useLabelValues("version", scope.matching, scope.span);
  return (
    <Answer of={stored}>
      {({ values }) => {
        const versions = values
          .map(({ value }) => value)
          .sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
        if (versions.length > 1) return <TwoVersions scope={scope} versions={versions} />;
        return (
          <Card flush>
            <Empty
              icon="compare"
              title={
                versions.length
                  ? `This range has only version ${versions[0]}`
                  : "These captures have no version label"
              }
            >
              Widen the range to take in the release before, and leave <code>version</code> out of
              the selector.
            </Empty>
          </Card>
        );
      }}
    </Answer>
  );
}

interface Baseline {
  name: string;
  source: string;
  captures: number;
}

function AgainstBaseline({ scope, baselines }: { scope: Scope; baselines: Baseline[] }) {
  const name = useRoute().params.baseline ?? "";
  const chosen = baselines.find((baseline) => baseline.name === name);
  const test = useSide("test", scope.matching, scope.span);
  const options = [...new Set([name, ...baselines.map((baseline) => baseline.name)])].map(
    (value) => ({ value, label: value || "Choose…" }),
  );
  return (
    <>
      <div class="charts">
        <Card flush>
          <SideHead side="base">
            <Select
              label="Baseline"
              value={name}
              options={options}
              onValue={(baseline) => push({ baseline })}
            />
          </SideHead>
          <p class="baseline-note muted">
            {chosen ? (
              <>
                {plural(chosen.captures, "capture")}, frozen from <code>{chosen.source}</code>
              </>
            ) : (
              "Choose the baseline to compare with."
            )}
          </p>
        </Card>
        <SideChart scope={scope} {...test} />
      </div>
      {name && (
        <Comparison
          base={`baseline:${name}`}
          test={sourceOf(scope.matching, test.brush ?? scope.span)}
          trendLink={trendLinkOf(scope)}
        />
      )}
    </>
  );
}

export function Baselines({ scope }: { scope: Scope }) {
  return (
    <Answer of={useList<Baseline>("/baselines", "baselines")}>
      {(baselines) =>
        baselines.length ? (
          <AgainstBaseline scope={scope} baselines={baselines} />
        ) : (
          <Card flush>
            <Empty
              icon="pin"
              title="There is no baseline yet"
              action={<Button href={href("/settings/baselines")}>Baselines</Button>}
            >
              A baseline freezes the profiles of a good release, so that they outlast retention.
            </Empty>
          </Card>
        )
      }
    </Answer>
  );
}

export function Sources() {
  const { params } = useRoute();
  const apply = (event: SubmitEvent) => {
    event.preventDefault();
    const form = new FormData(event.currentTarget as HTMLFormElement);
    push({
      ...NO_ZOOM,
      base: String(form.get("base")).trim(),
      test: String(form.get("test")).trim(),
    });
  };
  return (
    <>
      <form key={`${params.base} ${params.test}`} onSubmit={apply}>
        <Toolbar>
          <Field label="Base" grow>
            <Input mono required name="base" defaultValue={params.base} placeholder="job:12" />
          </Field>
          <Field label="Test" grow>
            <Input
              mono
              required
              name="test"
              defaultValue={params.test}
              placeholder="service=orders,host=canary@1h..now"
            />
          </Field>
          <Button type="submit">Compare</Button>
        </Toolbar>
      </form>
      {params.base && params.test ? (
        <Comparison base={params.base} test={params.test} />
      ) : (
        <Card flush>
          <Empty icon="compare" title="Name two sources">
            Each is <code>capture:ID</code>, <code>job:ID</code>, <code>baseline:NAME</code>, or a
            selector with an optional <code>@FROM..TO</code>.
          </Empty>
        </Card>
      )}
    </>
  );
}
