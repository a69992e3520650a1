/** A list of which the newest rows are loaded, and more on request. */
import { useState } from "preact/hooks";

import { apiUrl, getRows, type Query, useLoad } from "../../api";
import { formatCount } from "../../format";
import { Button } from "../../ui";

const FIRST_ROWS = 250;
const REFRESH_MS = 5000;

export function useNewest<Row>(member: string, query: Query = {}) {
  const asked = apiUrl(`/${member}`, query);
  const [widened, setWidened] = useState({ asked, limit: FIRST_ROWS });
  const limit = widened.asked === asked ? widened.limit : FIRST_ROWS;
  const load = (signal: AbortSignal) => getRows<Row>(`/${member}`, member, limit, query, signal);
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
