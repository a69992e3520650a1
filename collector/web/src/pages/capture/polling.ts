import { useEffect, useState } from "preact/hooks";

import { type Loaded, useQuery } from "../../api";

const POLL_MS = 500;

/** Asks again and again until the answer has settled, or is refused. */
export function useUntilSettled<T>(path: string, hasSettled: (answer: T) => boolean): Loaded<T> {
  const [polling, setPolling] = useState(false);
  const loaded = useQuery<T>(path, {}, { refreshMs: polling ? POLL_MS : undefined });
  const status = loaded.error?.status ?? 0;
  const open =
    loaded.data !== undefined && !hasSettled(loaded.data) && (status < 400 || status >= 500);
  useEffect(() => setPolling(open), [open]);
  return loaded;
}
