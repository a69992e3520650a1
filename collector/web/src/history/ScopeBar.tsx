/** The heading of Explore and Compare: selector, kind and range. */
import "./history.css";

import { useState } from "preact/hooks";

import type { Query } from "../api";
import type { Span } from "../charts/TimeChart";
import { formatTime } from "../format";
import { push } from "../route";
import { NO_ZOOM } from "../stacks/shape";
import { Button, copyText, Dialog, Field, Input, Select, SelectorInput } from "../ui";
import { describeSpan, lastSpan, parseDuration, parseSpan } from "./range";
import { mentions, type Scope, spanParams, useLabelValues } from "./scope";

const PRESETS = {
  "15m": "15 minutes",
  "1h": "hour",
  "6h": "6 hours",
  "24h": "24 hours",
  "7d": "7 days",
  "30d": "30 days",
};

/** Brushes belong to a range, and go when it changes. */
export const showSpan = (span: Span) =>
  push({ ...spanParams(span), range: null, "base-range": null, "test-range": null });

interface SpanDialogProps {
  title: string;
  span: Span;
  onSpan: (span: Span) => void;
  onClose: () => void;
}

export function SpanDialog({ title, span, onSpan, onClose }: SpanDialogProps) {
  const [from, setFrom] = useState(formatTime(span[0]));
  const [to, setTo] = useState(formatTime(span[1]));
  const typed = parseSpan(`${from.trim()}..${to.trim()}`);
  const apply = () => {
    if (!typed) return;
    onClose();
    onSpan(typed);
  };
  const footer = (
    <Button variant="primary" type="submit" disabled={!typed}>
      Apply
    </Button>
  );
  return (
    <Dialog title={title} onClose={onClose} onSubmit={apply} footer={footer}>
      <Field
        label="From"
        hint="Local time such as 2026-03-01 14:00, or a duration such as 90m for that long ago"
      >
        <Input value={from} onValue={setFrom} />
      </Field>
      <Field
        label="To"
        hint="The same, or now"
        error={typed ? undefined : "Give two times, the earlier one first."}
      >
        <Input value={to} onValue={setTo} />
      </Field>
    </Dialog>
  );
}

function RangePicker({ span }: { span: Span }) {
  const [typing, setTyping] = useState(false);
  const options = [
    { value: "", label: describeSpan(span) },
    ...Object.entries(PRESETS).map(([value, words]) => ({ value, label: `Last ${words}` })),
    { value: "typed", label: "Another range…" },
  ];
  const choose = (value: string) =>
    value === "typed" ? setTyping(true) : showSpan(lastSpan(parseDuration(value)));
  return (
    <>
      <Select label="Range" value="" options={options} onValue={choose} />
      <Button
        icon="refresh"
        label="Move the range up to now"
        onClick={() => showSpan(lastSpan(span[1] - span[0]))}
      />
      {typing && (
        <SpanDialog title="Range" span={span} onSpan={showSpan} onClose={() => setTyping(false)} />
      )}
    </>
  );
}

export function CopyLink() {
  return (
    <Button icon="copy" onClick={() => copyText(location.href)}>
      Copy link
    </Button>
  );
}

/** `forgets` clears the page's own parameters that belong to one selector. */
export function ScopeBar({ scope, forgets }: { scope: Scope; forgets?: Query }) {
  const { selector, kind, span } = scope;
  const stored =
    useLabelValues("kind", selector, span).data?.values.map(({ value }) => value) ?? [];
  const fresh = { ...NO_ZOOM, ...forgets, method: null, focus: null };
  return (
    <div class="scope-bar">
      <SelectorInput
        label="Selector"
        placeholder="service=orders,host=~web-.*"
        value={selector}
        onValue={(text) => push({ ...fresh, selector: text || "{}" })}
      />
      {!mentions(selector, "kind") && (
        <Select
          label="Kind"
          value={kind}
          options={[...new Set([kind, ...stored])].sort()}
          onValue={(value) => push({ ...fresh, kind: value, metric: null })}
        />
      )}
      <RangePicker span={span} />
    </div>
  );
}
