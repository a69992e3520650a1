/** Numbers and times as people read them. A missing value is a dash, never zero. */
type Maybe<T> = T | null | undefined;

export const MISSING = "–";

const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 2 });
const short = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
const precise = (value: number) => short.format(Math.abs(value) < 1000 ? value : Math.round(value));

export const formatCount = (count: Maybe<number>) =>
  count === null || count === undefined ? MISSING : grouped.format(count);

/** "1 host", "2 hosts" */
export const plural = (count: number, one: string, many = `${one}s`) =>
  `${formatCount(count)} ${count === 1 ? one : many}`;

type Scale = [size: number, unit: string][];

function scaled(value: Maybe<number>, scale: Scale): string {
  if (value === null || value === undefined) return MISSING;
  const [size, unit] = scale.findLast(([least]) => Math.abs(value) >= least) ?? scale[0];
  return `${precise(value / size)} ${unit}`;
}

const BYTES: Scale = ["B", "KiB", "MiB", "GiB", "TiB"].map((unit, power) => [1024 ** power, unit]);
const NANOSECONDS: Scale = [
  [1, "ns"],
  [1e3, "µs"],
  [1e6, "ms"],
  [1e9, "s"],
  [60e9, "min"],
  [3600e9, "h"],
  [86400e9, "d"],
];

export const formatBytes = (bytes: Maybe<number>) => scaled(bytes, BYTES);
export const formatNs = (ns: Maybe<number>) => (ns === 0 ? "0 s" : scaled(ns, NANOSECONDS));
export const formatMs = (ms: Maybe<number>) => formatNs(ms && ms * 1e6);

/** Of a fraction: 0.123 is "12.3%". */
export function formatPercent(share: Maybe<number>, digits = 1): string {
  return Number.isFinite(share) ? `${(Number(share) * 100).toFixed(digits)}%` : MISSING;
}

const NS_PER_UNIT = new Map(
  Object.entries({ ns: 1, us: 1e3, ms: 1e6, s: 1e9 }).concat(
    Object.entries({ nanoseconds: 1, microseconds: 1e3, milliseconds: 1e6, seconds: 1e9 }),
  ),
);

/** A value in the `unit` of a report. */
export function formatValue(value: Maybe<number>, unit: Maybe<string>): string {
  if (unit === "bytes") return formatBytes(value);
  const factor = NS_PER_UNIT.get(unit ?? "");
  return factor ? formatNs(value && value * factor) : formatCount(value);
}

/** signed(-2048, formatBytes) is "−2 KiB". */
export function signed(value: number, format: (size: number) => string): string {
  return (value > 0 ? "+" : value < 0 ? "−" : "") + format(Math.abs(value));
}

/** Local time, in a form that the API and the CLI also take: "2026-03-01 14:00:05". */
export function formatTime(time: Maybe<string | number>): string {
  const date = new Date(time ?? NaN);
  if (Number.isNaN(date.getTime())) return MISSING;
  const local = new Date(date.getTime() - date.getTimezoneOffset() * 60_000);
  return local.toISOString().slice(0, 19).replace("T", " ");
}

/** "5 min ago", "in 2 h" */
export function formatAgo(time: Maybe<string | number>, now = Date.now()): string {
  const ns = (now - new Date(time ?? NaN).getTime()) * 1e6;
  if (Number.isNaN(ns)) return MISSING;
  if (Math.abs(ns) < 5e9) return "just now";
  const [size, unit] = NANOSECONDS.findLast(([least]) => Math.abs(ns) >= least) ?? NANOSECONDS[0];
  const span = `${Math.round(Math.abs(ns) / size)} ${unit}`;
  return ns > 0 ? `${span} ago` : `in ${span}`;
}

/** The collector's messages start in lower case and have no full stop. */
export function sentence(message: string): string {
  return message.charAt(0).toUpperCase() + message.slice(1) + (/[.?!]$/.test(message) ? "" : ".");
}
