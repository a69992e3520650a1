import { useState } from "preact/hooks";

import { useAction } from "../api";
import { sentence } from "../format";
import { signIn } from "../session";
import { Button, ErrorNotice, Field, Input, Notice } from "../ui";

export function SignIn({ reason }: { reason?: string }) {
  const [token, setToken] = useState("");
  const action = useAction();
  const submit = (event: Event) => {
    event.preventDefault();
    action.run(() => signIn({ token }));
  };
  return (
    <form class="sign-in stack" onSubmit={submit}>
      <img src="console/icon.svg" alt="" width={40} height={40} />
      <h1>Sign in to fleetprof</h1>
      {reason && !action.error && <Notice tone="warning">{sentence(reason)}</Notice>}
      <ErrorNotice error={action.error} />
      <Field label="Token">
        <Input
          type="password"
          value={token}
          onValue={setToken}
          placeholder="fp_…"
          autofocus
          required
        />
      </Field>
      <Button type="submit" variant="primary" busy={action.busy}>
        Sign in
      </Button>
      <p class="muted">
        An admin makes a token under Settings, or with <code>fleetprof token create</code>. Where
        the command line works already, <code>fleetprof console</code> prints a link that signs you
        in.
      </p>
    </form>
  );
}
