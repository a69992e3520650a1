/* What hosts and processes are doing: their CPU and memory use, and what records them. */
#pragma once

#include "collector/store/store.h"
#include "proto/control.pb-c.h"

json_t *usage_to_json(const Pb__Usage *usage);

/** Replaces the reading of each host. `hosts` has what usage_to_json gives, and the host_id. */
Error *store_set_usage(Db *db, const json_t *hosts);

/** Gives each row of store_list_hosts its "usage", which is null without a recent reading. */
Error *store_add_host_activity(Store *store, json_t *hosts);

/** Gives each row of store_list_processes its "usage", "jobs", "schedules" and "triggers". */
Error *store_add_process_activity(Store *store, json_t *processes);
