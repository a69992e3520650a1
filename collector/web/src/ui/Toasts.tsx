import { createStore } from "../store";
import { Icon } from "./Icon";

const SHOWN_MS = 4000;
const confirmation = createStore("");
const warning = createStore("");
let timer: number | undefined;

/** Briefly confirms that something was done. */
export function toast(text: string) {
  confirmation.set(text);
  clearTimeout(timer);
  timer = setTimeout(() => confirmation.set(""), SHOWN_MS);
}

/** For a warning or a refusal that has no place on the page. It stays until it is dismissed. */
export const lastingToast = warning.set;

export function Toasts() {
  const [confirmed, warned] = [confirmation.use(), warning.use()];
  return (
    <div class="toasts" aria-live="polite">
      {warned && (
        <div class="toast">
          {warned}
          <button aria-label="Dismiss the warning" onClick={() => warning.set("")}>
            <Icon name="close" />
          </button>
        </div>
      )}
      {confirmed && <div class="toast">{confirmed}</div>}
    </div>
  );
}
