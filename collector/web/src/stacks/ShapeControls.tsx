/** Grouping, folding, filters, the metric and the split. */
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

import { useRoute } from "../route";
import { Button, Checkbox, Dialog, Field, Icon, Input, Select } from "../ui";
import type { FlameReport } from "./flame";
import { describePattern } from "./paths";
import { PATTERN_OPTIONS, reshape } from "./shape";

const GROUPINGS = [
  { value: "", label: "Methods" },
  { value: "class", label: "Classes" },
  { value: "namespace", label: "Namespaces" },
  { value: "module", label: "Modules" },
];

const PATTERN_TEXTS = {
  include: {
    chip: "only",
    title: "Keep only stacks that match every pattern",
    example: "Checkout|Refund",
  },
  exclude: { chip: "without", title: "Drop stacks that match any pattern", example: "HealthCheck" },
  fold: { chip: "folded", title: "Charge matching frames to their callers", example: "^System." },
  group: { chip: "grouped", title: "Rename frames by rule", example: "^Npgsql->database" },
};

function FilterDialog({ compares, onClose }: { compares: boolean; onClose: () => void }) {
  const { all, params } = useRoute();
  const [texts, setTexts] = useState(() =>
    Object.fromEntries(PATTERN_OPTIONS.map((name) => [name, all(name).join(";")])),
  );
  const [percent, setPercent] = useState(params["fold-percent"] ?? "");
  const apply = () => {
    const lists = PATTERN_OPTIONS.map((name) => [
      name,
      texts[name].split(";").map((item) => item.trim()),
    ]);
    reshape({ ...Object.fromEntries(lists), "fold-percent": percent });
    onClose();
  };
  const footer = (
    <>
      <Button onClick={onClose}>Cancel</Button>
      <Button variant="primary" type="submit">
        Apply
      </Button>
    </>
  );
  return (
    <Dialog title="Filter and fold" onClose={onClose} onSubmit={apply} footer={footer}>
      <p class="muted">
        A pattern matches anywhere in <code>module!function</code>, in any case. <code>*</code> is
        any text, <code>^</code> the start, <code>|</code> an alternative, and <code>@</code> begins
        a regular expression. Separate patterns with <code>;</code>
      </p>
      {PATTERN_OPTIONS.map((name) => (
        <Field key={name} label={PATTERN_TEXTS[name].title}>
          <Input
            mono
            value={texts[name]}
            placeholder={PATTERN_TEXTS[name].example}
            onValue={(text) => setTexts({ ...texts, [name]: text })}
          />
        </Field>
      ))}
      {!compares && (
        <Field label="Fold whatever costs under this percentage">
          <Input type="number" min={0} max={100} step="any" value={percent} onValue={setPercent} />
        </Field>
      )}
    </Dialog>
  );
}

function Chip({ kind, text, onRemove }: { kind: string; text: string; onRemove: () => void }) {
  return (
    <span class="filter-chip" title={text}>
      <span class="muted">{kind}</span>
      <span class="mono clip">{text}</span>
      <button type="button" aria-label={`Remove: ${kind} ${text}`} onClick={onRemove}>
        <Icon name="close" size={12} />
      </button>
    </span>
  );
}

/** Whatever leaves something out is in sight, and one click takes it back. */
function Chips({ compares }: { compares: boolean }) {
  const { all, params } = useRoute();
  const percent = !compares && params["fold-percent"];
  return (
    <>
      {params.focus && (
        <Chip kind="focus" text={params.focus} onRemove={() => reshape({ focus: null })} />
      )}
      {PATTERN_OPTIONS.flatMap((name) =>
        all(name).map((pattern) => (
          <Chip
            key={name + pattern}
            kind={PATTERN_TEXTS[name].chip}
            text={describePattern(pattern)}
            onRemove={() => reshape({ [name]: all(name).filter((other) => other !== pattern) })}
          />
        )),
      )}
      {percent && (
        <Chip
          kind="folded"
          text={`under ${percent}%`}
          onRemove={() => reshape({ "fold-percent": null })}
        />
      )}
    </>
  );
}

interface ShapeControlsProps {
  report?: FlameReport;
  compares: boolean;
  splits: string[];
  invertible: boolean;
  /** At the right. */
  children: ComponentChildren;
}

export function ShapeControls({
  report,
  compares,
  splits,
  invertible,
  children,
}: ShapeControlsProps) {
  const { params } = useRoute();
  const [filtering, setFiltering] = useState(false);
  const metric = params.metric ?? report?.metric ?? "";
  const metrics = new Set([...(report?.metrics ?? []), metric]);
  const labels = [...new Set([...splits, params.by ?? ""])].filter(Boolean);
  const flag = (name: string, label: string) => (
    <Checkbox
      label={label}
      checked={!!params[name]}
      onValue={(checked) => reshape({ [name]: checked })}
    />
  );
  return (
    <div class="shape">
      {metric && (
        <Select
          label="Metric"
          value={metric}
          options={[...metrics, ...(report ? [] : [{ value: "", label: "default" }])]}
          onValue={(value) => reshape({ metric: value })}
        />
      )}
      <Select
        label="Group by"
        value={params["group-by"] ?? ""}
        options={GROUPINGS}
        onValue={(value) => reshape({ "group-by": value, method: null, focus: null })}
      />
      {!compares && (
        <Select
          label="Split by"
          value={params.by ?? ""}
          options={[
            { value: "", label: "No split" },
            ...labels.map((value) => ({ value, label: `By ${value}` })),
          ]}
          onValue={(by) => reshape({ by })}
        />
      )}
      {flag("just-my-code", "Just my code")}
      {flag("blocked", "Blocked time")}
      {invertible && flag("invert", "Invert")}
      <Button small onClick={() => setFiltering(true)}>
        Filter and fold…
      </Button>
      <Chips compares={compares} />
      <div class="shape-summary muted">{children}</div>
      {filtering && <FilterDialog compares={compares} onClose={() => setFiltering(false)} />}
    </div>
  );
}
