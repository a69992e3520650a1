/** Sends a file in resumable parts. It holds one part at a time, whatever the file's size. */
// crypto.subtle cannot hash piece by piece, and plain HTTP does not have it.
import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex } from "@noble/hashes/utils.js";

import { ApiError, apiPath, post, put, send } from "../api";

const ID_BYTES = 10;
const MAX_ATTEMPTS = 6;
const FIRST_BACKOFF_MS = 500;
const HASH_PIECE_BYTES = 4 << 20;

export interface Progress {
  step: "checking" | "sending" | "reconnecting";
  bytes: number;
}

export interface Upload {
  file: File;
  signal: AbortSignal;
  onProgress: (progress: Progress) => void;
}

function refuseUnreadable(): never {
  const hint = "it is a folder, or has changed since it was chosen";
  throw new ApiError("the browser cannot read it", 400, hint);
}

/** Each piece reuses one buffer, since the garbage collector would let hundreds of them pile up. */
function readerOf(file: File): () => Promise<Uint8Array | undefined> {
  try {
    const reader = file.stream().getReader({ mode: "byob" });
    let buffer = new ArrayBuffer(HASH_PIECE_BYTES);
    return async () => {
      const { done, value } = await reader.read(new Uint8Array(buffer));
      if (done) return undefined;
      buffer = value.buffer;
      return value;
    };
  } catch {
    // Not every browser can read into a given buffer.
    const reader = file.stream().getReader();
    return async () => (await reader.read()).value;
  }
}

async function digestOf({ file, signal, onProgress }: Upload): Promise<string> {
  const hash = sha256.create();
  const next = readerOf(file);
  for (let bytes = 0; ;) {
    signal.throwIfAborted();
    onProgress({ step: "checking", bytes });
    const piece = await next().catch(refuseUnreadable);
    if (!piece) return bytesToHex(hash.digest());
    hash.update(piece);
    bytes += piece.length;
  }
}

async function sendMissingParts({ file, signal, onProgress }: Upload, id: string, digest: string) {
  const path = apiPath`/uploads/${id}`;
  const about = { bytes: file.size, sha256: digest, file_name: file.name };
  const opened = await put<{ stored: boolean; parts: number; part_bytes: number }>(
    path,
    about,
    {},
    signal,
  );
  if (opened.stored) return;
  for (let part = opened.parts; part * opened.part_bytes < file.size; part++) {
    const bytes = part * opened.part_bytes;
    onProgress({ step: "sending", bytes });
    // fetch would report an unreadable file as a failure of the network.
    await file.slice(0, 1).arrayBuffer().catch(refuseUnreadable);
    const body = file.slice(bytes, bytes + opened.part_bytes);
    await send("PUT", `${path}/parts/${part}`, { body, signal });
  }
  onProgress({ step: "sending", bytes: file.size });
  await post(`${path}/completion`, undefined, {}, signal);
}

const mayPass = (error: unknown) =>
  error instanceof ApiError && (error.status === 0 || error.status === 429 || error.status >= 500);

/** Gives the capture's id. The same file from the same `user` goes on where it stopped, also after a reload. */
export async function uploadFile(upload: Upload, user: string): Promise<string> {
  if (upload.file.size === 0) throw new ApiError("the file is empty", 400);
  const digest = await digestOf(upload);
  const memo = `fleetprof-upload ${user} ${digest}`;
  const id =
    localStorage.getItem(memo) ?? bytesToHex(crypto.getRandomValues(new Uint8Array(ID_BYTES)));
  localStorage.setItem(memo, id);

  let sent = 0;
  let failures = 0;
  const onProgress = (progress: Progress) => {
    if (progress.bytes > sent) [sent, failures] = [progress.bytes, 0];
    upload.onProgress(progress);
  };
  for (;;) {
    try {
      await sendMissingParts({ ...upload, onProgress }, id, digest);
      localStorage.removeItem(memo);
      return id;
    } catch (error) {
      // After a refusal the id may be at fault, so the next try takes a new one.
      if (error instanceof ApiError && !mayPass(error) && error.status !== 401)
        localStorage.removeItem(memo);
      if (!mayPass(error) || ++failures === MAX_ATTEMPTS) throw error;
      upload.onProgress({ step: "reconnecting", bytes: sent });
      await new Promise((resolve) => setTimeout(resolve, FIRST_BACKOFF_MS * 2 ** failures));
    }
  }
}
