/** Keyboard shortcuts. Those of the components on screen make up the list that `?` shows. */
import { useLayoutEffect, useRef } from "preact/hooks";

export interface Shortcut {
  /** As KeyboardEvent.key spells it, or two in turn: "g f". Any text when there is no `run`. */
  key: string;
  does: string;
  /** Left out for a key that is only listed, because an element handles it while focused. */
  run?: () => void;
}

const groups = new Set<{ current: { title: string; shortcuts: Shortcut[] } }>();

export function useShortcuts(title: string, shortcuts: Shortcut[]) {
  const group = useRef({ title, shortcuts });
  group.current = { title, shortcuts };
  useLayoutEffect(() => {
    groups.add(group);
    return () => groups.delete(group);
  }, []);
}

export function activeShortcuts(): Map<string, Shortcut[]> {
  return new Map([...groups].map(({ current }) => [current.title, current.shortcuts]));
}

const TYPING = "input:not([type=checkbox], [type=radio]), textarea, select";
let previousKey = "";

addEventListener("keydown", (event) => {
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  if (document.activeElement?.matches(TYPING) || document.querySelector("dialog[open]")) return;
  const runnable = [...activeShortcuts().values()].flat().filter(({ run }) => run);
  const shortcut =
    runnable.find(({ key }) => key === `${previousKey} ${event.key}`) ??
    runnable.find(({ key }) => key === event.key);
  previousKey = shortcut ? "" : event.key;
  if (!shortcut) return;
  event.preventDefault();
  shortcut.run?.();
});
