/** Two sources: the outcome, then the differential flame graph and the verdicts. */
import { useQuery } from "../../api";
import { useRoute } from "../../route";
import { Sandwich } from "../../stacks/Sandwich";
import { shapeQuery } from "../../stacks/shape";
import { flamePanel, type Panel, StackPanels, treePanel } from "../../stacks/StackPanels";
import { Answer, ErrorNotice, Notice } from "../../ui";
import { type Diff, Outcome, Verdicts, VerdictTable } from "./Verdicts";

/** A finding's link carries its schedule's, so that it gives the same verdicts. */
export const CRITERIA = ["threshold", "min", "significance", "thresholds-only"];

/** A side without captures, which the panels report. */
const NOT_FOUND = 404;

interface ComparisonProps {
  base: string;
  test: string;
  trendLink?: (method: string) => string;
}

export function Comparison({ base, test, trendLink }: ComparisonProps) {
  const { params } = useRoute();
  const criteria = Object.fromEntries(CRITERIA.map((name) => [name, params[name]]));
  const diff = useQuery<Diff>("/views/diff", {
    ...shapeQuery(),
    ...criteria,
    base,
    source: test,
    limit: 0,
  });
  const panels: Panel[] = [
    flamePanel,
    {
      id: "verdicts",
      label: "Verdicts",
      draw: ({ search }) => <Verdicts diff={diff} search={search} trendLink={trendLink} />,
    },
    treePanel,
    {
      id: "callers",
      label: "Callers and callees",
      draw: ({ query, search }) => (
        <Sandwich query={query}>
          <div>
            <Answer of={diff}>
              {(report) => <VerdictTable diff={report} search={search} current={params.method} />}
            </Answer>
          </div>
        </Sandwich>
      ),
    },
  ];
  // After an error the outcome would be of other sources.
  const judged = diff.error ? undefined : diff.data;
  return (
    <>
      {diff.error?.status !== NOT_FOUND && <ErrorNotice error={diff.error} onRetry={diff.retry} />}
      {!judged && diff.loading && (
        <div aria-busy="true">
          <Notice tone="neutral">Judging…</Notice>
        </div>
      )}
      {judged && (
        <div class={diff.stale ? "answer stale" : "answer"} aria-busy={diff.loading}>
          <Outcome diff={judged} />
        </div>
      )}
      <StackPanels source={test} base={base} panels={panels} moreWarnings={judged?.warnings} />
    </>
  );
}
