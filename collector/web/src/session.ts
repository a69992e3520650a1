/** Who is signed in. The collector enforces roles; the console only hides what would be refused. */
import { del, get, post, SESSION_ENDED } from "./api";
import { createStore } from "./store";

export interface Identity {
  name: string;
  role: "viewer" | "ci" | "admin";
  allow_capture: string | null;
}

/** `reason` says why an earlier session ended. */
export interface SessionState {
  identity: Identity | null;
  reason?: string;
}

export const sessionState = createStore<SessionState>({ identity: null });

addEventListener(SESSION_ENDED, (event) =>
  sessionState.set({ identity: null, reason: (event as CustomEvent<string>).detail }),
);

export async function resumeSession() {
  sessionState.set(await get("/session"));
}

export async function signIn(proof: { token: string } | { code: string }) {
  sessionState.set(await post("/session", proof));
}

export async function signOut() {
  sessionState.set(await del("/session"));
}

export function useSession() {
  const { identity } = sessionState.use();
  const isAdmin = identity?.role === "admin";
  return {
    name: identity?.name ?? "",
    role: identity?.role ?? "viewer",
    /** Downloads, pins, deletes and configures. */
    isAdmin,
    /** Imports, writes notes and sets baselines. */
    canImport: isAdmin || identity?.role === "ci",
    canCapture: isAdmin || !!identity?.allow_capture,
  };
}
