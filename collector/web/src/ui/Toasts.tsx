import { createStore } from "../store";

const SHOWN_MS = 4000;
const shown = createStore("");
let timer: number | undefined;

/** Briefly confirms that something was done. Not for errors, which must stay. */
export function toast(text: string) {
  shown.set(text);
  clearTimeout(timer);
  timer = setTimeout(() => shown.set(""), SHOWN_MS);
}

export function Toasts() {
  const text = shown.use();
  return <div aria-live="polite">{text && <div class="toast">{text}</div>}</div>;
}
