/** Shows what a change would delete, by a dry run, before it is made. */
import { type Query, useLoad } from "../../api";
import { formatBytes, formatTime, plural } from "../../format";
import { Answer, Card, type Column, Confirm, Notice, Table, Warnings } from "../../ui";

interface Group {
  service: string | null;
  kind: string;
  captures: number;
  artefacts: number;
  bytes: number;
  pinned: number;
  oldest: string;
}

export interface Review {
  warnings: string[];
  deletes: {
    captures: number;
    artefacts: number;
    bytes: number;
    baseline_profiles: number;
    findings: number;
    baselines: string[];
    groups: Group[];
  };
}

const COLUMNS: Column<Group>[] = [
  { id: "service", title: "Service", value: ({ service }) => service },
  { id: "kind", title: "Kind", width: 96, value: ({ kind }) => kind },
  {
    id: "captures",
    title: "Captures",
    numeric: true,
    width: 90,
    value: ({ captures }) => captures,
  },
  {
    id: "artefacts",
    title: "Files",
    numeric: true,
    width: 70,
    value: ({ artefacts }) => artefacts,
  },
  {
    id: "bytes",
    title: "Size",
    numeric: true,
    width: 90,
    value: ({ bytes }) => bytes,
    cell: ({ bytes }) => formatBytes(bytes),
  },
  { id: "pinned", title: "Pinned", numeric: true, width: 76, value: ({ pinned }) => pinned },
  {
    id: "oldest",
    title: "Oldest",
    width: 166,
    value: ({ oldest }) => oldest,
    cell: ({ oldest }) => formatTime(oldest),
  },
];

/** Empty when nothing is lost. */
function lossesOf({ deletes }: Review): string {
  return [
    deletes.captures && plural(deletes.captures, "capture"),
    deletes.artefacts && `${plural(deletes.artefacts, "file")} (${formatBytes(deletes.bytes)})`,
    deletes.baseline_profiles && plural(deletes.baseline_profiles, "baseline profile"),
    deletes.findings && plural(deletes.findings, "finding"),
  ]
    .filter(Boolean)
    .join(", ");
}

function Preview({ review }: { review: Review }) {
  const { groups, baselines } = review.deletes;
  const losses = lossesOf(review);
  return (
    <>
      <Notice tone={losses ? "danger" : "good"}>
        <strong>This deletes {losses || "nothing that is stored now"}.</strong>
        {losses && " That cannot be undone."}
        {baselines.length > 0 && ` Baselines that it reaches: ${baselines.join(", ")}.`}
      </Notice>
      <Warnings warnings={review.warnings} />
      {groups.length > 0 && (
        <Card flush>
          <Table label="What is deleted" columns={COLUMNS} rows={groups} maxHeight={300} />
        </Card>
      )}
    </>
  );
}

interface DeletionReviewProps {
  title: string;
  /** The button's text when nothing is lost, and when something is. */
  confirm: [harmless: string, deleting: string];
  change: (consent: Query) => Promise<Review>;
  onDone: (answer: Review) => void;
  onClose: () => void;
}

export function DeletionReview({ title, confirm, change, onDone, onClose }: DeletionReviewProps) {
  const preview = useLoad(title, () => change({ "dry-run": true }));
  const deletes = !!preview.data && !!lossesOf(preview.data);
  // Consent is sent only for losses that were shown, so the collector refuses any that came since.
  const apply = () =>
    change({ yes: deletes }).then(onDone, (error) => {
      preview.retry();
      throw error;
    });
  return (
    <Confirm
      {...{ title, onClose }}
      confirm={confirm[Number(deletes)]}
      danger={deletes}
      disabled={!preview.data}
      onConfirm={apply}
      wide={deletes}
    >
      <Answer of={preview}>{(review) => <Preview review={review} />}</Answer>
    </Confirm>
  );
}
