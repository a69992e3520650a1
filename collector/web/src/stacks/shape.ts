/** The options that choose and shape stacks. The URL spells them as the API and the CLI do. */
import type { Query } from "../api";
import { currentRoute, push } from "../route";

export const PATTERN_OPTIONS = ["include", "exclude", "fold", "group"] as const;
const PLAIN_OPTIONS = ["group-by", "just-my-code", "blocked", "metric"];

/** A zoom is a place in one shape of the tree. */
export const NO_ZOOM = { zoom: null, frame: null, "callers-zoom": null, "callees-zoom": null };

export const NO_FILTERS = {
  ...Object.fromEntries(PATTERN_OPTIONS.map((name) => [name, null])),
  "fold-percent": null,
  focus: null,
};

/** Those that every stack view takes. */
export function shapeQuery(): Query {
  const { all } = currentRoute();
  return Object.fromEntries(
    [...PATTERN_OPTIONS, ...PLAIN_OPTIONS].map((name) => [name, all(name)]),
  );
}

export const reshape = (changes: Query) => push({ ...NO_ZOOM, ...changes });

/** Also lets go of the chosen method if that is the one about to disappear. */
export function addPattern(option: "fold" | "exclude", pattern: string, hidden?: string) {
  const { all, params } = currentRoute();
  const keep = (name: string) => (params[name] === hidden ? null : params[name]);
  reshape({
    [option]: [...new Set([...all(option), pattern])],
    method: keep("method"),
    focus: keep("focus"),
  });
}
