import { useLoad } from "../api";
import { navigate, useRoute } from "../route";
import { resumeSession, sessionState, signIn } from "../session";
import { ErrorState, Loading } from "../ui";
import { Frame } from "./Frame";
import { SignIn } from "./SignIn";

/** The code leaves the address bar and the history whether or not it works. */
async function followSignInLink(code: string) {
  let reason: string | undefined;
  await signIn({ code }).catch((error: Error) => (reason = error.message));
  if (reason)
    await resumeSession().finally(() => sessionState.set({ ...sessionState.get(), reason }));
  navigate("/", {}, "replace");
}

export function App() {
  const { segments, params } = useRoute();
  const { identity, reason } = sessionState.use();
  const code = segments[0] === "sign-in" ? params.code : undefined;
  const start = useLoad(code ?? "", async () => {
    if (code) await followSignInLink(code);
    else if (!sessionState.get().reason) await resumeSession();
  });
  if (identity && !code) return <Frame />;
  return (
    <main class="gate">
      {start.loading ? (
        <Loading />
      ) : start.error ? (
        <ErrorState error={start.error} onRetry={start.retry} />
      ) : (
        <SignIn reason={reason} />
      )}
    </main>
  );
}
