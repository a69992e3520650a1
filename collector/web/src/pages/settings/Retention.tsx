import { apiPath, del, useQuery } from "../../api";
import { formatBytes, formatCount, MISSING, plural } from "../../format";
import { useSession } from "../../session";
import { Badge, type Column, Meter, Stats, Warnings } from "../../ui";
import { Collection, type RowDialogProps } from "./Collection";
import { DeletionReview } from "./DeletionReview";
import { type Rule, RuleEditor, type Usage } from "./RuleEditor";

interface Listed {
  rules: Rule[];
  overrides: { name: string; usage: Usage }[];
  warnings: string[];
}

const OVERRIDE_TITLES: Record<string, string> = {
  "(pin)": "Kept by pins",
  "(ttl)": "Kept by their own TTL",
  "(baseline)": "Kept in baselines",
};

const bytesOf = ({ usage }: { usage: Usage }) => usage.artefact_bytes + usage.profile_bytes;

function Summary({ rules, overrides }: Listed) {
  const sum = (figure: keyof Usage) =>
    [...rules, ...overrides].reduce((total, { usage }) => total + usage[figure], 0);
  return (
    <Stats
      items={[
        {
          label: "Files",
          value: formatBytes(sum("artefact_bytes")),
          note: plural(sum("artefacts"), "file"),
        },
        {
          label: "History",
          value: formatBytes(sum("profile_bytes")),
          note: plural(sum("captures"), "profile"),
        },
        ...overrides.map((override) => ({
          label: OVERRIDE_TITLES[override.name] ?? override.name,
          value: formatBytes(bytesOf(override)),
          note: plural(override.usage.captures, "profile"),
        })),
      ]}
    />
  );
}

function limitColumn(
  id: keyof Rule["own"],
  title: string,
  format: (rule: Rule) => string | null,
): Column<Rule> {
  const cell = (rule: Rule) => {
    if (rule.own[id] !== null) return format(rule);
    return (
      <span class="muted" title={rule[id] === null ? "No limit" : "From the default rule"}>
        {format(rule) ?? MISSING}
      </span>
    );
  };
  return { id, title, numeric: true, width: 96, cell };
}

function columnsFor(rules: Rule[]): Column<Rule>[] {
  const most = Math.max(1, ...rules.map(bytesOf));
  return [
    {
      id: "selector",
      title: "Applies to",
      cell: ({ selector, ceiling }) => (
        <span class="row">
          {selector ? (
            <span class="mono clip">{selector}</span>
          ) : (
            <span class="muted">Whatever no other rule matches</span>
          )}
          {ceiling && (
            <Badge tone="warning" title="A maximum that beats pins, baselines and other rules">
              ceiling
            </Badge>
          )}
        </span>
      ),
    },
    limitColumn("artefacts", "Keeps files", (rule) => rule.artefacts),
    limitColumn("profiles", "And history", (rule) => rule.profiles),
    limitColumn("max_bytes", "At most", (rule) => formatBytes(rule.max_bytes)),
    limitColumn("keep_last", "Keeps last", (rule) => formatCount(rule.keep_last)),
    {
      id: "captures",
      title: "Captures",
      numeric: true,
      width: 110,
      value: ({ usage }) => usage.captures,
      cell: ({ usage }) => formatCount(usage.captures),
    },
    {
      id: "files",
      title: "Files",
      numeric: true,
      width: 80,
      value: ({ usage }) => usage.artefacts,
      cell: ({ usage }) => formatCount(usage.artefacts),
    },
    {
      id: "size",
      title: "Uses",
      numeric: true,
      width: 160,
      value: bytesOf,
      cell: (rule) => <Meter share={bytesOf(rule) / most}>{formatBytes(bytesOf(rule))}</Meter>,
    },
  ];
}

function Remover({ row, onDone, onClose }: RowDialogProps<Rule>) {
  return (
    <DeletionReview
      title={`Delete the rule ${row.name}?`}
      confirm={["Delete the rule", "Delete the rule and this data"]}
      change={(consent) => del(apiPath`/retention/rules/${row.name}`, consent)}
      {...{ onDone, onClose }}
    />
  );
}

export function Retention() {
  const { isAdmin } = useSession();
  const listed = useQuery<Listed>("/retention/rules");
  return (
    <>
      {listed.data && <Summary {...listed.data} />}
      <Warnings warnings={listed.data?.warnings} />
      <Collection
        noun="rule"
        title="Retention rules"
        about="Of the rules that match a capture the longest keeps it, up to any ceiling."
        list={{ ...listed, data: listed.data?.rules }}
        columns={columnsFor(listed.data?.rules ?? [])}
        mayCreate={isAdmin}
        mayChange={() => isAdmin}
        mayRemove={({ name }) => isAdmin && name !== "default"}
        Editor={RuleEditor}
        Remover={Remover}
      />
    </>
  );
}
