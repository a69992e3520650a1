/** The collector's public API. Paths are relative to /api/v1: `get("/captures", {limit: 10})`. */
import { useCallback, useEffect, useRef, useState } from "preact/hooks";

/** Empty values are left out, `true` is a flag, and an array repeats the option. */
export type Query = Record<string, string | number | boolean | null | undefined | string[]>;

/** The collector's problem+json. The status is 0 when it could not be reached. */
export class ApiError extends Error {
  constructor(
    message: string,
    readonly status = 0,
    readonly hint?: string,
  ) {
    super(message);
  }
}

export function toApiError(error: unknown): ApiError {
  if (error instanceof ApiError) return error;
  return new ApiError(error instanceof Error ? error.message : String(error));
}

export function encodeQuery(query: Query): string {
  const params = new URLSearchParams();
  for (const [name, given] of Object.entries(query))
    for (const value of Array.isArray(given) ? given : [given])
      if (value || value === 0) params.append(name, String(value));
  return params.toString();
}

/** For links that download: the session's cookie goes with them. */
export function apiUrl(path: string, query: Query = {}): string {
  const text = encodeQuery(query);
  return `api/v1${path}${text && "?"}${text}`;
}

/** Escapes each value: apiPath`/tokens/${name}`. */
export function apiPath(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** Dispatched on `window`, with the collector's reason, when it no longer accepts the session. */
export const SESSION_ENDED = "fleetprof-session-ended";

export interface RequestOptions {
  query?: Query;
  /** A Blob or bytes go as they are, anything else as JSON. */
  body?: unknown;
  signal?: AbortSignal;
}

async function problemOf(response: Response): Promise<ApiError> {
  const problem = await response.json().catch(() => null);
  if (typeof problem?.detail === "string")
    return new ApiError(problem.detail, response.status, problem.hint);
  return new ApiError(
    `the answer was HTTP ${response.status}, and not from a collector`,
    response.status,
    "check any proxy in between",
  );
}

/** Gives a successful response, or throws an ApiError. */
export async function send(
  method: string,
  path: string,
  { query, body, signal }: RequestOptions = {},
): Promise<Response> {
  const asIs = body === undefined || body instanceof Blob || ArrayBuffer.isView(body);
  const response = await fetch(apiUrl(path, query), {
    method,
    signal,
    body: asIs ? (body as BodyInit | undefined) : JSON.stringify(body),
    // No other site can send this header, which is how the collector tells forgeries.
    headers: { "X-Fleetprof-Console": "1", ...(!asIs && { "Content-Type": "application/json" }) },
  }).catch((error: unknown) => {
    if (signal?.aborted) throw error;
    throw new ApiError("the collector does not answer", 0, "check that it runs, and the network");
  });
  if (response.ok) return response;
  const error = await problemOf(response);
  if (error.status === 401 && path !== "/session")
    dispatchEvent(new CustomEvent(SESSION_ENDED, { detail: error.message }));
  throw error;
}

async function json<T>(method: string, path: string, options: RequestOptions): Promise<T> {
  return (await send(method, path, options)).json();
}

export const get = <T>(path: string, query?: Query, signal?: AbortSignal) =>
  json<T>("GET", path, { query, signal });
export const post = <T>(path: string, body?: unknown, query?: Query, signal?: AbortSignal) =>
  json<T>("POST", path, { body, query, signal });
export const put = <T>(path: string, body?: unknown, query?: Query, signal?: AbortSignal) =>
  json<T>("PUT", path, { body, query, signal });
export const del = <T>(path: string, query?: Query, signal?: AbortSignal) =>
  json<T>("DELETE", path, { query, signal });

const MAX_PAGE_ROWS = 5000;

/** Up to `most` rows of a list, which are in `member` of each page. `cut` says that it has more. */
export async function getRows<T>(
  path: string,
  member: string,
  most: number,
  query?: Query,
  signal?: AbortSignal,
) {
  const rows: T[] = [];
  let cursor: string | undefined;
  do {
    const limit = Math.min(most - rows.length, MAX_PAGE_ROWS);
    const page: Record<string, unknown> = await get(path, { ...query, limit, cursor }, signal);
    rows.push(...(page[member] as T[]));
    cursor = page.next_cursor as string | undefined;
  } while (cursor && rows.length < most);
  return { rows, cut: !!cursor };
}

export async function getAll<T>(path: string, member: string, query?: Query, signal?: AbortSignal) {
  return (await getRows<T>(path, member, Infinity, query, signal)).rows;
}

export interface Loaded<T> {
  /** The last good answer, which stays while the next one loads or fails. */
  data: T | undefined;
  error: ApiError | undefined;
  /** What is asked for now has not been answered yet. A refresh does not count. */
  loading: boolean;
  /** `data` answers an earlier question, or could not be refreshed. */
  stale: boolean;
  retry: () => void;
}

export interface LoadOptions {
  /** Asks again this long after each answer, while the tab is visible. */
  refreshMs?: number;
}

/** Runs `load` whenever `key` changes, aborting the run before. A null key loads nothing. */
export function useLoad<T>(
  key: string | null,
  load: (signal: AbortSignal) => Promise<T>,
  { refreshMs }: LoadOptions = {},
): Loaded<T> {
  const [attempt, setAttempt] = useState(0);
  const [state, setState] = useState<{ key?: string; data?: T; error?: ApiError }>({});
  const latest = useRef(load);
  latest.current = load;

  useEffect(() => {
    if (key === null) return setState({});
    const controller = new AbortController();
    const { signal } = controller;
    let timer: number | undefined;
    const later = () => {
      if (refreshMs) timer = setTimeout(() => (document.hidden ? later() : run()), refreshMs);
    };
    const run = async () => {
      try {
        const data = await latest.current(signal);
        if (!signal.aborted) setState({ key, data });
      } catch (error) {
        if (!signal.aborted) setState(({ data }) => ({ key, data, error: toApiError(error) }));
      }
      if (!signal.aborted) later();
    };
    run();
    return () => {
      controller.abort();
      clearTimeout(timer);
    };
  }, [key, attempt, refreshMs]);

  const retry = useCallback(() => {
    setState((old) => (old.error ? { data: old.data } : old));
    setAttempt((count) => count + 1);
  }, []);
  const loading = key !== null && state.key !== key;
  const data = key === null ? undefined : state.data;
  const error = state.key === key ? state.error : undefined;
  return { data, error, loading, stale: data !== undefined && (loading || !!error), retry };
}

/** One GET. A null path asks nothing. */
export function useQuery<T>(path: string | null, query?: Query, options?: LoadOptions): Loaded<T> {
  const key = path === null ? null : apiUrl(path, query);
  return useLoad(key, (signal) => get<T>(path ?? "", query, signal), options);
}

/** A whole list. */
export function useList<T>(path: string, member: string, query?: Query, options?: LoadOptions) {
  return useLoad(apiUrl(path, query), (signal) => getAll<T>(path, member, query, signal), options);
}

export interface Action {
  /** Resolves to whether `change` succeeded; if not, `error` says why. */
  run: (change: () => Promise<unknown>) => Promise<boolean>;
  busy: boolean;
  error: ApiError | undefined;
}

/** The state of a change that a button or form makes. */
export function useAction(): Action {
  const [state, setState] = useState<{ busy: boolean; error?: ApiError }>({ busy: false });
  const run = async (change: () => Promise<unknown>) => {
    setState({ busy: true });
    try {
      await change();
      setState({ busy: false });
      return true;
    } catch (error) {
      setState({ busy: false, error: toApiError(error) });
      return false;
    }
  };
  return { run, busy: state.busy, error: state.error };
}
