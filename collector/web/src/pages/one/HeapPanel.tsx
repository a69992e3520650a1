import { useMemo } from "preact/hooks";

import { formatBytes, formatCount, formatMs } from "../../format";
import { push, replace, useRoute } from "../../route";
import { Card, type Column, Empty, Input, Meter, Stats, Table } from "../../ui";
import type { PanelProps } from "./model";
import { columnsOf, Report, useView } from "./Report";
import { RootsCard } from "./RootsCard";

interface HeapType {
  type: string;
  count: number;
  bytes: number;
  retained: number | null;
}

interface Heap {
  objects: number;
  bytes: number;
  captures: number;
  rows: HeapType[];
}

const each = columnsOf<HeapType>();

/** Types to search and sort, beside the root paths of the chosen one. */
export function TypesAndRoots<Row extends { type: string }>(props: {
  title: string;
  source: string;
  rows: Row[];
  columns: Column<Row>[];
  sort: string;
  empty: string;
}) {
  const { title, source, rows, columns } = props;
  const { type, find = "", sort = props.sort } = useRoute().params;
  const matching = useMemo(
    () => rows.filter((row) => row.type.toLowerCase().includes(find.toLowerCase())),
    [rows, find],
  );
  return (
    <div class="heap-layout">
      <Card
        flush
        title={title}
        actions={
          <Input
            type="search"
            aria-label="Find a type"
            placeholder="Find a type"
            value={find}
            onValue={(text) => replace({ find: text })}
          />
        }
      >
        <Table
          label={title}
          columns={columns}
          rows={matching}
          rowKey={(row) => row.type}
          rowHeight={28}
          sort={sort}
          onSort={(next) => replace({ sort: next })}
          selected={(row) => row.type === type}
          onRow={(row) => push({ type: row.type })}
          empty={
            <Empty icon="search" title={find ? "No type has that in its name" : props.empty}>
              {find && "Shorten the search."}
            </Empty>
          }
        />
      </Card>
      <RootsCard source={source} type={type} />
    </div>
  );
}

export function HeapPanel({ source, capture }: PanelProps) {
  return (
    <Report of={useView<Heap>("heap", source, { limit: 0 })}>
      {(heap) => {
        const note = heap.captures > 1 && `the mean of ${heap.captures} snapshots`;
        const columns: Column<HeapType>[] = [
          { ...each.text("type", "Type"), mono: true },
          each.count("count", "Count", 96),
          each.bytes("bytes", "Size", 96),
          {
            ...each.bytes("retained", "Retained", 160),
            help: "The objects, and all that can only be reached through them",
            cell: (row) => (
              <Meter share={(row.retained ?? 0) / heap.bytes}>
                <span>{formatBytes(row.retained)}</span>
              </Meter>
            ),
          },
        ];
        return (
          <>
            <Stats
              items={[
                { label: "Live objects", value: formatCount(heap.objects), note },
                { label: "Size", value: formatBytes(heap.bytes), note },
                { label: "Types", value: formatCount(heap.rows.length) },
                ...(capture?.quality.pause_ms
                  ? [
                      {
                        label: "The process was paused for",
                        value: formatMs(capture.quality.pause_ms),
                      },
                    ]
                  : []),
              ]}
            />
            <TypesAndRoots
              title="Types"
              source={source}
              rows={heap.rows}
              columns={columns}
              sort="-retained"
              empty="The snapshot has no objects"
            />
          </>
        );
      }}
    </Report>
  );
}
