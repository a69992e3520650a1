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

/** ERROR_UNAUTHENTICATED when the credential no longer holds. */
Error *store_check_host(Store *store, int64_t host_id, const char *credential_hash);

/** The same, and notes a sign of life. */
Error *store_touch_host(Db *db, int64_t host_id, const char *credential_hash, bool leaving);

/**
 * `changed` has {pid, start_ticks, dotnet, labels, problem}, and `ended` pids. With `all`, whatever
 * is not in `changed` has ended.
 */
Error *store_update_processes(Db *db, int64_t host_id, bool all, const json_t *changed,
                              const json_t *ended);

/** `checks` has {check, state, detail, fix}. */
Error *store_set_checks(Db *db, int64_t host_id, const json_t *checks);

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
