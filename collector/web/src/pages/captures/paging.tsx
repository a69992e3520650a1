/** A list of which the newest rows are loaded, and more on request. */
import { useState } from "preact/hooks";

import { apiUrl, get, type Query, useLoad } from "../../api";
import { formatCount } from "../../format";
import { Button } from "../../ui";

const FIRST_ROWS = 250;
const MAX_PAGE_ROWS = 5000;
const REFRESH_MS = 5000;

export function useNewest<Row>(member: string, query: Query = {}) {
  const asked = apiUrl(`/${member}`, query);
  const [widened, setWidened] = useState({ asked, limit: FIRST_ROWS });
  const limit = widened.asked === asked ? widened.limit : FIRST_ROWS;
  const load = async (signal: AbortSignal) => {
    const rows: Row[] = [];
    let cursor: string | undefined;
    do {
      const page: Record<string, unknown> = await get(
        `/${member}`,
        { ...query, cursor, limit: Math.min(limit - rows.length, MAX_PAGE_ROWS) },
        signal,
      );
      rows.push(...(page[member] as Row[]));
      cursor = page.next_cursor as string | undefined;
    } while (cursor && rows.length < limit);
    return { rows, cut: !!cursor };
  };
  // Searching frames, or a long list, is too much work to repeat unasked.
  const refreshMs = limit === FIRST_ROWS && !query.contains ? REFRESH_MS : undefined;
  const loaded = useLoad(`${asked} ${limit}`, load, { refreshMs });
  const footer = loaded.data?.cut && (
    <div class="card-note row">
      <span class="grow">
        Only the newest {formatCount(loaded.data.rows.length)} are loaded, and searched for text.
      </span>
      <Button small busy={loaded.loading} onClick={() => setWidened({ asked, limit: limit * 4 })}>
        Load older ones
      </Button>
    </div>
  );
  return { loaded, footer };
}
