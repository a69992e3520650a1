/** The flame graph's tree as rows that open and close. It starts at the flame graph's zoom. */
import { useMemo, useState } from "preact/hooks";

import { push, useRoute } from "../route";
import { Button, type Column, Icon, Table } from "../ui";
import { CostCell, FrameName, PANEL_HEIGHT, percent, Points, ROW } from "./cells";
import { type Flame, type FlameTree, methodAt, useZoom } from "./flame";
import { ZoomNotices, zoomTo } from "./FlameGraph";
import { openMenuOfRow } from "./FrameMenu";

/** Of the tree's width: heavier nodes start open. */
const OPEN_SHARE = 0.1;
/** In pixels. An only child hardly moves, so that deep stacks stay on the screen. */
const INDENT = { branch: 10, onlyChild: 3, most: 520 };

interface Line {
  node: number;
  indent: number;
  open: boolean;
}

function listLines(tree: FlameTree, root: number, isOpen: (node: number) => boolean): Line[] {
  const lines: Line[] = [];
  const indents = new Map<number, number>();
  for (let node = root; node < tree.end(root);) {
    const parent = tree.parent(node);
    const alone = node === parent + 1 && tree.end(node) === tree.end(parent);
    const indent =
      node === root ? 0 : (indents.get(parent) ?? 0) + (alone ? INDENT.onlyChild : INDENT.branch);
    const open = isOpen(node);
    indents.set(node, indent);
    lines.push({ node, open, indent: Math.min(indent, INDENT.most) });
    node = open ? node + 1 : tree.end(node);
  }
  return lines;
}

function callersOf(tree: FlameTree, nodes: number[]): Set<number> {
  const callers = new Set<number>();
  for (const node of nodes)
    for (let caller = tree.parent(node); !callers.has(caller); caller = tree.parent(caller))
      callers.add(caller);
  return callers;
}

function costColumns({ tree, report, query }: Flame): Column<Line>[] {
  const column = (title: string, width: number, cell: Column<Line>["cell"]) => ({
    id: title,
    title,
    width,
    cell,
    numeric: true,
  });
  const cost = (value: number) => (
    <CostCell cost={value} total={report.total ?? 0} unit={report.unit} />
  );
  if (report.changes)
    return [
      column("Base", 90, ({ node }) => percent(tree.base(node))),
      column("Test", 90, ({ node }) => percent(tree.test(node))),
      column("Points", 130, ({ node }) => <Points base={tree.base(node)} test={tree.test(node)} />),
    ];
  const total = column("Total", 170, ({ node }) => cost(tree.total(node)));
  return query.invert
    ? [total]
    : [total, column("Self", 170, ({ node }) => !tree.isOther(node) && cost(tree.self(node)))];
}

export function CallTree({ overview, search }: { overview: Flame; search: RegExp | null }) {
  const { params } = useRoute();
  const zoomed = useZoom(overview, params.zoom ?? "");
  const { flame, zoom } = zoomed;
  const { tree } = flame;
  const matches = useMemo(() => search && tree.search(search), [tree, search]);
  const chosen = useMemo(() => new Map<number, boolean>(), [tree, matches]);
  const [changes, setChanges] = useState(0);
  const lines = useMemo(() => {
    const leading = matches && callersOf(tree, matches.nodes);
    const heavy = (node: number) => tree.total(node) >= OPEN_SHARE * tree.total(zoom);
    return listLines(
      tree,
      zoom,
      (node) => chosen.get(node) ?? (node === zoom || (leading?.has(node) ?? heavy(node))),
    );
  }, [chosen, changes, zoom]);

  const setOpen = (node: number, open: boolean) => {
    chosen.set(node, open);
    setChanges(changes + 1);
  };
  const choose = ({ node }: Line) => {
    if (tree.isOther(node)) return zoomTo(flame, tree.parent(node));
    setOpen(node, true);
    push({ method: methodAt(flame, node) });
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const row = event.target as HTMLElement;
    const line = lines[Number(row.getAttribute("aria-rowindex")) - 2];
    if (!line || event.altKey || (event.key !== "ArrowLeft" && event.key !== "ArrowRight")) return;
    event.preventDefault();
    const opens = event.key === "ArrowRight";
    const parentRow = lines.findIndex(({ node }) => node === tree.parent(line.node)) + 2;
    if (tree.end(line.node) > line.node + 1 && line.open !== opens) setOpen(line.node, opens);
    else if (opens) (row.nextElementSibling as HTMLElement | null)?.focus();
    else row.parentElement?.querySelector<HTMLElement>(`[aria-rowindex="${parentRow}"]`)?.focus();
  };
  const nameCell = ({ node, indent, open }: Line) => (
    <span
      class={matches && !matches.names[tree.nameId(node)] ? "branch muted" : "branch"}
      style={{ paddingLeft: indent }}
    >
      {tree.end(node) > node + 1 ? (
        <button
          type="button"
          tabIndex={-1}
          aria-expanded={open}
          aria-label={`Level ${tree.depth(node)}`}
          onClick={() => setOpen(node, !open)}
        >
          <Icon name="right" size={12} />
        </button>
      ) : (
        <i />
      )}
      <FrameName name={tree.name(node)} plain={!methodAt(flame, node)} />
      {node === zoom && zoom > 0 && (
        <Button small onClick={() => zoomTo(flame, 0)}>
          Reset zoom
        </Button>
      )}
    </span>
  );

  return (
    <div class="methods" onContextMenu={openMenuOfRow} onKeyDown={onKeyDown}>
      <ZoomNotices zoomed={zoomed} name={params.frame} />
      <Table
        label="Call tree"
        columns={[...costColumns(flame), { id: "name", title: "Method", cell: nameCell }]}
        rows={lines}
        rowKey={({ node }) => node}
        rowHeight={ROW}
        maxHeight={PANEL_HEIGHT}
        onRow={choose}
        selected={({ node }) => tree.name(node) === params.method}
      />
    </div>
  );
}
