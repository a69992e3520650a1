/** A table of methods, and the chosen one's merged callers and callees. */
import type { ComponentChildren } from "preact";

import type { Query } from "../api";
import { useRoute } from "../route";
import { Answer, Empty } from "../ui";
import { useFlame } from "./flame";
import { FlameGraph } from "./FlameGraph";

function Half({ title, query }: { title: "Callers" | "Callees"; query: Query }) {
  const flame = useFlame({ ...query, invert: title === "Callers" });
  return (
    <section>
      <Answer of={flame}>
        {(overview) => (
          <FlameGraph
            label={title}
            overview={overview}
            search={null}
            half={title === "Callers" ? "callers-zoom" : "callees-zoom"}
          />
        )}
      </Answer>
    </section>
  );
}

export function Sandwich({ query, children }: { query: Query; children: ComponentChildren }) {
  const { method } = useRoute().params;
  const focused = { ...query, focus: method };
  return (
    <div class="beside">
      {children}
      {method ? (
        <div class="sandwich">
          <Half title="Callers" query={focused} />
          <Half title="Callees" query={focused} />
        </div>
      ) : (
        <Empty title="Choose a method" icon="flame">
          Its callers and callees, merged over all its calls, appear here.
        </Empty>
      )}
    </div>
  );
}
