import { formatCount } from "../../format";
import { currentRoute, hrefWith, replace } from "../../route";
import { selectorOf } from "../../selector";
import { type Column, Table } from "../../ui";
import { activityColumn, healthColumn, nextStepsColumn, totalColumn } from "./cells";
import type { Service } from "./model";

const selectorFor = ({ name }: Service) => selectorOf({ service: name });

export function Services({ services }: { services: Service[] }) {
  const columns: Column<Service>[] = [
    {
      id: "name",
      title: "Service",
      value: ({ name }) => name,
      cell: (service) => (
        <a href={hrefWith({ tab: "processes", selector: selectorFor(service), sort: null })}>
          <strong>{service.name || "(unnamed)"}</strong>
        </a>
      ),
    },
    healthColumn(({ processes }) => processes),
    { id: "versions", title: "Versions", value: ({ versions }) => versions.join(", ") || null },
    { id: "hosts", title: "Hosts", numeric: true, width: 70, value: ({ hosts }) => hosts },
    {
      id: "processes",
      title: "Processes",
      numeric: true,
      width: 96,
      value: ({ processes }) => processes.length,
      cell: ({ processes }) => formatCount(processes.length),
    },
    totalColumn("cpu", services, ({ cpu }) => cpu),
    totalColumn("memory", services, ({ memory }) => memory),
    activityColumn(({ processes }) => processes),
    nextStepsColumn(selectorFor),
  ];
  return (
    <Table
      label="Services"
      columns={columns}
      rows={services}
      rowKey={({ name }) => name}
      rowHeight={40}
      sort={currentRoute().params.sort ?? "name"}
      onSort={(sort) => replace({ sort })}
    />
  );
}
