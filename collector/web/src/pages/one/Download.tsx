/** Getting a capture's file, and what to open it with. */
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

import { apiPath, apiUrl, post, useLoad } from "../../api";
import { formatTime } from "../../format";
import { useSession } from "../../session";
import { Answer, Button, copyText, Dialog, Field, Input } from "../../ui";
import { DumpWarning } from "../capture/marks";

const TOOLS = new Map<string, ComponentChildren>([
  [
    "nettrace",
    <>
      A <code>.nettrace</code> opens in PerfView, and with <code>fleetprof top FILE</code>.
    </>,
  ],
  [
    "gcdump",
    <>
      A <code>.gcdump</code> opens in PerfView, Visual Studio and <code>dotnet-gcdump report</code>.
    </>,
  ],
  [
    "dump",
    <>
      Unpack a <code>.zst</code> with <code>zstd -d</code>, and open the dump with{" "}
      <code>dotnet-dump analyze</code>.
    </>,
  ],
  [
    "pprof",
    <>
      It opens with <code>go tool pprof</code>.
    </>,
  ],
  ["speedscope", "It opens in speedscope."],
  ["folded", "Folded stacks open in speedscope."],
  ["perf-script", "It opens in speedscope and the Firefox Profiler."],
  ["perfview-xml", "It opens in PerfView."],
  ["perfview-json", "It opens in PerfView."],
]);

export function OpensWith({ format }: { format: string | null }) {
  return <>{TOOLS.get(format ?? "") ?? "The file is as it was received."}</>;
}

export function DownloadButton({
  id,
  sensitive,
  small,
}: {
  id: string;
  sensitive: boolean;
  small?: boolean;
}) {
  const [asking, setAsking] = useState(false);
  if (!useSession().isAdmin) return null;
  const file = { href: apiUrl(apiPath`/captures/${id}/artefact`), download: true };
  const close = () => setAsking(false);
  const footer = (
    <>
      <Button onClick={close}>Cancel</Button>
      <Button variant="danger" icon="download" {...file} onClick={() => setTimeout(close)}>
        Download the dump
      </Button>
    </>
  );
  return (
    <>
      <Button
        icon="download"
        small={small}
        {...(sensitive ? { onClick: () => setAsking(true) } : file)}
      >
        Download
      </Button>
      {asking && (
        <Dialog title="Download a dump?" onClose={close} footer={footer}>
          <DumpWarning />
          <p>Retention cannot erase your copy.</p>
        </Dialog>
      )}
    </>
  );
}

export function LinkDialog({
  id,
  sensitive,
  onClose,
}: {
  id: string;
  sensitive: boolean;
  onClose: () => void;
}) {
  const link = useLoad(id, () =>
    post<{ path: string; expires_at: string }>(apiPath`/captures/${id}/links`),
  );
  return (
    <Dialog title="Download link" onClose={onClose}>
      <Answer of={link}>
        {({ path, expires_at }) => {
          // Behind a proxy, only the browser knows the collector's address.
          const url = new URL(`.${path}`, document.baseURI).href;
          return (
            <>
              <Field
                label="For anyone who has it, with no token"
                hint={`It works until ${formatTime(expires_at)}.`}
              >
                <Input
                  mono
                  readOnly
                  value={url}
                  onFocus={(event) => event.currentTarget.select()}
                />
              </Field>
              <div>
                <Button icon="copy" onClick={() => copyText(url)}>
                  Copy
                </Button>
              </div>
            </>
          );
        }}
      </Answer>
      {sensitive && <DumpWarning />}
    </Dialog>
  );
}
