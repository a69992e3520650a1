import { useState } from "preact/hooks";

import { apiPath, del, post, useList } from "../../api";
import { currentRoute } from "../../route";
import { useSession } from "../../session";
import {
  Ago,
  Badge,
  Button,
  type Column,
  Confirm,
  copyText,
  Dialog,
  Field,
  Notice,
  Select,
  SelectorInput,
} from "../../ui";
import { Collection, type EditorProps, type RowDialogProps } from "./Collection";
import { optionalText, Text, useForm } from "./form";

interface Token {
  name: string;
  role: string;
  state: string;
  allow_capture: string | null;
  created_at: string;
  expires_at: string | null;
}

type Created = Token & { token: string; collector_url: string };

const ROLES: Record<string, string> = {
  viewer: "Reads reports, without event payloads or command lines",
  ci: "Also imports, writes notes and sets baselines",
  admin: "Does everything: captures, downloads and configures",
  agent: "Lets hosts join, and nothing else",
};

const COLUMNS: Column<Token>[] = [
  {
    id: "role",
    title: "Role",
    width: 110,
    value: ({ role }) => role,
    cell: ({ role }) => <Badge tone={role === "admin" ? "warning" : "neutral"}>{role}</Badge>,
  },
  { id: "capture", title: "May also capture", mono: true, value: (row) => row.allow_capture },
  {
    id: "created",
    title: "Created",
    width: 140,
    value: (row) => row.created_at,
    cell: (row) => <Ago time={row.created_at} />,
  },
  {
    id: "expires",
    title: "Expires",
    width: 140,
    value: (row) => row.expires_at,
    cell: ({ state, expires_at }) =>
      state === "expired" ? (
        <Badge tone="danger">expired</Badge>
      ) : expires_at ? (
        <Ago time={expires_at} />
      ) : (
        "never"
      ),
  },
];

function Secret({ created, onClose }: { created: Created; onClose: () => void }) {
  const joins = created.role === "agent";
  const text = joins
    ? `FLEETPROF_JOIN_TOKEN=${created.token} fleetprof-agent --url ${created.collector_url} --data /var/lib/fleetprof-agent`
    : created.token;
  const footer = (
    <>
      <Button icon="copy" onClick={() => copyText(text)}>
        Copy
      </Button>
      <Button variant="primary" onClick={onClose}>
        Done
      </Button>
    </>
  );
  return (
    <Dialog title={`The token ${created.name}`} {...{ footer, onClose }}>
      <Notice tone="warning">It is shown only this once.</Notice>
      {joins && <p>To join a host, run this there as root:</p>}
      <pre class="secret">{text}</pre>
      {joins && created.collector_url.startsWith("http:") && (
        <p class="muted">
          The collector listens only on loopback; for other hosts, start it with{" "}
          <code>--listen 0.0.0.0:7470</code>.
        </p>
      )}
    </Dialog>
  );
}

function Editor({
  onSaved,
  onClose,
  onCreated,
}: EditorProps<Token> & { onCreated: (created: Created) => void }) {
  const role = currentRoute().params.new === "agent" ? "agent" : "viewer";
  const [form, bind] = useForm({ name: "", role: role as string, expires: "", allowCapture: "" });
  const mayBeAllowed = form.role === "viewer" || form.role === "ci";
  const save = async () => {
    const created = await post<Created>("/tokens", {
      name: form.name,
      role: form.role,
      expires: optionalText(form.expires),
      allow_capture: mayBeAllowed ? optionalText(form.allowCapture) : undefined,
    });
    onSaved({});
    onCreated(created);
  };
  return (
    <Confirm title="New token" confirm="Create" onConfirm={save} onClose={onClose}>
      <div class="pairs">
        <Text label="Name" hint="Who or what uses it" {...bind("name")} required />
        <Text label="Expires in" hint="As in 30d" placeholder="never" {...bind("expires")} />
      </div>
      <Field label="Role" hint={ROLES[form.role]}>
        <Select options={Object.keys(ROLES)} {...bind("role")} />
      </Field>
      {mayBeAllowed && (
        <Field
          label="May also capture"
          hint="Lets it take cpu and wall captures of the processes that match"
        >
          <SelectorInput {...bind("allowCapture")} from="processes" placeholder="nothing" />
        </Field>
      )}
    </Confirm>
  );
}

function Remover({ row, onDone, onClose }: RowDialogProps<Token>) {
  const isOwn = useSession().name === row.name;
  const revoke = () => del(apiPath`/tokens/${row.name}`).then(onDone);
  return (
    <Confirm
      title={`Revoke ${row.name}?`}
      confirm="Revoke"
      danger
      onConfirm={revoke}
      onClose={onClose}
    >
      <p>
        {row.role === "agent"
          ? "No more hosts can join with it. Those that have joined stay."
          : "It stops working at once, and so do its sessions and download links."}
      </p>
      {isOwn && (
        <Notice tone="warning">You are signed in with this token, and will be signed out.</Notice>
      )}
    </Confirm>
  );
}

export function Tokens() {
  const { isAdmin } = useSession();
  const [created, setCreated] = useState<Created>();
  const [Creator] = useState(() => (props: EditorProps<Token>) => (
    <Editor {...props} onCreated={setCreated} />
  ));
  return (
    <>
      <Collection
        noun="token"
        title="Tokens"
        about="For people, scripts and joining hosts. To change one, revoke it and make another."
        list={useList<Token>("/tokens", "tokens")}
        columns={COLUMNS}
        mayCreate={isAdmin}
        mayChange={() => false}
        mayRemove={() => isAdmin}
        removal="Revoke"
        Editor={Creator}
        Remover={Remover}
      />
      {created && <Secret created={created} onClose={() => setCreated(undefined)} />}
    </>
  );
}
