/** What the three tables have in common. */
import { formatBytes, formatCount, MISSING } from "../../format";
import { href } from "../../route";
import { useSession } from "../../session";
import { Badge, Button, type Column, type IconName, Meter, type Tone } from "../../ui";
import {
  hasJobWaiting,
  isArmed,
  isContinuous,
  isRecording,
  isUnwell,
  problemsOf,
  type Process,
  type Total,
} from "./model";

export const formatCpu = (percent: number | null | undefined) =>
  typeof percent === "number" ? `${percent.toFixed(percent < 10 ? 1 : 0)}%` : MISSING;

const FIGURES = {
  cpu: {
    title: "CPU",
    help: "Of one core, over the last 10 to 20 seconds",
    format: formatCpu,
    least: 100,
  },
  memory: { title: "Memory", help: "Resident set size", format: formatBytes, least: 1 },
};

/** Its bars compare the rows with each other. */
export function totalColumn<Row>(
  id: keyof typeof FIGURES,
  rows: Row[],
  totalIn: (row: Row) => Total,
): Column<Row> {
  const { title, help, format, least } = FIGURES[id];
  const most = rows.reduce((found, row) => Math.max(found, totalIn(row).sum ?? 0), least);
  const cell = (row: Row) => {
    const { sum, partial } = totalIn(row);
    if (sum === null)
      return (
        <span
          class="muted"
          title="Not measured yet; of native processes only busy or large ones are"
        >
          {MISSING}
        </span>
      );
    return (
      <Meter share={sum / most}>
        <span title={partial ? "Some of its processes have no reading" : undefined}>
          {partial && "≥ "}
          {format(sum)}
        </span>
      </Meter>
    );
  };
  return { id, title, help, numeric: true, width: 150, value: (row) => totalIn(row).sum, cell };
}

export function healthColumn<Row>(processesIn: (row: Row) => Process[]): Column<Row> {
  const cell = (row: Row) => {
    const all = processesIn(row);
    const unwell = all.filter(isUnwell);
    if (!unwell.length)
      return (
        <Badge tone="good" dot>
          Ready
        </Badge>
      );
    return (
      <Badge tone="warning" dot title={problemsOf(unwell[0]).join("\n")}>
        {all.length > 1 ? `${unwell.length} of ${all.length} failing` : "Failing"}
      </Badge>
    );
  };
  const value = (row: Row) => -processesIn(row).filter(isUnwell).length;
  return {
    id: "health",
    title: "Profiling",
    help: "Whether it can be captured",
    width: 130,
    value,
    cell,
  };
}

const ACTIVITIES: [text: string, tone: Tone, applies: (process: Process) => boolean][] = [
  ["Recording", "danger", isRecording],
  ["In a job", "neutral", hasJobWaiting],
  ["Armed", "warning", isArmed],
  ["Continuous", "info", isContinuous],
];

export function activityColumn<Row>(processesIn: (row: Row) => Process[]): Column<Row> {
  const cell = (row: Row) => {
    const all = processesIn(row);
    const badges = ACTIVITIES.map(([text, tone, applies]) => {
      const count = all.filter(applies).length;
      return (
        count > 0 && (
          <Badge key={text} tone={tone} dot={applies === isRecording}>
            {count < all.length ? `${text} ${formatCount(count)}/${formatCount(all.length)}` : text}
          </Badge>
        )
      );
    });
    return <span class="chips">{badges}</span>;
  };
  const value = (row: Row) => {
    const rank = ACTIVITIES.findIndex(([, , applies]) => processesIn(row).some(applies));
    return rank < 0 ? null : rank;
  };
  return { id: "activity", title: "Activity", width: 250, value, cell };
}

/** `compact` leaves only the icons. */
export function NextSteps({ selector, compact }: { selector: string; compact?: boolean }) {
  const { canCapture } = useSession();
  const link = (text: string, icon: IconName, path: string) => (
    <Button
      small
      variant="quiet"
      icon={icon}
      label={compact ? text : undefined}
      href={href(path, { selector })}
    >
      {!compact && text}
    </Button>
  );
  return (
    <span class="row-actions">
      {link("Explore", "flame", "/explore")}
      {canCapture && link("Capture", "record", "/capture")}
    </span>
  );
}

export function nextStepsColumn<Row>(
  selectorFor: (row: Row) => string,
  { compact = false } = {},
): Column<Row> {
  const cell = (row: Row) => <NextSteps selector={selectorFor(row)} compact={compact} />;
  return { id: "next", title: "Next steps", untitled: true, width: compact ? 82 : 196, cell };
}
