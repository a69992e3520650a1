// The rows of the thread timeline, and what lies at a point of it.

export interface Interval {
  time_ms: number;
  duration_ms: number | null;
  kind: string;
  pid: number;
  tid?: number;
  name: string;
  detail?: string;
  unfinished?: boolean;
}

export type Run = [first: number, slices: number, running: number, waiting: number, method: number];

export interface Lane {
  pid: number;
  tid: number;
  name: string;
  running_ms: number;
  runs: Run[];
}

export interface LanesReport {
  warnings: string[];
  from_ms: number;
  to_ms: number;
  slices: number;
  methods: string[];
  lanes: Lane[];
  lane_count: number;
  intervals?: Interval[];
}

export interface Track {
  label: string;
  note: string;
  top: number;
  height: number;
  lane?: Lane;
  /** Longest first, so that drawing in order hides none. */
  intervals: Interval[];
}

export const AXIS_HEIGHT = 40;
const THREAD_HEIGHT = 28;
const PROCESS_HEIGHT = 18;
const MAX_REQUEST_TRACKS = 8;

export const endOf = (interval: Interval) => interval.time_ms + (interval.duration_ms ?? 0);

/** A zoomed report has only what began inside it; `whole` supplies what reaches in from before. */
function intervalsIn(report: LanesReport, whole: LanesReport | undefined): Interval[] {
  const reaching = (whole?.intervals ?? []).filter(
    (interval) => interval.time_ms < report.from_ms && endOf(interval) > report.from_ms,
  );
  // A wait for a handle is most often an idle thread.
  return [...reaching, ...(report.intervals ?? [])].filter((interval) => interval.kind !== "wait");
}

/** Requests overlap, so each takes the first track that is free, or else the one free soonest. */
function stackRequests(requests: Interval[]): Interval[][] {
  const tracks: { end: number; intervals: Interval[] }[] = [];
  for (const request of [...requests].sort((a, b) => a.time_ms - b.time_ms)) {
    let track = tracks.find(({ end }) => end <= request.time_ms);
    if (!track && tracks.length < MAX_REQUEST_TRACKS)
      tracks.push((track = { end: 0, intervals: [] }));
    track ??= tracks.reduce((a, b) => (b.end < a.end ? b : a));
    track.end = Math.max(track.end, endOf(request));
    track.intervals.push(request);
  }
  return tracks.map((track) => track.intervals);
}

export function layOut(report: LanesReport, whole: LanesReport | undefined): Track[] {
  const byThread = new Map(
    report.lanes.map((lane) => [`${lane.pid}/${lane.tid}`, [] as Interval[]]),
  );
  const pauses: Interval[] = [];
  const requests: Interval[] = [];
  const others: Interval[] = [];
  for (const interval of intervalsIn(report, whole)) {
    if (interval.kind === "gc") pauses.push(interval);
    else if (interval.kind === "request") requests.push(interval);
    else (byThread.get(`${interval.pid}/${interval.tid ?? 0}`) ?? others).push(interval);
  }

  const tracks: Track[] = [];
  let top = AXIS_HEIGHT;
  const add = (label: string, intervals: Interval[], lane?: Lane) => {
    const height = lane ? THREAD_HEIGHT : PROCESS_HEIGHT;
    tracks.push({ label, note: lane ? String(lane.tid) : "", top, height, lane, intervals });
    top += height;
  };
  if (pauses.length) add("GC pauses", pauses);
  for (const stacked of stackRequests(requests)) add("Requests", stacked);
  for (const lane of report.lanes)
    add(lane.name || "Thread", byThread.get(`${lane.pid}/${lane.tid}`) ?? [], lane);
  if (others.length) add(report.lanes.length ? "Other threads" : "Threads", others);
  return tracks;
}

export function runAt(report: LanesReport, lane: Lane, ms: number): Run | undefined {
  const slice = Math.floor(
    ((ms - report.from_ms) / (report.to_ms - report.from_ms)) * report.slices,
  );
  return lane.runs.find(([first, slices]) => first <= slice && slice < first + slices);
}

/** The shortest one within `slackMs`, which is also the one drawn on top. */
export function intervalAt(track: Track, ms: number, slackMs: number): Interval | undefined {
  let best: Interval | undefined;
  for (const interval of track.intervals) {
    const near = interval.time_ms - slackMs <= ms && ms <= endOf(interval) + slackMs;
    if (near && (!best || (interval.duration_ms ?? 0) < (best.duration_ms ?? 0))) best = interval;
  }
  return best;
}
