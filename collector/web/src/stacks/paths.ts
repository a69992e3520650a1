// Names a node by the frames that lead to it, so that a link outlives pruning and new captures.
import { escapePattern, type FlameTree } from "../../../../lib/views/flame_canvas.js";

const KEY_DIGITS = 6;
const encoder = new TextEncoder();

/** As outline_path_key in lib/profile/outline.h. */
function keyOf(name: string): string {
  let hash = 2166136261;
  for (const byte of encoder.encode(name)) hash = Math.imul(hash ^ byte, 16777619);
  return (hash & 0xffffff).toString(16).padStart(KEY_DIGITS, "0");
}

export function pathOf(tree: FlameTree, node: number): string {
  let path = "";
  for (; node > 0; node = tree.parent(node)) path = keyOf(tree.name(node)) + path;
  return path;
}

/** The node as far along the path as the tree goes, and whether that is its end. */
export function follow(tree: FlameTree, path: string): { node: number; found: boolean } {
  let node = 0;
  for (let at = 0; at < path.length; at += KEY_DIGITS) {
    const key = path.slice(at, at + KEY_DIGITS);
    const child = tree.children(node).find((each) => keyOf(tree.name(each)) === key);
    if (child === undefined) return { node, found: false };
    node = child;
  }
  return { node, found: true };
}

/** The width of what was pruned below the node. */
export function prunedBelow(tree: FlameTree, node: number): number {
  let width = 0;
  for (let inner = node + 1; inner < tree.end(node); inner++) {
    if (tree.isOther(inner)) width += tree.total(inner);
  }
  return width;
}

/** A pattern for that name alone. In a pattern, `;` would end it and a slash ask for directories. */
export function exactPattern(name: string): string {
  const escaped = escapePattern(name).replace(/\\\\|[;/]/g, (character) => {
    return `\\x${character.charCodeAt(0).toString(16)}`;
  });
  return `@^${escaped}$`;
}

/** The name that exactPattern was given, or else the pattern as it is. */
export function describePattern(pattern: string): string {
  const name = pattern
    .slice(2, -1)
    .replace(/\\x(..)|\\(.)/g, (_, code?: string, plain?: string) => {
      return plain ?? String.fromCharCode(parseInt(code ?? "", 16));
    });
  return exactPattern(name) === pattern ? name : pattern;
}
