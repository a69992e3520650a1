/** Finds out why a range has no captures, and offers the way out. */
import type { ComponentChildren } from "preact";

import { get, useLoad } from "../api";
import { formatAgo } from "../format";
import { href, push } from "../route";
import { Answer, Button, Card, Empty } from "../ui";
import { boundsOf, sourceOf } from "./range";
import { type LabelValues, mentions, type Scope } from "./scope";
import { showSpan } from "./ScopeBar";

const MARGIN_MS = 3_600_000;

interface Listed {
  captures: { started_at: string }[];
}

async function investigate({ selector, matching, span }: Scope, signal: AbortSignal) {
  const [kinds, elsewhen, any, { hosts }] = await Promise.all([
    get<LabelValues>("/labels/kind", { selector, ...boundsOf(span) }, signal),
    get<Listed>("/captures", { selector: matching, limit: 1 }, signal),
    get<Listed>("/captures", { limit: 1 }, signal),
    get<{ hosts: unknown[] }>("/hosts", { limit: 1 }, signal),
  ]);
  return {
    kind: kinds.values.at(0)?.value,
    newest: elsewhen.captures.at(0)?.started_at,
    any: any.captures.length > 0,
    hosts: hosts.length > 0,
  };
}

function NoCaptures({ scope }: { scope: Scope }) {
  const facts = useLoad(sourceOf(scope.matching, scope.span), (signal) =>
    investigate(scope, signal),
  );
  const what = mentions(scope.selector, "kind") ? "capture" : `${scope.kind} capture`;
  return (
    <Answer of={facts}>
      {({ kind, newest, any, hosts }) => {
        if (newest) {
          const at = Math.ceil(Date.parse(newest) / 60_000) * 60_000;
          return (
            <Empty
              icon="clock"
              title={`No ${what} in this range`}
              action={
                <Button onClick={() => showSpan([at - MARGIN_MS, at + 60_000])}>
                  Go to the newest
                </Button>
              }
            >
              The newest that matches was taken {formatAgo(newest)}.
            </Empty>
          );
        }
        if (kind)
          return (
            <Empty
              title={`No ${what} matches`}
              action={
                <Button onClick={() => push({ kind, metric: null })}>Show {kind} captures</Button>
              }
            >
              This range has other kinds for that selector.
            </Empty>
          );
        if (any)
          return (
            <Empty icon="search" title={`No ${what} matches ${scope.selector}`}>
              Check the selector; it offers the stored labels as you type.
            </Empty>
          );
        if (hosts)
          return (
            <Empty
              icon="record"
              title="Nothing has been captured yet"
              action={
                <Button variant="primary" href={href("/capture")}>
                  Capture
                </Button>
              }
            >
              Take a capture now, or add a schedule in Settings to build up history.
            </Empty>
          );
        return (
          <Empty
            icon="fleet"
            title="No agent has joined yet"
            action={<Button href={href("/fleet")}>Add a host</Button>}
          >
            Start an agent on each host, or drop a profile on this page to import it.
          </Empty>
        );
      }}
    </Answer>
  );
}

interface WithCapturesProps {
  scope: Scope;
  /** Gets the latest scope that is known to have captures, and the names of their labels. */
  children: (scope: Scope, labels: string[]) => ComponentChildren;
  /** Drawn if it has none; by default the cause. */
  otherwise?: ComponentChildren;
}

export function WithCaptures({ scope, children, otherwise }: WithCapturesProps) {
  const checked = useLoad(sourceOf(scope.matching, scope.span), async (signal) => {
    const query = { selector: scope.matching, ...boundsOf(scope.span) };
    const { labels } = await get<{ labels: { name: string }[] }>("/labels", query, signal);
    return { scope, labels: labels.map(({ name }) => name) };
  });
  return (
    <Answer of={checked}>
      {(known) =>
        known.labels.length ? (
          children(known.scope, known.labels)
        ) : (
          <Card flush>{otherwise ?? <NoCaptures scope={known.scope} />}</Card>
        )
      }
    </Answer>
  );
}
