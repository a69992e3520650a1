/* Enrolled hosts and the processes that their agents report. */
#pragma once

#include "collector/store/access.h"
#include "lib/base/selector.h"

/** Makes a Page keep the rows whose "labels" match. */
Page page_matching(Page page, const Selector *selector);

/** Gives the host a new credential, which replaces any earlier one. */
Error *store_enrol_host(Store *store, const char *name, const Principal *join_token,
                        char **ret_credential);

Error *store_revoke_host(Store *store, const char *name);

/** Records what an agent says of itself. `labels` include `host`. */
Error *store_describe_host(Store *store, int64_t host_id, const json_t *labels, const char *version,
                           const json_t *abilities);

/** For each {host_id, hash} in turn: {labels}, which are null if that credential no longer holds.
 */
Error *store_check_hosts(Store *store, const json_t *hosts, json_t **ret);

/**
 * Begins the transaction for what polls report. It fails after two seconds at a locked row; one
 * that `yields` much sooner, since a wait with the rows of many hosts in hand could be a deadlock.
 */
Error *store_begin_reports(Store *store, bool yields, Db **ret);

/**
 * Notes a sign of life of each {host_id, hash, leaving}, and lists its {id}. It passes over a host
 * whose credential does not hold, or whose row is locked, as by a collector that hangs.
 */
Error *store_touch_hosts(Db *db, const json_t *hosts, json_t **ret);

/**
 * `changed` has {host_id, pid, start_ticks, dotnet, labels, problem}, and `ended` {host_id, pids}.
 * Without pids, whatever is not in `changed` has ended.
 */
Error *store_update_processes(Db *db, const json_t *changed, const json_t *ended);

/** `hosts` has {host_id, checks[]{check, state, detail, fix}}. */
Error *store_set_checks(Db *db, const json_t *hosts);

Error *store_count_online_hosts(Store *store, int64_t *ret);

/** A host's "checks" are null unless they are asked for. */
Error *store_list_hosts(Store *store, const Selector *selector, bool with_checks, const Page *page,
                        json_t **ret);

typedef struct {
    const Selector *selector;
    bool native;  /* not only .NET processes */
    bool offline; /* also as hosts that are offline last reported them */
} ProcessQuery;

Error *store_list_processes(Store *store, const ProcessQuery *query, const Page *page,
                            json_t **ret);
