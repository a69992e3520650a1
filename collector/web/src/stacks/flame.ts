/** Loading flame graphs. The collector prunes them, so a zoom may ask for the detail below it. */
import { useMemo } from "preact/hooks";

import { type Cost, type FlameData, FlameTree } from "../../../../lib/views/flame_canvas.js";
import { encodeQuery, get, type Loaded, type Query, useLoad } from "../api";
import { formatPercent, formatValue } from "../format";
import { follow, prunedBelow } from "./paths";

export * from "../../../../lib/views/flame_canvas.js";

const NODES = 20_000;
const ZOOM_NODES = 10_000;
/** Of the zoom's width. With less pruned than this, more detail would hardly show. */
const NOTABLE_PRUNING = 0.005;

export interface Reading {
  total: number;
  samples: number;
  captures: number;
}

export interface FlameReport extends FlameData, Partial<Reading> {
  warnings: string[];
  metric: string;
  metrics: string[];
  base?: Reading;
  test?: Reading;
  matched?: Cost;
}

export interface Flame {
  report: FlameReport;
  tree: FlameTree;
  /** What was asked. */
  query: Query;
  path: string;
}

export const getFlame = (query: Query, signal: AbortSignal) =>
  get<FlameReport>("/views/flame", { format: "json", limit: NODES, ...query }, signal);

export function useFlame(query: Query | null, path = ""): Loaded<Flame> {
  return useLoad(query && encodeQuery({ ...query, path }), async (signal) => {
    const report = await getFlame({ ...query, path, limit: path ? ZOOM_NODES : NODES }, signal);
    return { report, tree: new FlameTree(report), query: query ?? {}, path };
  });
}

export interface Zoomed {
  flame: Flame;
  zoom: number;
  /** The profile has no such stack, so `zoom` is the nearest caller. */
  lost: boolean;
  detail: Loaded<Flame>;
}

/** The best tree at hand for the node at `path`, while a better one loads if there is any. */
export function useZoom(overview: Flame, path: string): Zoomed {
  const needsDetail = useMemo(() => {
    const { tree } = overview;
    const { node, found } = follow(tree, path);
    if (!found) return tree.children(node).some(tree.isOther);
    return node > 0 && prunedBelow(tree, node) > NOTABLE_PRUNING * tree.total(node);
  }, [overview, path]);
  const detail = useFlame(needsDetail ? overview.query : null, path);
  const { data } = detail;
  const fits =
    data && path.startsWith(data.path) && encodeQuery(data.query) === encodeQuery(overview.query);
  const flame = fits ? data : overview;
  const { node, found } = useMemo(() => follow(flame.tree, path), [flame, path]);
  return { flame, zoom: node, lost: !found && !detail.loading && !detail.error, detail };
}

export function formatAmount(value: number, unit: string): string {
  const text = formatValue(value, unit);
  if (value === 1 && unit === "samples") return "1 sample";
  return /\d$/.test(text) ? `${text} ${unit}` : text;
}

/** With its share of all that was read, of which a sandwich draws only a part. */
export function describeCost(cost: number, { unit, total }: FlameReport): string {
  return `${formatAmount(cost, unit)} (${formatPercent(cost / (total ?? NaN), 2)})`;
}

/** The method at a node; none at the root, at pruned frames and at a label's values. */
export function methodAt({ tree, query }: Flame, node: number): string | undefined {
  const name = tree.name(node);
  const isLabel = query.by && name.startsWith(`${query.by}=`);
  return node === 0 || tree.isOther(node) || isLabel ? undefined : name;
}

/** From the innermost frame outwards, as in a stack trace. */
export function stackAt({ tree, query }: Flame, node: number): string[] {
  const names = [];
  for (; node > 0; node = tree.parent(node)) names.push(tree.name(node));
  return query.invert ? names.reverse() : names;
}
