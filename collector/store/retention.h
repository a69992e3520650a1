/* What users change and ask about retention. Each change answers as ledger_close does. */
#pragma once

#include "collector/store/ledger.h"

/** `selector` is the text of the rule's own. The default keeps the durations that it omits. */
Error *store_set_rule(Store *store, const RetentionRule *rule, const char *selector,
                      Consent consent, json_t **ret);
Error *store_remove_rule(Store *store, const char *name, Consent consent, json_t **ret);

/* The same for a caller that holds the ledger, and will judge the captures itself. */
Error *retention_put_rule(Db *db, const Ledger *ledger, const RetentionRule *rule,
                          const char *selector);
Error *retention_drop_rule(Db *db, const char *name);

/** *ret is {rules[], overrides[]}, each with what it keeps now. */
Error *store_list_rules(Store *store, json_t **ret);

Error *store_pin_capture(Store *store, const char *id, bool pinned, Consent consent, json_t **ret);
Error *store_remove_capture(Store *store, const char *id, Consent consent, json_t **ret);

/** Until when the capture's artefact and profile are kept, and why. */
Error *store_explain_capture(Store *store, const char *id, json_t **ret);

/** ERROR_CONFLICT when a capture of `run` that ended `age_ms` ago would expire as it arrived. */
Error *store_check_still_wanted(Store *store, const char *run, int64_t age_ms);
