import "./settings.css";

import { navigate, useRoute } from "../../route";
import { useSession } from "../../session";
import { Page, Tabs } from "../../ui";
import { Audit } from "./Audit";
import { Baselines } from "./Baselines";
import { Presets } from "./Presets";
import { Retention } from "./Retention";
import { Schedules } from "./Schedules";
import { Tokens } from "./Tokens";
import { Triggers } from "./Triggers";

const SECTIONS = [
  { id: "schedules", label: "Schedules", Content: Schedules },
  { id: "triggers", label: "Triggers", Content: Triggers },
  { id: "presets", label: "Presets", Content: Presets },
  { id: "baselines", label: "Baselines", Content: Baselines },
  { id: "retention", label: "Retention", Content: Retention },
  { id: "tokens", label: "Tokens", Content: Tokens, forAdmins: true },
  { id: "audit", label: "Audit log", Content: Audit, forAdmins: true },
];

export function SettingsPage() {
  const { isAdmin, role } = useSession();
  const { segments } = useRoute();
  const section = SECTIONS.find(({ id }) => id === segments[1]) ?? SECTIONS[0];
  const tabs = SECTIONS.filter((tab) => isAdmin || !tab.forAdmins || tab === section);
  return (
    <Page
      title="Settings"
      subtitle={!isAdmin && `Your role is ${role}; changing these takes an admin.`}
    >
      <Tabs
        label="Settings"
        tabs={tabs}
        value={section.id}
        onValue={(id) => navigate(`/settings/${id}`)}
      />
      <section.Content />
    </Page>
  );
}
