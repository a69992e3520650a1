/** The search box, with the share of the stacks that match. */
import { useMemo, useRef } from "preact/hooks";

import { encodeQuery, useLoad } from "../api";
import { useShortcuts } from "../keys";
import { replace } from "../route";
import { Input } from "../ui";
import { describeChange, describeCost, type Flame, getFlame, searchPattern } from "./flame";

const TYPING_PAUSE_MS = 300;

export interface Searched {
  text: string;
  pattern: RegExp | null;
  problem?: string;
}

export function parseSearch(text: string): Searched {
  try {
    return { text, pattern: text ? searchPattern(text) : null };
  } catch (error) {
    return { text, pattern: null, problem: (error as Error).message };
  }
}

/** Only the collector can count the matches among pruned frames. */
function useWholeMatch({ report, query }: Flame, pattern: RegExp) {
  const asked = {
    ...query,
    invert: query.focus && query.invert,
    limit: 1,
    search: `@${pattern.source}`,
  };
  return useLoad(report.other < 0 ? null : encodeQuery(asked), async (signal) => {
    await new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE_MS));
    return (await getFlame(asked, signal)).matched;
  });
}

function Matched({ flame, pattern }: { flame: Flame; pattern: RegExp }) {
  const { tree, report } = flame;
  const drawn = useMemo(() => tree.cost(tree.search(pattern).nodes), [tree, pattern]);
  const whole = useWholeMatch(flame, pattern);
  const counted = whole.stale ? undefined : whole.data;
  const { total, base = 0, test = 0 } = counted ?? drawn;
  const exact = counted || report.other < 0;
  if (total === 0) return <>{exact ? "No match" : "No match among the drawn frames"}</>;
  return (
    <>{`Matched ${exact ? "" : "at least "}${report.changes ? describeChange(base, test) : describeCost(total, report)}`}</>
  );
}

export function Search({
  searched: { text, pattern, problem },
  flame,
}: {
  searched: Searched;
  flame?: Flame;
}) {
  const input = useRef<HTMLInputElement>(null);
  useShortcuts("Stacks", [
    { key: "/", does: "Search for text or a /regex/", run: () => input.current?.focus() },
  ]);
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key !== "Enter" && event.key !== "Escape") return;
    event.preventDefault();
    const panel = input.current
      ?.closest(".stacks")
      ?.querySelector<HTMLElement>(".flame-scroller, .table");
    if (event.key === "Escape") replace({ q: null });
    else panel?.dispatchEvent(new KeyboardEvent("keydown", { key: "n" }));
    input.current?.blur();
    panel?.focus({ preventScroll: true });
  };
  return (
    <>
      <span
        class={problem ? "matched field-error clip" : "matched clip"}
        role="status"
        title={problem}
      >
        {problem ?? (flame && pattern && <Matched flame={flame} pattern={pattern} />)}
      </span>
      <Input
        type="search"
        class="stack-search"
        aria-label="Search"
        aria-invalid={!!problem}
        placeholder="Search text or /regex/"
        inputRef={input}
        value={text}
        onValue={(q) => replace({ q })}
        onKeyDown={onKeyDown}
      />
    </>
  );
}
