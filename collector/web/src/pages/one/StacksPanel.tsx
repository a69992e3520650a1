import { useContext } from "preact/hooks";

import { StackPanels } from "../../stacks/StackPanels";
import type { PanelProps } from "./model";
import { SaidAbove } from "./Report";

/** Threads and requests are only in the file. */
function splitsOf(capture: PanelProps["capture"]): string[] {
  if (!capture) return ["host", "pid", "thread"];
  if (!capture.has_artefact) return [];
  return capture.kind === "timeline" ? ["thread", "request"] : ["thread"];
}

export function StacksPanel({ source, capture }: PanelProps) {
  return (
    <StackPanels source={source} splits={splitsOf(capture)} shownWarnings={useContext(SaidAbove)} />
  );
}
