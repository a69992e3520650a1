/** What keeps a type alive, as a tree that opens from the type towards the roots. */
import { useState } from "preact/hooks";

import { formatBytes, formatCount, plural } from "../../format";
import { Card, Empty, Icon } from "../../ui";
import { Report, shownOf, useView } from "./Report";
import { type Holder, mergePaths, type RootPath } from "./holders";

const MAX_PATHS = 200;

interface Roots {
  type: string;
  objects: number;
  bytes: number;
  retained: number | null;
  paths: RootPath[];
  path_count: number;
}

/** The largest path starts open, and so does a chain with no choice in it. */
function Holders({ holders, leading }: { holders: Holder[]; leading: boolean }) {
  return (
    <ul class="holders">
      {holders.map((holder, index) => (
        <HolderItem
          key={holder.name}
          holder={holder}
          leading={leading && index === 0}
          alone={!leading && holders.length === 1}
        />
      ))}
    </ul>
  );
}

function HolderItem({
  holder,
  leading,
  alone,
}: {
  holder: Holder;
  leading: boolean;
  alone?: boolean;
}) {
  const [open, setOpen] = useState(leading || !!alone);
  const isRoot = holder.holders.length === 0;
  const line = (
    <>
      <Icon name={isRoot ? "pin" : open ? "down" : "right"} size={14} />
      <span class="mono grow">{holder.name}</span>
      <span class="numeric muted">{formatCount(holder.count)}</span>
      <span class="numeric">{formatBytes(holder.bytes)}</span>
    </>
  );
  return (
    <li>
      {isRoot ? (
        <div class="holder root">{line}</div>
      ) : (
        <button type="button" class="holder" aria-expanded={open} onClick={() => setOpen(!open)}>
          {line}
        </button>
      )}
      {open && !isRoot && <Holders holders={holder.holders} leading={leading} />}
    </li>
  );
}

export function RootsCard({ source, type }: { source: string; type: string | undefined }) {
  const view = useView<Roots>("roots", type ? source : null, { type, limit: MAX_PATHS });
  const { data } = view;
  return (
    <Card
      title="What keeps it alive"
      class="roots"
      subtitle={data && `paths: ${shownOf(data.paths.length, data.path_count, "largest")}`}
    >
      {type ? (
        <Report of={view}>
          {(roots) => (
            <>
              <p>
                <strong class="mono">{roots.type}</strong>
                <br />
                <span class="muted">
                  {plural(roots.objects, "object")} of {formatBytes(roots.bytes)}, retaining{" "}
                  {formatBytes(roots.retained)}, held by:
                </span>
              </p>
              <nav aria-label="Root paths" key={roots.type}>
                <Holders holders={mergePaths(roots.paths)} leading />
              </nav>
            </>
          )}
        </Report>
      ) : (
        <Empty icon="search" title="Choose a type">
          Its paths from the roots appear here.
        </Empty>
      )}
    </Card>
  );
}
