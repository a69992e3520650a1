/** What can be done to one capture: note, pin, share, download and delete. */
import { useState } from "preact/hooks";

import { apiPath, del, put, useLoad } from "../../api";
import { formatBytes, plural } from "../../format";
import { navigate } from "../../route";
import { useSession } from "../../session";
import { Answer, Button, Confirm, Field, Notice, toast, Warnings } from "../../ui";
import { DownloadButton, LinkDialog } from "./Download";
import type { Capture } from "./model";

interface DialogProps {
  capture: Capture;
  onChange: () => void;
  onClose: () => void;
}

function NoteDialog({ capture, onChange, onClose }: DialogProps) {
  const [text, setText] = useState(capture.note ?? "");
  const save = () =>
    put(apiPath`/captures/${capture.id}/note`, { text: text.trim() }).then(onChange);
  return (
    <Confirm title="Note" confirm="Save" onConfirm={save} onClose={onClose}>
      <Field
        label="What should the next reader know?"
        hint="Everyone who can sign in sees it. An empty note removes it."
      >
        <textarea
          class="input note-text"
          rows={5}
          autofocus
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
        />
      </Field>
    </Confirm>
  );
}

interface Review {
  warnings: string[];
  deletes: { captures: number; artefacts: number; bytes: number };
}

interface RemovalProps {
  title: string;
  confirm: string;
  path: string;
  onDone: () => void;
  onClose: () => void;
}

/** Shows what a DELETE would erase, and only then lets it. */
function Removal({ path, onDone, ...dialog }: RemovalProps) {
  const review = useLoad(path, (signal) => del<Review>(path, { "dry-run": true }, signal));
  const erases = !!(review.data?.deletes.captures || review.data?.deletes.artefacts);
  return (
    <Confirm
      {...dialog}
      danger={erases}
      disabled={!review.data}
      onConfirm={() => del(path, { yes: erases }).then(onDone)}
    >
      <Answer of={review}>
        {({ deletes, warnings }) => (
          <>
            {erases ? (
              <Notice tone="warning">
                This erases {plural(deletes.captures, "capture")} and{" "}
                {plural(deletes.artefacts, "file")} ({formatBytes(deletes.bytes)}), and cannot be
                undone.
              </Notice>
            ) : (
              <p>Nothing is erased now. The retention rules decide from here on.</p>
            )}
            <Warnings warnings={warnings} />
          </>
        )}
      </Answer>
    </Confirm>
  );
}

interface ActionsProps {
  capture: Capture;
  onChange: () => void;
  onPin: () => void;
}

export function Actions({ capture, onChange, onPin }: ActionsProps) {
  const { isAdmin, canImport } = useSession();
  const [open, setOpen] = useState<"note" | "link" | "unpin" | "delete">();
  const { id, sensitive, pinned } = capture;
  const onClose = () => setOpen(undefined);
  const deleted = () => {
    toast("The capture is deleted");
    navigate("/captures", {}, "replace");
  };
  return (
    <>
      {canImport && (
        <Button icon="edit" onClick={() => setOpen("note")}>
          {capture.note ? "Edit note" : "Add note"}
        </Button>
      )}
      {isAdmin && (
        <>
          <Button
            icon="pin"
            title="A pin keeps it past its retention, up to any ceiling"
            onClick={pinned ? () => setOpen("unpin") : onPin}
          >
            {pinned ? "Unpin" : "Pin"}
          </Button>
          {capture.has_artefact && (
            <>
              <Button icon="copy" onClick={() => setOpen("link")}>
                Link to file
              </Button>
              <DownloadButton id={id} sensitive={sensitive} />
            </>
          )}
          <Button icon="trash" label="Delete" onClick={() => setOpen("delete")} />
        </>
      )}
      {open === "note" && <NoteDialog capture={capture} onChange={onChange} onClose={onClose} />}
      {open === "link" && <LinkDialog id={id} sensitive={sensitive} onClose={onClose} />}
      {open === "unpin" && (
        <Removal
          title="Unpin this capture?"
          confirm="Unpin"
          path={apiPath`/captures/${id}/pin`}
          onDone={onChange}
          onClose={onClose}
        />
      )}
      {open === "delete" && (
        <Removal
          title="Delete this capture?"
          confirm="Delete"
          path={apiPath`/captures/${id}`}
          onDone={deleted}
          onClose={onClose}
        />
      )}
    </>
  );
}
