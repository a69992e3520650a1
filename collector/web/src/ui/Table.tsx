/** A sortable table that draws only the rows in view, so every row has the same height. */
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import { MISSING } from "../format";
import { Icon } from "./Icon";

type SortValue = string | number | null | undefined;

export interface Column<Row> {
  id: string;
  title: string;
  /** What it sorts by, and shows unless there is a `cell`. Without it, it does not sort. */
  value?: (row: Row) => SortValue;
  cell?: (row: Row) => ComponentChildren;
  /** Aligned right, and sorted largest first. */
  numeric?: boolean;
  /** Pixels or a CSS width. Columns without one share the rest. */
  width?: number | string;
  mono?: boolean;
  /** The title is only for screen readers. */
  untitled?: boolean;
  help?: string;
}

export interface TableProps<Row> {
  label: string;
  columns: readonly Column<Row>[];
  rows: readonly Row[];
  rowKey?: (row: Row) => string | number;
  /** A column's id, after "-" for descending. With `onSort` the caller keeps it, as in the URL. */
  sort?: string;
  onSort?: (sort: string) => void;
  /** A click on the row, or Enter. The arrow keys then walk the rows. */
  onRow?: (row: Row) => void;
  selected?: (row: Row) => boolean;
  /** Drawn instead when there are no rows. */
  empty?: ComponentChildren;
  rowHeight?: number;
  /** Beyond this it scrolls. */
  maxHeight?: number | string;
}

const SPARE_ROWS = 15;
const collator = new Intl.Collator("en", { numeric: true });

/** Missing values come last in either direction. */
function sorted<Row>(rows: readonly Row[], value: (row: Row) => SortValue, sign: number): Row[] {
  const keyed = rows.map((row) => ({ row, key: value(row) ?? null }));
  keyed.sort(({ key: a }, { key: b }) => {
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    if (typeof a === "number" && typeof b === "number") return sign * (a - b);
    return sign * collator.compare(String(a), String(b));
  });
  return keyed.map(({ row }) => row);
}

function Heading<Row>(props: {
  column: Column<Row>;
  sort: string;
  onSort: (sort: string) => void;
}) {
  const { id, title, numeric, value, width, untitled, help } = props.column;
  const order =
    props.sort === id ? "ascending" : props.sort === `-${id}` ? "descending" : undefined;
  const next = (order ? order === "ascending" : numeric) ? `-${id}` : id;
  return (
    <th
      scope="col"
      class={numeric ? "numeric" : undefined}
      style={{ width }}
      aria-sort={order}
      title={help}
    >
      {value ? (
        <button type="button" onClick={() => props.onSort(next)}>
          {title}
          {order && <Icon name={order === "ascending" ? "up" : "down"} size={12} />}
        </button>
      ) : (
        <span class={untitled ? "unseen" : undefined}>{title}</span>
      )}
    </th>
  );
}

function Cell<Row>({ column, row }: { column: Column<Row>; row: Row }) {
  const content = column.cell ? column.cell(row) : (column.value?.(row) ?? MISSING);
  return (
    <td
      class={column.numeric ? "numeric" : column.mono ? "mono" : undefined}
      title={typeof content === "string" && !column.numeric ? content : undefined}
    >
      {content}
    </td>
  );
}

export function Table<Row>(props: TableProps<Row>) {
  const { columns, onRow, rowHeight = 34, maxHeight = "70vh" } = props;
  const [ownSort, setOwnSort] = useState(props.sort ?? "");
  const [topRow, setTopRow] = useState(0);
  const scroller = useRef<HTMLDivElement>(null);
  const sort = props.onSort ? (props.sort ?? "") : ownSort;
  const sortValue = columns.find(({ id }) => sort === id || sort === `-${id}`)?.value;
  const rows = useMemo(
    () => (sortValue ? sorted(props.rows, sortValue, sort.startsWith("-") ? -1 : 1) : props.rows),
    [props.rows, sort],
  );
  const followScroll = () => setTopRow(Math.floor((scroller.current?.scrollTop ?? 0) / rowHeight));
  useLayoutEffect(followScroll, [rows.length]);
  if (!rows.length && props.empty) return <>{props.empty}</>;

  const inView = Math.ceil(Math.max(innerHeight, Number(maxHeight) || 0) / rowHeight);
  const first = Math.max(0, Math.min(topRow, rows.length - inView) - SPARE_ROWS);
  const end = Math.min(rows.length, first + inView + 2 * SPARE_ROWS);
  const spacer = (key: string, count: number) =>
    count > 0 && <tr key={key} aria-hidden="true" style={{ height: count * rowHeight }} />;

  const walk = (event: KeyboardEvent) => {
    const from = event.target as HTMLElement;
    if (!from.matches("tr, .table")) return;
    const inRow = from.matches("tr");
    const top = scroller.current?.querySelector(`[aria-rowindex="${topRow + 2}"]`);
    if (event.key === "Enter" && inRow) from.click();
    else if (event.key === "ArrowDown") ((inRow ? from.nextSibling : top) as HTMLElement)?.focus();
    else if (event.key === "ArrowUp") (from.previousSibling as HTMLElement)?.focus();
    else return;
    event.preventDefault();
  };
  const click = (event: MouseEvent, row: Row) => {
    if (!(event.target as HTMLElement).closest("a, button, input, label")) onRow?.(row);
  };

  return (
    <div
      class="table"
      ref={scroller}
      style={{ maxHeight }}
      role="group"
      aria-label={`${props.label}, scrollable`}
      tabIndex={0}
      onScroll={followScroll}
      onKeyDown={onRow && walk}
    >
      <table aria-label={props.label} aria-rowcount={rows.length + 1}>
        <thead>
          <tr aria-rowindex={1}>
            {columns.map((column) => (
              <Heading
                key={column.id}
                column={column}
                sort={sort}
                onSort={props.onSort ?? setOwnSort}
              />
            ))}
          </tr>
        </thead>
        <tbody>
          {spacer("\0above", first)}
          {rows.slice(first, end).map((row, offset) => (
            <tr
              key={props.rowKey?.(row) ?? first + offset}
              aria-rowindex={first + offset + 2}
              aria-current={props.selected?.(row) || undefined}
              style={{ height: rowHeight }}
              tabIndex={onRow && -1}
              onClick={onRow && ((event) => click(event, row))}
            >
              {columns.map((column) => (
                <Cell key={column.id} column={column} row={row} />
              ))}
            </tr>
          ))}
          {spacer("\0below", rows.length - end)}
        </tbody>
      </table>
    </div>
  );
}
