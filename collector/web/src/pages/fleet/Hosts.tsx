import { useState } from "preact/hooks";

import { apiPath, del } from "../../api";
import { formatBytes, MISSING, plural, sentence } from "../../format";
import { push, replace, useRoute } from "../../route";
import { selectorOf } from "../../selector";
import { useSession } from "../../session";
import {
  Ago,
  Badge,
  Button,
  type Column,
  Confirm,
  Dialog,
  LabelChips,
  Meter,
  Notice,
  Table,
} from "../../ui";
import { activityColumn, formatCpu, nextStepsColumn } from "./cells";
import { type Fleet, groupBy, type Host } from "./model";

const CROWDED = 0.9;
const CHECK_TONES = { ok: "good", limited: "warning", missing: "danger" } as const;

const flawsOf = ({ checks }: Host) => checks?.filter(({ state }) => state !== "ok") ?? [];

function memoryShare({ usage }: Host): number | null {
  if (!usage?.memory_total_bytes || usage.memory_used_bytes === null) return null;
  return usage.memory_used_bytes / usage.memory_total_bytes;
}

function Load({ share, text, of }: { share: number | null | undefined; text: string; of: string }) {
  if (typeof share !== "number") return <span class="muted">{MISSING}</span>;
  return (
    <Meter share={share} tone={share > CROWDED ? "warning" : "info"}>
      <span>
        {text} <span class="muted">of {of}</span>
      </span>
    </Meter>
  );
}

function State({ host }: { host: Host }) {
  const flaws = flawsOf(host);
  if (host.state === "revoked") return <Badge dot>Revoked</Badge>;
  if (host.state === "offline")
    return (
      <Badge tone="danger" dot>
        Offline, seen <Ago time={host.last_seen_at} />
      </Badge>
    );
  return (
    <span class="chips">
      <Badge tone="good" dot>
        Online
      </Badge>
      {flaws.length > 0 && (
        <Badge title={flaws.map(({ check }) => check).join(", ")}>
          {plural(flaws.length, "limit")}
        </Badge>
      )}
    </span>
  );
}

function Details({ host, onChange }: { host: Host; onChange: () => void }) {
  const { isAdmin } = useSession();
  const [revoking, setRevoking] = useState(false);
  const revoke = isAdmin && host.state !== "revoked" && (
    <Button icon="lock" onClick={() => setRevoking(true)}>
      Revoke…
    </Button>
  );
  return (
    <>
      <Dialog title={host.name} onClose={() => push({ show: null })} footer={revoke} wide>
        <div class="row">
          <State host={host} />
          <span class="muted">Agent {host.agent_version ?? "unknown"}</span>
          <LabelChips labels={host.labels} omit={["host"]} />
        </div>
        {host.state === "offline" && (
          <Notice tone="warning">
            Check that <code>fleetprof-agent</code> runs there and can reach the collector. What
            follows is what it last reported.
          </Notice>
        )}
        <dl class="checks">
          {host.checks?.map(({ check, state, detail, fix }) => (
            <div key={check}>
              <dt>{check}</dt>
              <dd>
                <Badge tone={CHECK_TONES[state]}>{state}</Badge>
              </dd>
              <dd>
                {sentence(detail)}
                {fix && <p class="muted">Fix: {fix}</p>}
              </dd>
            </div>
          ))}
        </dl>
      </Dialog>
      {revoking && (
        <Confirm
          title={`Revoke ${host.name}?`}
          confirm="Revoke"
          danger
          onConfirm={() => del(apiPath`/hosts/${host.name}`).then(onChange)}
          onClose={() => setRevoking(false)}
        >
          <p>Its agent is cut off, and can come back only with a join token made afterwards.</p>
        </Confirm>
      )}
    </>
  );
}

export function Hosts({ fleet, onChange }: { fleet: Fleet; onChange: () => void }) {
  const { params } = useRoute();
  const processes = groupBy(fleet.processes, ({ host }) => host);
  const shown = fleet.hosts.find(({ name }) => name === params.show);
  const columns: Column<Host>[] = [
    {
      id: "name",
      title: "Host",
      value: ({ name }) => name,
      cell: ({ name }) => <strong>{name}</strong>,
    },
    {
      id: "state",
      title: "State",
      width: 190,
      value: ({ state }) => state,
      cell: (host) => <State host={host} />,
    },
    {
      id: "labels",
      title: "Labels",
      value: ({ labels }) =>
        Object.entries(labels)
          .flatMap((pair) => (pair[0] === "host" ? [] : pair.join("=")))
          .join(" "),
    },
    {
      id: "processes",
      title: ".NET",
      help: ".NET processes",
      numeric: true,
      width: 66,
      value: (host) => (host.state === "online" ? host.dotnet_processes : null),
    },
    {
      id: "cpu",
      title: "CPU",
      numeric: true,
      width: 190,
      value: ({ usage }) => usage?.cpu_percent,
      cell: ({ usage }) => (
        <Load
          share={usage?.cpu_percent && usage.cpu_percent / 100}
          text={formatCpu(usage?.cpu_percent)}
          of={plural(usage?.cores ?? 0, "core")}
        />
      ),
    },
    {
      id: "memory",
      title: "Memory",
      numeric: true,
      width: 210,
      value: memoryShare,
      cell: (host) => (
        <Load
          share={memoryShare(host)}
          text={formatBytes(host.usage?.memory_used_bytes)}
          of={formatBytes(host.usage?.memory_total_bytes)}
        />
      ),
    },
    activityColumn(({ name }) => processes.get(name) ?? []),
    nextStepsColumn(({ name }) => selectorOf({ host: name }), { compact: true }),
  ];
  return (
    <>
      <Table
        label="Hosts"
        columns={columns}
        rows={fleet.hosts}
        rowKey={({ name }) => name}
        rowHeight={40}
        sort={params.sort ?? "name"}
        onSort={(sort) => replace({ sort })}
        onRow={({ name }) => push({ show: name })}
      />
      {shown && <Details host={shown} onChange={onChange} />}
    </>
  );
}
