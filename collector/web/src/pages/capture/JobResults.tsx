/** The report that fits a job's kind, over all its captures. */
import { SaidAbove } from "../one/Report";
import { StacksPanel } from "../one/StacksPanel";
import { leadingView, STACK_KINDS } from "../one/views";
import { Hottest, useHottest } from "./Hottest";
import type { Job } from "./model";

function StackResults({ source }: { source: string }) {
  const hottest = useHottest(source);
  return (
    <>
      <Hottest {...hottest} />
      <SaidAbove.Provider value={hottest.top.data?.warnings ?? []}>
        <StacksPanel source={source} />
      </SaidAbove.Provider>
    </>
  );
}

export function JobResults({ job, stored }: { job: Job; stored: string[] }) {
  const source = stored.length === 1 ? `capture:${stored[0]}` : `job:${job.job}`;
  const view = leadingView(job.kind);
  if (!view) return null;
  const hasStacks = STACK_KINDS.includes(job.kind);
  // The key asks again when another capture has arrived.
  return (
    <div class="stack" key={stored.length}>
      {view.id !== "stacks" && view.id !== "timeline" && <view.Panel source={source} />}
      {hasStacks && <StackResults source={source} />}
    </div>
  );
}
