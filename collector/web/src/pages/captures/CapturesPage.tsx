/** What is stored, and the jobs that made it. */
import { chooseFiles } from "../../import/Importer";
import { href, navigate } from "../../route";
import { useSession } from "../../session";
import { Button, Page, Tabs } from "../../ui";
import { CaptureList } from "./CaptureList";
import { JobList } from "./JobList";

const LISTS = [
  { id: "captures", label: "Stored" },
  { id: "jobs", label: "Jobs" },
] as const;

export function CapturesPage({ list }: { list: "captures" | "jobs" }) {
  const { canImport, canCapture } = useSession();
  const actions = (
    <>
      {canImport && (
        <Button icon="upload" title="Or drop a file on any page" onClick={chooseFiles}>
          Import a file
        </Button>
      )}
      {canCapture && (
        <Button variant="primary" icon="record" href={href("/capture")}>
          New capture
        </Button>
      )}
    </>
  );
  return (
    <Page title="Captures" actions={actions}>
      <Tabs label="Lists" tabs={LISTS} value={list} onValue={(id) => navigate(`/${id}`)} />
      {list === "jobs" ? <JobList /> : <CaptureList />}
    </Page>
  );
}
