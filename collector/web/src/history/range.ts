/** Ranges of history. The URL gets absolute times, so a link shows the same captures next week. */
import type { Span } from "../charts/TimeChart";

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
const UNITS: Record<string, number> = { ms: 1, s: SECOND, m: MINUTE, h: HOUR, d: DAY };
const STEPS = [
  SECOND,
  5 * SECOND,
  15 * SECOND,
  MINUTE,
  5 * MINUTE,
  15 * MINUTE,
  HOUR,
  3 * HOUR,
  6 * HOUR,
  DAY,
  7 * DAY,
];
const MAX_BARS = 180;

/** Milliseconds of a text such as "1m30s"; NaN for any other. */
export function parseDuration(text: string): number {
  if (!/^(\d+(\.\d+)?(ms|[smhd]))+$/.test(text)) return NaN;
  return [...text.matchAll(/([\d.]+)(ms|[smhd])/g)].reduce(
    (sum, [, count, unit]) => sum + Number(count) * UNITS[unit],
    0,
  );
}

/** The end of this minute, so that "the last hour" has what was captured a moment ago. */
const presentEnd = () => Math.ceil(Date.now() / MINUTE) * MINUTE;

/** As the CLI takes times: "now", a duration meaning that long ago, or a date. */
function parseTime(text: string): number {
  if (text === "now") return presentEnd();
  if (/^\d{4}-\d\d-\d\d/.test(text))
    return Date.parse(text.length === 10 ? `${text}T00:00` : text.replace(" ", "T"));
  return presentEnd() - parseDuration(text);
}

export const spellTime = (time: number) => new Date(time).toISOString().replace(".000Z", "Z");
export const spellSpan = (span: Span | null) => span?.map(spellTime).join("..");

export function parseSpan(text: string | undefined): Span | null {
  const [from, to] = (text ?? "").split("..").map(parseTime);
  return from < to ? [from, to] : null;
}

export const lastSpan = (length: number): Span => [presentEnd() - length, presentEnd()];

/** The API includes a range's end, and here that moment belongs to the next bar. */
export const boundsOf = ([from, to]: Span) => ({
  since: spellTime(from),
  until: spellTime(to - 1),
});

export function sourceOf(selector: string, span: Span): string {
  const { since, until } = boundsOf(span);
  return `${selector}@${since}..${until}`;
}

export const stepFor = ([from, to]: Span) =>
  STEPS.find((step) => (to - from) / step <= MAX_BARS) ?? 7 * DAY;

/** "Mar 1, 14:00 – 15:30", in local time. */
export function describeSpan([from, to]: Span): string {
  const second = from % MINUTE || to % MINUTE ? "2-digit" : undefined;
  const year = new Date(from).getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  const parts = {
    year,
    month: "short",
    day: "numeric",
    hour: "2-digit",
    minute: "2-digit",
    second,
    hourCycle: "h23",
  } as const;
  return new Intl.DateTimeFormat("en", parts).formatRange(from, to);
}
