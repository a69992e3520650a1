import type { ComponentChildren } from "preact";

import { formatCount } from "../format";

export interface Tab<T extends string> {
  id: T;
  label: string;
  count?: number;
}

interface TabsProps<T extends string> {
  label: string;
  tabs: readonly Tab<T>[];
  value: T;
  onValue: (id: T) => void;
  /** Controls at the right of the tabs. */
  children?: ComponentChildren;
}

/** The strip alone; the caller draws the chosen panel after it. */
export function Tabs<T extends string>({ label, tabs, value, onValue, children }: TabsProps<T>) {
  const step = (event: KeyboardEvent, from: number) => {
    const to = { ArrowLeft: from - 1, ArrowRight: from + 1, Home: 0, End: -1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    const index = (to + tabs.length) % tabs.length;
    ((event.target as HTMLElement).parentElement?.children[index] as HTMLElement).focus();
    onValue(tabs[index].id);
  };
  return (
    <div class="tabs">
      <div role="tablist" aria-label={label}>
        {tabs.map((tab, index) => (
          <button
            key={tab.id}
            type="button"
            role="tab"
            aria-selected={tab.id === value}
            tabIndex={tab.id === value ? 0 : -1}
            onClick={() => onValue(tab.id)}
            onKeyDown={(event) => step(event, index)}
          >
            {tab.label}
            {tab.count !== undefined && <span class="tab-count">{formatCount(tab.count)}</span>}
          </button>
        ))}
      </div>
      <div class="row">{children}</div>
    </div>
  );
}
