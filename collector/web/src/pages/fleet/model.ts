/** Hosts and processes as the API lists them, and the services that they add up to. */
import { getAll } from "../../api";
import type { Labels } from "../../selector";

export interface Check {
  check: string;
  state: "ok" | "limited" | "missing";
  detail: string;
  fix: string | null;
}

export interface Host {
  name: string;
  state: "online" | "offline" | "revoked";
  labels: Labels;
  agent_version: string | null;
  last_seen_at: string | null;
  dotnet_processes: number;
  checks: Check[] | null;
  usage: {
    cpu_percent: number | null;
    cores: number;
    memory_used_bytes: number | null;
    memory_total_bytes: number | null;
  } | null;
}

export interface RuleState {
  name: string;
  state: string;
  reason: string | null;
}

export interface Process {
  host: string;
  pid: number;
  dotnet: boolean;
  labels: Labels;
  problem: string | null;
  usage: { cpu_percent: number | null; rss_bytes: number | null } | null;
  jobs: { id: string; kind: string; state: string }[];
  schedules: RuleState[];
  triggers: RuleState[];
}

export interface Fleet {
  hosts: Host[];
  processes: Process[];
  /** Whatever the selector. */
  enrolled: number;
}

/** A host belongs when the selector matches it, or one of its processes. */
export async function loadFleet(
  { selector, all, checks }: { selector?: string; all: boolean; checks: boolean },
  signal: AbortSignal,
): Promise<Fleet> {
  const processes = await getAll<Process>("/processes", "processes", { selector, all }, signal);
  const [hosts, matching] = await Promise.all([
    getAll<Host>("/hosts", "hosts", { checks }, signal),
    selector ? getAll<Host>("/hosts", "hosts", { selector }, signal) : [],
  ]);
  const wanted = new Set([
    ...matching.map(({ name }) => name),
    ...processes.map(({ host }) => host),
  ]);
  return {
    hosts: hosts.filter(({ name }) => !selector || wanted.has(name)),
    processes,
    enrolled: hosts.length,
  };
}

export function groupBy<T>(items: T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return groups;
}

/** `partial` says that some processes have no reading, so that the true sum is larger. */
export interface Total {
  sum: number | null;
  partial: boolean;
}

export function totalOf(processes: Process[], figure: "cpu_percent" | "rss_bytes"): Total {
  const known = processes.flatMap(({ usage }) => usage?.[figure] ?? []);
  return {
    sum: known.length ? known.reduce((sum, value) => sum + value) : null,
    partial: known.length < processes.length,
  };
}

export interface Service {
  name: string;
  processes: Process[];
  hosts: number;
  versions: string[];
  cpu: Total;
  memory: Total;
}

export function servicesOf(all: Process[]): Service[] {
  return [...groupBy(all, ({ labels }) => labels.service ?? "")].map(([name, processes]) => ({
    name,
    processes,
    hosts: new Set(processes.map(({ host }) => host)).size,
    versions: [...new Set(processes.flatMap(({ labels }) => labels.version ?? []))].sort(),
    cpu: totalOf(processes, "cpu_percent"),
    memory: totalOf(processes, "rss_bytes"),
  }));
}

const inState = (rules: RuleState[], ...states: string[]) =>
  rules.some(({ state }) => states.includes(state));

export const isRecording = ({ jobs, triggers }: Process) =>
  jobs.some(({ state }) => state === "recording") || inState(triggers, "recording");
export const hasJobWaiting = (process: Process) => process.jobs.length > 0 && !isRecording(process);
export const isContinuous = ({ schedules }: Process) =>
  inState(schedules, "sampling", "bursts", "resting");
export const isArmed = ({ triggers }: Process) => inState(triggers, "armed", "cooling");

/** Why it cannot be captured, and why any schedule or trigger fails on it. */
export function problemsOf({ problem, schedules, triggers }: Process): string[] {
  const failed = [...schedules, ...triggers].filter(({ state }) => state === "failed");
  return [...(problem ? [problem] : []), ...failed.map(({ name, reason }) => `${name}: ${reason}`)];
}

export const isUnwell = (process: Process) => problemsOf(process).length > 0;
