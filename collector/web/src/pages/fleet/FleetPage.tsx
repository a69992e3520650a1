import "./fleet.css";

import { useMemo } from "preact/hooks";

import { useLoad } from "../../api";
import { formatCount, plural } from "../../format";
import { useShortcuts } from "../../keys";
import { href, hrefWith, push, useRoute } from "../../route";
import { useSession } from "../../session";
import { Answer, Button, Card, Checkbox, Empty, Page, SelectorInput, Stats, Tabs } from "../../ui";
import { Hosts } from "./Hosts";
import {
  type Fleet,
  isArmed,
  isContinuous,
  isRecording,
  isUnwell,
  loadFleet,
  servicesOf,
} from "./model";
import { Processes } from "./Processes";
import { Services } from "./Services";

const REFRESH_MS = 5000;
const TABS = ["services", "hosts", "processes"] as const;
type TabId = (typeof TABS)[number];

function Summary({ fleet: { hosts, processes } }: { fleet: Fleet }) {
  const inState = (wanted: string) => hosts.filter(({ state }) => state === wanted).length;
  const count = (test: typeof isArmed) => formatCount(processes.filter(test).length);
  const offline = inState("offline");
  return (
    <Stats
      items={[
        {
          label: "Hosts online",
          value: formatCount(inState("online")),
          note: offline > 0 && `${formatCount(offline)} offline`,
          tone: "danger",
        },
        {
          label: "Processes",
          value: formatCount(processes.length),
          note: processes.some(isUnwell) && `${count(isUnwell)} failing to profile`,
          tone: "warning",
        },
        { label: "Recording now", value: count(isRecording) },
        { label: "Armed by a trigger", value: count(isArmed) },
        { label: "Profiled continuously", value: count(isContinuous) },
      ]}
    />
  );
}

function Nothing({ fleet }: { fleet: Fleet }) {
  const { params } = useRoute();
  const { isAdmin } = useSession();
  const link = (text: string, to: string) => <Button href={to}>{text}</Button>;
  if (!fleet.enrolled)
    return (
      <Empty
        title="No agent has joined yet"
        icon="fleet"
        action={isAdmin && link("Make a join token", href("/settings/tokens", { new: "agent" }))}
      >
        Run <code>fleetprof-agent</code> on each host, with a join token from an admin.
      </Empty>
    );
  if (params.selector)
    return (
      <Empty
        title="Nothing matches the selector"
        icon="search"
        action={link("Clear it", hrefWith({ selector: null }))}
      >
        Only the processes of online hosts are listed, and native ones only on request.
      </Empty>
    );
  if (!fleet.hosts.some(({ state }) => state === "online"))
    return (
      <Empty
        title="No host is online"
        icon="warning"
        action={link("See the hosts", hrefWith({ tab: "hosts" }))}
      >
        Check that their agents run and can reach the collector.
      </Empty>
    );
  return (
    <Empty
      title="No .NET process is running"
      action={link("Show native processes", hrefWith({ all: true }))}
    >
      One appears here seconds after it starts, with no setup.
    </Empty>
  );
}

export function FleetPage() {
  const { params } = useRoute();
  const tab = TABS.find((id) => id === params.tab) ?? "services";
  const query = { selector: params.selector, all: !!params.all, checks: tab === "hosts" };
  const loaded = useLoad(JSON.stringify(query), (signal) => loadFleet(query, signal), {
    refreshMs: REFRESH_MS,
  });
  const services = useMemo(() => servicesOf(loaded.data?.processes ?? []), [loaded.data]);
  const focusSelector = () => document.getElementById("fleet-selector")?.focus();
  useShortcuts("Fleet", [
    { key: "/", does: "Filter by selector", run: focusSelector },
    { key: "↑ ↓", does: "Walk a table's rows" },
    { key: "Enter", does: "Open a host or process" },
  ]);

  const tables = (fleet: Fleet) => {
    const counts = { services, hosts: fleet.hosts, processes: fleet.processes };
    const tabs = TABS.map((id) => ({
      id,
      label: id[0].toUpperCase() + id.slice(1),
      count: counts[id].length,
    }));
    return (
      <Card flush class="fleet">
        <Tabs<TabId>
          label="What to list"
          tabs={tabs}
          value={tab}
          onValue={(id) => push({ tab: id, sort: null })}
        />
        {!counts[tab].length ? (
          <Nothing fleet={fleet} />
        ) : tab === "services" ? (
          <Services services={services} />
        ) : tab === "hosts" ? (
          <Hosts fleet={fleet} onChange={loaded.retry} />
        ) : (
          <Processes processes={fleet.processes} />
        )}
      </Card>
    );
  };
  const filters = (
    <div class="row fleet-filters">
      <Checkbox label="Native processes too" checked={query.all} onValue={(all) => push({ all })} />
      <SelectorInput
        id="fleet-selector"
        label="Selector"
        from="processes"
        placeholder="Filter, as in service=orders,host=~web-.*"
        value={params.selector ?? ""}
        onValue={(selector) => push({ selector })}
      />
    </div>
  );
  return (
    <Page
      title="Fleet"
      subtitle={loaded.data && plural(services.length, "service")}
      actions={filters}
    >
      <Answer of={loaded}>
        {(fleet) => (
          <>
            <Summary fleet={fleet} />
            {tables(fleet)}
          </>
        )}
      </Answer>
    </Page>
  );
}
