/** The files being imported, which go one after another. */
import { ApiError, toApiError } from "../api";
import { currentRoute, navigate } from "../route";
import { sessionState } from "../session";
import { createStore } from "../store";
import { type Progress, uploadFile } from "./upload";

export interface Import {
  key: number;
  file: File;
  controller: AbortController;
  progress?: Progress;
  error?: ApiError;
  /** Set once it is stored. */
  capture?: string;
}

export const imports = createStore<Import[]>([]);

let nextKey = 0;
let lastInLine = Promise.resolve();

export const isUnderWay = ({ error, capture }: Import) => !error && !capture;

export function dismiss({ key, controller }: Import) {
  controller.abort();
  imports.set(imports.get().filter((other) => other.key !== key));
}

async function run(entry: Import, droppedOn: string) {
  const { key, file, controller } = entry;
  const update = (changes: Partial<Import>) =>
    imports.set(
      imports.get().map((other) => (other.key === key ? { ...other, ...changes } : other)),
    );
  try {
    const onProgress = (progress: Progress) => update({ progress });
    const capture = await uploadFile(
      { file, signal: controller.signal, onProgress },
      sessionState.get().identity?.name ?? "",
    );
    update({ capture });
    // Whoever has moved on meanwhile gets a link instead.
    if (
      imports.get().length === 1 &&
      currentRoute().path === droppedOn &&
      !document.querySelector("dialog[open]")
    ) {
      dismiss(entry);
      navigate(`/captures/${capture}`);
    }
  } catch (error) {
    update({ error: toApiError(error) });
  }
}

export function importFiles(files: Iterable<File>) {
  const { path } = currentRoute();
  for (const file of files) {
    const entry = { key: nextKey++, file, controller: new AbortController() };
    imports.set([...imports.get(), entry]);
    lastInLine = lastInLine.then(() => run(entry, path));
  }
}

addEventListener("beforeunload", (event) => {
  if (imports.get().some(isUnderWay)) event.preventDefault();
});
