/* What dispatch does with the runs of jobs, whose states jobs.h describes. */
#pragma once

#include "collector/store/store.h"

/** `statuses` has the members of each RunStatus, and the host_id of the agent that reports it. */
Error *store_update_runs(Db *db, const json_t *statuses);

/** For each {host_id, held[]}, the runs that it should know of: those under way, and those held. */
Error *store_list_orders(Store *store, const json_t *hosts, json_t **ret);

/** The runs that agents have, or are about to get. */
Error *store_count_running(Store *store, int64_t *ret);

/** Gives up on runs whose agents are silent. */
Error *store_expire_runs(Store *store);

/** Lets queued runs start as delays and limits allow, and lists {host_id} with runs to deliver. */
Error *store_advance_runs(Store *store, json_t **ret_hosts);
