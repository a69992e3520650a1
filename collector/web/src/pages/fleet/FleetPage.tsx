import { Page } from "../../ui";

export function FleetPage() {
  return <Page title="Fleet">{null}</Page>;
}
