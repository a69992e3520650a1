/*
 * Where fates are written down. A Ledger is a transaction in which nobody else, in any collector,
 * changes rules or fates or erases anything. Expiry is final: what is past its time is never
 * judged again.
 */
#pragma once

#include "collector/store/store.h"
#include "lib/spec/retention.h"

typedef struct {
    Db *db;
    char *now; /* RFC 3339 */
    int64_t now_us;
    Retention retention;
    json_t *rule_rows; /* in the same order */
} Ledger;

Error *ledger_open(Store *store, Ledger **ret);

/** The same within a transaction that has begun, which it takes. */
Error *ledger_adopt(Db *transaction, Ledger **ret);

/** Only the rules and the time, with no transaction: good for reading alone. */
Error *ledger_peek(Store *store, Ledger **ret);

/** Rolls back unless db_commit or ledger_close has committed. */
void ledger_free(Ledger *ledger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ledger, ledger_free)

/** After a change to one capture. That can also push older ones out of the newest. */
Error *ledger_judge_capture(Ledger *ledger, const char *id);

/** After one of the newest of a service and kind has gone. `service` is "" for none. */
Error *ledger_judge_group(Ledger *ledger, const char *service, const char *kind);

Error *ledger_judge_baseline(Ledger *ledger, int64_t baseline_id);

/** Of the findings that are new, or with `all` of every one. */
Error *ledger_judge_findings(Ledger *ledger, bool all);

/** After a change to the rules, which it reads again. */
Error *ledger_judge_all(Ledger *ledger);

/** Expires the oldest artefacts of each rule that has outgrown its --max-bytes. */
Error *ledger_enforce_budgets(Ledger *ledger);

typedef struct {
    bool dry_run, confirmed;
} Consent;

/**
 * *ret is {dry_run, warnings, deletes: {captures, artefacts, bytes,
 * baseline_profiles, findings, groups[]}}: what the transaction has made expire. Deleting anything
 * without confirmation is ERROR_CONFLICT.
 */
Error *ledger_review(Ledger *ledger, Consent consent, json_t **ret);

/** The same, and commits except in a dry run. */
Error *ledger_close(Ledger *ledger, Consent consent, json_t **ret);
