/** The tabs of one capture, and which of them fit it. */
import type { ComponentType } from "preact";

import { CountersPanel } from "./CountersPanel";
import { EventsPanel } from "./EventsPanel";
import { ExceptionsPanel } from "./ExceptionsPanel";
import { GcPanel } from "./GcPanel";
import { HeapDiffPanel } from "./HeapDiffPanel";
import { HeapPanel } from "./HeapPanel";
import { JitPanel } from "./JitPanel";
import { type Capture, isContinuous, type PanelProps } from "./model";
import { StacksPanel } from "./StacksPanel";
import { TimelinePanel } from "./TimelinePanel";

export interface CaptureView {
  id: string;
  label: string;
  Panel: ComponentType<PanelProps>;
  /** The kinds that are sure to record what it shows. */
  kinds: string[];
  /** It reads a nettrace's events, which go when the file expires. */
  events?: boolean;
}

export const STACK_KINDS = [
  "cpu",
  "wall",
  "timeline",
  "alloc",
  "native",
  "exceptions",
  "contention",
  "calls",
  "lines",
];

const VIEWS: CaptureView[] = [
  { id: "stacks", label: "Stacks", Panel: StacksPanel, kinds: STACK_KINDS },
  {
    id: "timeline",
    label: "Timeline",
    Panel: TimelinePanel,
    kinds: ["cpu", "wall", "timeline", "contention"],
    events: true,
  },
  { id: "gc", label: "GC", Panel: GcPanel, kinds: ["gc", "alloc", "timeline"], events: true },
  { id: "counters", label: "Counters", Panel: CountersPanel, kinds: ["counters"], events: true },
  { id: "jit", label: "JIT", Panel: JitPanel, kinds: STACK_KINDS, events: true },
  {
    id: "exceptions",
    label: "Exceptions",
    Panel: ExceptionsPanel,
    kinds: ["exceptions", "timeline"],
    events: true,
  },
  {
    id: "events",
    label: "Events",
    Panel: EventsPanel,
    kinds: [...STACK_KINDS, "gc", "counters", "events"],
    events: true,
  },
  { id: "heap", label: "Types", Panel: HeapPanel, kinds: ["heap"] },
  { id: "growth", label: "Growth", Panel: HeapDiffPanel, kinds: ["heap"] },
];

export function leadingView(kind: string, among = VIEWS): CaptureView | undefined {
  return among.find(({ id }) => id === kind) ?? among.find(({ kinds }) => kinds.includes(kind));
}

export function viewsOf(capture: Capture): CaptureView[] {
  const { kind, settings, quality } = capture;
  if (capture.state === "failed" || kind === "dump") return [];
  const hasEvents = capture.format === "nettrace" && kind !== "heap" && !isContinuous(capture);
  // Added providers, or another tool, may have recorded anything.
  const mayHoldAnything = !settings?.buffer || !!settings.provider;
  return VIEWS.filter(({ id, kinds, events }) => {
    if (events)
      return (
        hasEvents &&
        (kinds.includes(kind) || mayHoldAnything || (id === "counters" && !!settings?.interval))
      );
    return kinds.includes(kind) || (id === "stacks" && kind !== "heap" && quality.samples > 0);
  });
}
