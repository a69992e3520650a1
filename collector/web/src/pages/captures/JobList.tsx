import { href, navigate, replace, useRoute } from "../../route";
import {
  Ago,
  Answer,
  Card,
  type Column,
  Empty,
  Field,
  Input,
  Meter,
  Table,
  Toolbar,
} from "../../ui";
import { StateBadge } from "../capture/marks";
import type { JobSummary } from "../capture/model";
import { useNewest } from "./paging";

const COLUMNS: Column<JobSummary>[] = [
  {
    id: "job",
    title: "Job",
    width: 80,
    value: (row) => Number(row.job),
    cell: (row) => <a href={href(`/jobs/${row.job}`)}>{row.job}</a>,
  },
  {
    id: "state",
    title: "State",
    width: 120,
    value: (row) => row.state,
    cell: (row) => <StateBadge state={row.state} />,
  },
  { id: "kind", title: "Kind", width: 110, value: (row) => row.kind },
  { id: "selector", title: "Selector", mono: true, value: (row) => row.selector },
  {
    id: "done",
    title: "Captures",
    numeric: true,
    width: 220,
    value: (row) => row.done,
    cell: ({ done, failed, targets }) => (
      <Meter share={done / targets} tone={failed ? "danger" : "good"}>
        <span>
          {done > targets ? `${done} from ${targets}` : `${done} of ${targets}`}
          {failed > 0 && `, ${failed} failed`}
        </span>
      </Meter>
    ),
  },
  { id: "by", title: "By", width: 180, value: (row) => row.created_by },
  {
    id: "at",
    title: "Started",
    width: 130,
    value: (row) => row.created_at,
    cell: (row) => <Ago time={row.created_at} />,
  },
];

export function JobList() {
  const { find = "" } = useRoute().params;
  const { loaded, footer } = useNewest<JobSummary>("jobs");
  const matches = ({ job, state, kind, selector, created_by }: JobSummary) =>
    [job, state, kind, selector, created_by].join(" ").toLowerCase().includes(find.toLowerCase());
  return (
    <>
      <Toolbar>
        <Field label="Text" grow>
          <Input
            type="search"
            placeholder="in the state, kind, selector or creator"
            value={find}
            onValue={(text) => replace({ find: text })}
          />
        </Field>
      </Toolbar>
      <Card flush>
        <Answer of={loaded}>
          {({ rows }) => (
            <Table
              label="Jobs"
              columns={COLUMNS}
              rows={rows.filter(matches)}
              rowKey={(row) => row.job}
              onRow={(row) => navigate(`/jobs/${row.job}`)}
              empty={
                rows.length ? (
                  <Empty icon="search" title="No job matches">
                    Shorten the text.
                  </Empty>
                ) : (
                  <Empty title="No jobs yet">A capture or a schedule starts one.</Empty>
                )
              }
            />
          )}
        </Answer>
        {footer}
      </Card>
    </>
  );
}
