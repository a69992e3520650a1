/** On every page: takes dropped or chosen files, and shows how their import goes. */
import "./import.css";

import { useLayoutEffect, useState } from "preact/hooks";

import { formatBytes, sentence } from "../format";
import { useShortcuts } from "../keys";
import { href } from "../route";
import { useSession } from "../session";
import { Button, Empty, lastingToast, Meter } from "../ui";
import { dismiss, type Import, importFiles, imports, isUnderWay } from "./queue";

const REFUSAL = "Importing takes the role ci or admin";
const STEPS = {
  checking: "Checking",
  sending: "Sending",
  reconnecting: "No answer; trying again at",
};

export function chooseFiles() {
  document.querySelector<HTMLInputElement>("#import-files")?.click();
}

/** Whether files are being dragged over the page. */
function useDrop(allowed: boolean): boolean {
  const [over, setOver] = useState(false);
  useLayoutEffect(() => {
    const listening = new AbortController();
    let depth = 0;
    const on = (
      type: "dragenter" | "dragover" | "dragleave" | "drop",
      handle: (event: DragEvent) => void,
    ) =>
      addEventListener(
        type,
        (event) => {
          if (!event.dataTransfer?.types.includes("Files")) return;
          event.preventDefault(); // or the browser would leave the console to show the file
          handle(event);
          setOver(depth > 0);
        },
        { signal: listening.signal },
      );
    on("dragenter", () => depth++);
    on("dragover", () => (depth ||= 1));
    on("dragleave", () => (depth = Math.max(0, depth - 1)));
    on("drop", (event) => {
      depth = 0;
      if (allowed) importFiles(event.dataTransfer?.files ?? []);
      else lastingToast(REFUSAL);
    });
    return () => listening.abort();
  }, [allowed]);
  return over;
}

function Entry({ entry }: { entry: Import }) {
  const { file, progress, error, capture } = entry;
  const retry = () => {
    dismiss(entry);
    importFiles([file]);
  };
  return (
    <li>
      <div class="row">
        <strong class="clip grow" title={file.name}>
          {file.name}
        </strong>
        {capture && (
          <Button
            small
            href={href(`/captures/${capture}`)}
            onClick={() => setTimeout(() => dismiss(entry))}
          >
            Open
          </Button>
        )}
        {error && (
          <Button small onClick={retry}>
            Retry
          </Button>
        )}
        <Button
          small
          variant="quiet"
          icon="close"
          label={isUnderWay(entry) ? "Cancel" : "Dismiss"}
          onClick={() => dismiss(entry)}
        />
      </div>
      {error ? (
        <p class="field-error" role="alert">
          {sentence(error.message)} {error.hint && sentence(error.hint)}
        </p>
      ) : capture ? (
        <p class="muted" role="status">
          Stored
        </p>
      ) : (
        <>
          <Meter
            share={(progress?.bytes ?? 0) / file.size}
            tone={progress?.step === "sending" ? "info" : "neutral"}
          />
          <p class="muted">
            {progress
              ? `${STEPS[progress.step]} ${formatBytes(progress.bytes)} of ${formatBytes(file.size)}`
              : "Waiting its turn"}
          </p>
        </>
      )}
    </li>
  );
}

export function Importer() {
  const { canImport } = useSession();
  const over = useDrop(canImport);
  const entries = imports.use();
  useShortcuts("Files", [
    { key: "i", does: "Import a file", run: canImport ? chooseFiles : () => lastingToast(REFUSAL) },
  ]);
  const take = ({ currentTarget: input }: { currentTarget: HTMLInputElement }) => {
    importFiles(input.files ?? []);
    input.value = "";
  };
  return (
    <>
      <input id="import-files" type="file" multiple hidden onChange={take} />
      {over && (
        <div class="drop-target">
          {canImport ? (
            <Empty icon="upload" title="Drop to import">
              A nettrace, gcdump, dump, pprof, speedscope, PerfView or perf script file, or folded
              stacks
            </Empty>
          ) : (
            <Empty icon="lock" title={REFUSAL} />
          )}
        </div>
      )}
      {entries.length > 0 && (
        <ul class="imports" aria-label="Imports">
          {entries.map((entry) => (
            <Entry key={entry.key} entry={entry} />
          ))}
        </ul>
      )}
    </>
  );
}
