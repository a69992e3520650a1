/** Writing selectors. Only the collector parses and matches them. */
export type Labels = Record<string, string>;

/** A label's value as a selector spells it. */
export function quoteValue(value: string): string {
  if (/^[\w.:/-]+$/.test(value)) return value;
  return `"${value.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
}

/** selectorOf({service: "orders", pid: "7"}) is "service=orders,pid=7". */
export function selectorOf(labels: Labels): string {
  const matchers = Object.entries(labels).map(([name, value]) => `${name}=${quoteValue(value)}`);
  return matchers.join(",") || "{}";
}
