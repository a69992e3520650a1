/** What the panels share: asking for a view, and showing its warnings once. */
import "./one.css";

import { type ComponentChildren, createContext } from "preact";
import { useContext } from "preact/hooks";

import { type Loaded, type Query, useQuery } from "../../api";
import { formatBytes, formatCount, formatMs } from "../../format";
import { Answer, type Column, Warnings } from "../../ui";

type Warned<T> = T & { warnings: string[] };

/** The warnings that the page shows above its panels. */
export const SaidAbove = createContext<readonly string[]>([]);

export function useView<T>(name: string, source: string | null, query?: Query): Loaded<Warned<T>> {
  return useQuery(source === null ? null : `/views/${name}`, { source, ...query });
}

export function Report<T>({
  of,
  children,
}: {
  of: Loaded<Warned<T>>;
  children: (report: T) => ComponentChildren;
}) {
  const said = useContext(SaidAbove);
  return (
    <Answer of={of}>
      {(report) => (
        <>
          <Warnings warnings={report.warnings.filter((warning) => !said.includes(warning))} />
          {children(report)}
        </>
      )}
    </Answer>
  );
}

/** "12", or "the longest 1,000 of 2,510" when a view left rows out. */
export function shownOf(shown: number, all: number, which: string): string {
  return shown < all
    ? `the ${which} ${formatCount(shown)} of ${formatCount(all)}`
    : formatCount(all);
}

/** The function first, since a long module would push it out of sight. */
export function MethodName({ name }: { name: string }) {
  const split = name.indexOf("!");
  return (
    <span title={name}>
      <span class="mono">{name.slice(split + 1)}</span>
      {split > 0 && <span class="muted module"> {name.slice(0, split)}</span>}
    </span>
  );
}

type KeysOf<Row, Value> = {
  [Key in keyof Row]-?: Row[Key] extends Value | null | undefined ? Key : never;
}[keyof Row] &
  string;

/** Makers of columns that each show one member of a row. */
export function columnsOf<Row>() {
  const number =
    (format: (value: number | null | undefined) => string) =>
    (id: KeysOf<Row, number>, title: string, width = 104): Column<Row> => {
      const value = (row: Row) => row[id] as number | null | undefined;
      return { id, title, width, numeric: true, value, cell: (row) => format(value(row)) };
    };
  const text = (id: keyof Row & string, title: string, width?: number | string): Column<Row> => ({
    id,
    title,
    width,
    value: (row) => row[id] as string | undefined,
  });
  return {
    text,
    count: number(formatCount),
    bytes: number(formatBytes),
    ms: number(formatMs),
    offset: number(formatOffset),
    code: (id: KeysOf<Row, string>, title: string, width?: number | string): Column<Row> => ({
      ...text(id, title, width),
      cell: (row) => <MethodName name={(row[id] as string | undefined) ?? ""} />,
    }),
  };
}

/** A moment within a capture, precise enough to tell neighbours apart. */
export const formatOffset = (ms: number | null | undefined) =>
  typeof ms === "number" ? `${(ms / 1000).toFixed(3)} s` : formatMs(ms);
