/** A table of methods, and the chosen one's source with the cost of each line. */
import "./source.css";

import type { ComponentChildren } from "preact";

import { type Query, useQuery } from "../api";
import { sentence } from "../format";
import { useRoute } from "../route";
import { Answer, Empty, Warnings } from "../ui";
import { CostCell, FrameName } from "./cells";

interface LineRow {
  file_index: number;
  line: number;
  value: number;
  link?: string;
}

interface SourceFile {
  path: string;
  first_line: number;
  link?: string;
  text?: string[];
}

interface SourceReport {
  focus: string | null;
  unit: string;
  inclusive: number;
  files: SourceFile[];
  rows: LineRow[];
  unlocated: { reason: string; value: number }[];
  warnings: string[];
}

function Link({ to, children }: { to?: string; children: ComponentChildren }) {
  if (!to || !/^https?:\/\//.test(to)) return <>{children}</>;
  return (
    <a href={to} target="_blank" rel="noreferrer noopener">
      {children}
    </a>
  );
}

function Listing({ report, index }: { report: SourceReport; index: number }) {
  const { path, first_line, link, text = [] } = report.files[index];
  const rows = new Map(
    report.rows.filter((row) => row.file_index === index).map((row) => [row.line, row]),
  );
  const lines = [...new Set([...text.map((_, at) => first_line + at), ...rows.keys()])];
  const hottest = Math.max(...report.rows.map(({ value }) => value));
  return (
    <section>
      <p class="mono">
        <Link to={link}>{path}</Link>
      </p>
      {text.length === 0 && (
        <p class="muted">
          The build did not embed this file, or your role may not read it. With a checkout,{" "}
          <code>fleetprof source --source-root DIR</code> shows its text.
        </p>
      )}
      <table aria-label={`Lines of ${path}`}>
        <tbody>
          {lines
            .sort((a, b) => a - b)
            .map((line) => {
              const row = rows.get(line);
              return (
                <tr
                  key={line}
                  class={hottest > 0 && row?.value === hottest ? "hottest" : undefined}
                >
                  <td class="line-cost">
                    {row && (
                      <CostCell cost={row.value} total={report.inclusive} unit={report.unit} />
                    )}
                  </td>
                  <th scope="row" class="mono muted">
                    <Link to={row?.link}>{line}</Link>
                  </th>
                  <td class="mono line-text">{text[line - first_line]}</td>
                </tr>
              );
            })}
        </tbody>
      </table>
    </section>
  );
}

function Unlocated({ report }: { report: SourceReport }) {
  if (report.unlocated.length === 0) return null;
  return (
    <section>
      <p>
        <strong>Cost without a line</strong>
      </p>
      <table aria-label="Cost without a line">
        <tbody>
          {report.unlocated.map(({ reason, value }) => (
            <tr key={reason}>
              <td class="line-cost">
                <CostCell cost={value} total={report.inclusive} unit={report.unit} />
              </td>
              <td>{sentence(reason)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}

function Method({ query, shownWarnings }: { query: Query; shownWarnings: readonly string[] }) {
  const source = useQuery<SourceReport>("/views/source", query);
  return (
    <div class="source" role="region" aria-label="Source of the method" tabIndex={0}>
      <Answer of={source}>
        {(report) => (
          <>
            <p>{report.focus && <FrameName name={report.focus} plain />}</p>
            {report.files.map((_, index) => (
              <Listing key={index} report={report} index={index} />
            ))}
            <Unlocated report={report} />
            <Warnings warnings={report.warnings.filter((text) => !shownWarnings.includes(text))} />
          </>
        )}
      </Answer>
    </div>
  );
}

interface SourceLinesProps {
  query: Query;
  shownWarnings: readonly string[];
  children: ComponentChildren;
}

export function SourceLines({ query, shownWarnings, children }: SourceLinesProps) {
  const { method } = useRoute().params;
  return (
    <div class="beside">
      {children}
      {method ? (
        <Method
          query={{ ...query, "fold-percent": null, focus: method }}
          shownWarnings={shownWarnings}
        />
      ) : (
        <Empty title="Choose a method" icon="flame">
          Its source, with the cost of each line, appears here.
        </Empty>
      )}
    </div>
  );
}
