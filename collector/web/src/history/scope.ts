/** What Explore and Compare look at: the URL's `selector`, `kind`, `since` and `until`. */
import { useLayoutEffect } from "preact/hooks";

import { apiPath, type Loaded, useQuery } from "../api";
import type { Span } from "../charts/TimeChart";
import { replace, useRoute } from "../route";
import { quoteValue } from "../selector";
import { boundsOf, lastSpan, parseDuration, parseSpan, spellTime } from "./range";

export interface Scope {
  selector: string;
  kind: string;
  span: Span;
  /** The selector with the kind. */
  matching: string;
}

export interface LabelValues {
  values: { value: string; captures: number }[];
}

export const mentions = (selector: string, label: string) =>
  new RegExp(`(^|[{,])\\s*${label}\\s*[=!]`).test(selector);

export function narrow(selector: string, label: string, value: string, operator = "="): string {
  const matchers = selector
    .trim()
    .replace(/^\{(.*)\}$/s, "$1")
    .trim()
    .replace(/,$/, "");
  return `${matchers}${matchers && ","}${label}${operator}${quoteValue(value)}`;
}

export function useLabelValues(
  label: string,
  selector: string | null,
  span: Span,
): Loaded<LabelValues> {
  return useQuery(selector === null ? null : apiPath`/labels/${label}`, {
    selector,
    ...boundsOf(span),
  });
}

export const spanParams = ([from, to]: Span) => ({ since: spellTime(from), until: spellTime(to) });

/** Writes the defaults into the URL: the last day, and its service with the most captures. */
export function useScope(wanted = true): Scope | null {
  const { params } = useRoute();
  const span =
    parseSpan(`${params.since ?? "24h"}..${params.until ?? "now"}`) ??
    lastSpan(parseDuration("24h"));
  const pinned = spanParams(span);
  const services = useLabelValues("service", params.selector || !wanted ? null : "{}", span);
  const busiest = services.data?.values.toSorted((a, b) => b.captures - a.captures)[0];
  const chosen = !services.loading && (busiest ? narrow("", "service", busiest.value) : "{}");
  const selector = params.selector || chosen;
  useLayoutEffect(() => {
    if (!wanted) return;
    if (
      params.since !== pinned.since ||
      params.until !== pinned.until ||
      (selector && !params.selector)
    )
      replace({ ...pinned, selector });
  });
  if (!selector || !wanted) return null;
  const kind = params.kind ?? "cpu";
  return {
    selector,
    kind,
    span,
    matching: mentions(selector, "kind") ? selector : narrow(selector, "kind", kind),
  };
}
