/**
 * The URL holds the view: `#/PAGE/REST?v=1&NAME=VALUE`. Navigation pushes history, and typing
 * replaces it. When a parameter changes its meaning, raise VERSION and convert old links in parse.
 */
import { encodeQuery, type Query } from "./api";
import { createStore } from "./store";

const VERSION = 1;

export interface Route {
  /** "/captures/1f" */
  path: string;
  /** ["captures", "1f"] */
  segments: string[];
  /** The first value of each parameter; `all` gives the repeats. */
  params: Record<string, string | undefined>;
  all: (name: string) => string[];
  /** A later console made this link, so it may hold more than this one shows. */
  newer: boolean;
}

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

function parse(hash: string): Route {
  const [, path = "", text] = /^#?([^?]*)\??(.*)$/s.exec(hash) ?? [];
  const search = new URLSearchParams(text);
  const newer = Number(search.get("v")) > VERSION;
  search.delete("v");
  return {
    path: path || "/",
    segments: path.split("/").filter(Boolean).map(decode),
    params: Object.fromEntries([...search].reverse()),
    all: (name) => search.getAll(name),
    newer,
  };
}

const current = createStore(parse(location.hash));
const sync = () => current.set(parse(location.hash));
addEventListener("hashchange", sync);

export const useRoute = current.use;
export const currentRoute = current.get;

/** A link to a view: href("/explore", {selector}). */
export function href(path: string, params: Query = {}): string {
  const text = encodeQuery(params);
  return text ? `#${path}?v=${VERSION}&${text}` : `#${path}`;
}

/** A link to this view with some parameters changed. An empty value removes one. */
export function hrefWith(changes: Query): string {
  const { path, params, all } = current.get();
  const names = Object.keys({ ...params, ...changes }).sort();
  const valueOf = (name: string) => (Object.hasOwn(changes, name) ? changes[name] : all(name));
  return href(path, Object.fromEntries(names.map((name) => [name, valueOf(name)])));
}

function go(link: string, how: "push" | "replace") {
  if (link === location.hash) return;
  history[`${how}State`](null, "", link);
  sync();
}

export const navigate = (path: string, params?: Query, how: "push" | "replace" = "push") =>
  go(href(path, params), how);

/** Changes parameters so that Back undoes it. */
export const push = (changes: Query) => go(hrefWith(changes), "push");

/** Changes parameters in place. */
export const replace = (changes: Query) => go(hrefWith(changes), "replace");
