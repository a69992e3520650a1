/** What a right click on a frame offers. */
import { useLayoutEffect, useRef } from "preact/hooks";

import { push } from "../route";
import { createStore } from "../store";
import { copyText } from "../ui";
import { escapePattern } from "./flame";
import { exactPattern } from "./paths";
import { addPattern, NO_ZOOM, reshape } from "./shape";

interface Opened {
  x: number;
  y: number;
  name: string;
  stack?: string[];
}

const opened = createStore<Opened | null>(null);

export const openFrameMenu = opened.set;

/** A search for that name alone. */
export const searchFor = (name: string) => `/^${escapePattern(name)}$/`;

export const showSandwich = (method: string) =>
  push({ panel: "callers", method, "callers-zoom": null, "callees-zoom": null });

/** For an element around a table, whose rows each hold a FrameName. */
export function openMenuOfRow(event: MouseEvent) {
  const cell = (event.target as HTMLElement)
    .closest("tr")
    ?.querySelector<HTMLElement>("[data-method]");
  if (!cell?.dataset.method) return;
  event.preventDefault();
  opened.set({ x: event.clientX, y: event.clientY, name: cell.dataset.method });
}

type Item = [string, () => void];

function itemsOf({ name, stack }: Opened, hasSource: boolean): Item[] {
  const source: Item = ["Show source", () => push({ panel: "source", method: name })];
  const items: Item[] = [
    ["Focus on this method", () => reshape({ focus: name })],
    ["Show callers and callees", () => showSandwich(name)],
    ...(hasSource ? [source] : []),
    ["Find in the flame graph", () => push({ ...NO_ZOOM, panel: "flame", q: searchFor(name) })],
    ["Hide: charge it to its callers", () => addPattern("fold", exactPattern(name), name)],
    ["Drop the stacks that have it", () => addPattern("exclude", exactPattern(name), name)],
    ["Copy name", () => copyText(name)],
  ];
  return stack ? [...items, ["Copy stack", () => copyText(stack.join("\n"))]] : items;
}

function Menu({ menu, hasSource }: { menu: Opened; hasSource: boolean }) {
  const element = useRef<HTMLDivElement>(null);
  const close = () => opened.set(null);
  useLayoutEffect(() => {
    const box = element.current;
    const before = document.activeElement as HTMLElement | null;
    if (!box) return;
    box.style.left = `${Math.max(0, Math.min(menu.x, innerWidth - box.offsetWidth - 8))}px`;
    box.style.top = `${Math.max(0, Math.min(menu.y, innerHeight - box.offsetHeight - 8))}px`;
    box.querySelector("button")?.focus({ preventScroll: true });
    const pressed = ({ target }: Event) => box.contains(target as Node) || close();
    addEventListener("pointerdown", pressed);
    addEventListener("hashchange", close);
    return () => {
      removeEventListener("pointerdown", pressed);
      removeEventListener("hashchange", close);
      before?.focus({ preventScroll: true });
    };
  }, [menu]);

  const onKeyDown = (event: KeyboardEvent) => {
    const buttons = [...(element.current?.querySelectorAll("button") ?? [])];
    const from = buttons.indexOf(event.target as HTMLButtonElement);
    const to = { ArrowDown: from + 1, ArrowUp: from - 1, Home: 0, End: -1 }[event.key];
    if (to !== undefined) buttons.at(to % buttons.length)?.focus();
    else if (event.key === "Escape" || event.key === "Tab") close();
    else return;
    event.preventDefault();
  };
  return (
    <div ref={element} class="frame-menu" role="menu" aria-label={menu.name} onKeyDown={onKeyDown}>
      <div class="mono muted clip" aria-hidden="true">
        {menu.name}
      </div>
      {itemsOf(menu, hasSource).map(([label, run]) => (
        <button
          key={label}
          type="button"
          role="menuitem"
          onClick={() => {
            close();
            run();
          }}
        >
          {label}
        </button>
      ))}
    </div>
  );
}

export function FrameMenu({ hasSource }: { hasSource: boolean }) {
  const menu = opened.use();
  useLayoutEffect(() => () => opened.set(null), []);
  return menu && <Menu menu={menu} hasSource={hasSource} />;
}
