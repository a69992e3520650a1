import { useLayoutEffect, useState } from "preact/hooks";

/** A value shared by the whole page. Components that `use` it are drawn again when it is set. */
export function createStore<T>(value: T) {
  const listeners = new Set<() => void>();
  return {
    get: () => value,
    set(next: T) {
      value = next;
      listeners.forEach((listener) => listener());
    },
    use(): T {
      const [, redraw] = useState(0);
      const drawn = value;
      useLayoutEffect(() => {
        const listener = () => redraw((count) => count + 1);
        listeners.add(listener);
        if (drawn !== value) listener();
        return () => listeners.delete(listener);
      }, []);
      return value;
    },
  };
}
