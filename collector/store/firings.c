#include "collector/store/firings.h"

#include <inttypes.h>

#include "collector/store/findings.h"
#include "collector/store/rules.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/spec/pause.h"
#include "lib/spec/standing.h"

enum { KEPT_FIRINGS = 1000, LISTED_FIRINGS = 100 }; /* of each sort */
enum { BUSY_RETRY_MS = 10000 };

/* One report on its way into the database, with its trigger's row locked. */
typedef struct {
    Db *db;
    const FiringReport *report;
    const json_t *trigger;
    const json_t *labels; /* of its capture */
    const char *now;
    bool pauses;
} Hearing;

static Error *lock_trigger(Db *transaction, const FiringReport *report, const char *now,
                           json_t **ret)
{
    /* The rule is the one that fired, which may have been replaced since. */
    static const char sql[] =
        "SELECT name, count, fleet_limit, fleet_window_ms, webhook IS NOT NULL AS posts,\n"
        "       kind, selector, settings, tally,\n"
        "       rule_id = rule.id AND coalesce(expires_at > $2, true) AS in_force\n"
        "  FROM rule\n"
        "  JOIN standing_trigger ON name = labels ->> 'trigger'\n"
        " WHERE rule.id = $1 AND tally IS NOT NULL\n"
        "   FOR UPDATE OF standing_trigger";
    return db_row(transaction, sql, DB_ARGS(report->rule, now), ret);
}

static json_t *verdict_new(bool taken, const char *reason, int64_t retry_ms)
{
    return json_pack("{sb ss? sI}", "taken", taken, "reason", reason, "retry_ms",
                     (json_int_t)retry_ms);
}

static Error *judge(const Hearing *hearing, json_t **ret_verdict)
{
    static const char sql[] =
        "SELECT (SELECT count(*) FROM firing\n"
        "         WHERE trigger = $1 AND taken AND tally = $2\n"
        "           AND (host_id, pid, start_ticks) = ($3, $4, $5)) AS of_process,\n"
        "       EXISTS (SELECT FROM run\n"
        "                WHERE (host_id, pid, start_ticks) = ($3, $4, $5) AND active\n"
        "                  AND state <> 'uploading' AND labels ->> 'trigger' = $1) AS waits,\n"
        "       (SELECT ceil(extract(epoch FROM fired_at - $6::timestamptz) * 1000)::bigint + $8\n"
        "          FROM firing\n"
        "         WHERE trigger = $1 AND taken AND tally = $2 AND $7::bigint > 0\n"
        "         ORDER BY fired_at DESC\n"
        "        OFFSET greatest($7 - 1, 0) LIMIT 1) AS full_for_ms";
    const json_t *trigger = hearing->trigger;
    const FiringReport *report = hearing->report;
    int64_t limit = json_get_integer(trigger, "fleet_limit"),
            window_ms = json_get_integer(trigger, "fleet_window_ms");
    g_autoptr(json_t) row = NULL;
    TRY(db_row(hearing->db, sql,
               DB_ARGS(json_get_text(trigger, "name"), json_get_text(trigger, "tally"),
                       DB_NUMBER(report->host_id), DB_NUMBER(report->pid),
                       DB_NUMBER(report->start_ticks), hearing->now, DB_NUMBER(limit),
                       DB_NUMBER(window_ms)),
               &row));
    int64_t full_for_ms = json_get_integer(row, "full_for_ms");
    g_autofree char *window = duration_format(window_ms * NS_PER_MS);
    g_autofree char *full =
        g_strdup_printf("the fleet limit of %" PRId64 " capture%s in %s was reached", limit,
                        text_plural(limit), window);

    if (!json_get_flag(trigger, "in_force"))
        *ret_verdict = verdict_new(false, "the trigger had been changed, or had expired", 0);
    /* An agent that gave up waiting for a verdict has not counted the pause that followed. */
    else if (hearing->pauses &&
             json_get_integer(row, "of_process") >= json_get_integer(trigger, "count"))
        *ret_verdict = verdict_new(false, "the process had used up its count", INT32_MAX);
    else if (hearing->pauses && json_get_flag(row, "waits"))
        *ret_verdict = verdict_new(false, "its last capture was still under way", BUSY_RETRY_MS);
    else if (full_for_ms > 0)
        *ret_verdict = verdict_new(false, full, full_for_ms);
    else
        *ret_verdict = verdict_new(true, NULL, 0);
    return NULL;
}

static Error *add_run(const Hearing *hearing)
{
    static const char sql[] =
        "WITH open AS (\n"
        "    SELECT id\n"
        "      FROM job\n"
        "     WHERE id IN (SELECT job_id FROM run WHERE active AND state <> 'uploading')\n"
        "       AND (trigger, kind, selector, settings, wanted) = ($1, $2, $3, $4, 'run')\n"
        "     LIMIT 1\n"
        "), created AS (\n"
        "    INSERT INTO job (trigger, kind, selector, settings, created_by)\n"
        "    SELECT $1, $2, $3, $4, 'trigger:' || $1 WHERE NOT EXISTS (SELECT FROM open)\n"
        "    RETURNING id\n"
        "), added AS (\n"
        "    INSERT INTO run (job_id, host_id, pid, start_ticks, labels, cause, pauses, state)\n"
        "    SELECT id, $5, $6, $7, $8, $9, true, 'queued'\n"
        "      FROM (TABLE open UNION ALL TABLE created) AS job\n"
        "    RETURNING id, job_id\n"
        "), audited AS (\n"
        "    INSERT INTO audit (actor, action, subject, details)\n"
        "    SELECT 'trigger:' || $1, 'capture', 'job:' || job_id,\n"
        "           jsonb_build_object('kind', $2, 'host', $8::jsonb -> 'host', 'pid', $6)\n"
        "      FROM added\n"
        ")\n"
        "UPDATE firing SET run_id = added.id FROM added WHERE firing.id = $10";
    const json_t *trigger = hearing->trigger;
    const FiringReport *report = hearing->report;
    g_autoptr(json_t) unconditional = standing_plain_settings(json_object_get(trigger, "settings"));
    g_autofree char *settings = json_to_text(unconditional);
    g_autofree char *labels = json_to_text(hearing->labels);
    g_autofree char *cause = json_to_text(report->cause);
    return db_execute(hearing->db, sql,
                      DB_ARGS(json_get_text(trigger, "name"), json_get_text(trigger, "kind"),
                              json_get_text(trigger, "selector"), settings,
                              DB_NUMBER(report->host_id), DB_NUMBER(report->pid),
                              DB_NUMBER(report->start_ticks), labels, cause, report->id));
}

static Error *write_firing(const Hearing *hearing, const json_t *verdict)
{
    static const char sql[] =
        "INSERT INTO firing (id, trigger, tally, host_id, pid, start_ticks, service, cause,\n"
        "                    fired_at, taken, reason, delivery)\n"
        "VALUES ($1, $2, $3, $4, $5, $6, $7, $8::jsonb - '{message,path}'::text[],\n"
        "        $9::timestamptz - $10::bigint * interval '1 ms', $11, $12,\n"
        "        CASE WHEN $11 AND $13 THEN 'pending' END)\n"
        "    ON CONFLICT (id) DO UPDATE\n"
        "   SET taken = $11, reason = $12,\n"
        "       delivery = CASE WHEN $11 THEN coalesce(firing.delivery, excluded.delivery) END";
    const json_t *trigger = hearing->trigger;
    const FiringReport *report = hearing->report;
    g_autofree char *cause = json_to_text(report->cause);
    return db_execute(
        hearing->db, sql,
        DB_ARGS(report->id, json_get_text(trigger, "name"), json_get_text(trigger, "tally"),
                DB_NUMBER(report->host_id), DB_NUMBER(report->pid), DB_NUMBER(report->start_ticks),
                json_get_text(hearing->labels, "service"), cause, hearing->now,
                DB_NUMBER(report->age_ms), DB_FLAG(json_get_flag(verdict, "taken")),
                json_get_text(verdict, "reason"), DB_FLAG(json_get_flag(trigger, "posts"))));
}

/* Counts it, in place of what was `known` of it, and drops the oldest of its sort. */
static Error *count_firing(const Hearing *hearing, const json_t *known, bool taken)
{
    static const char sql[] =
        "WITH dropped AS (\n"
        "    DELETE FROM firing\n"
        "     WHERE id IN (SELECT id FROM firing WHERE trigger = $1 AND taken = $5\n"
        "                   ORDER BY fired_at DESC OFFSET $6)\n"
        "       AND delivery IS DISTINCT FROM 'pending'\n"
        ")\n"
        "UPDATE standing_trigger\n"
        "   SET fired = fired + $3, suppressed = suppressed + $4\n"
        " WHERE name = $1 AND $2 = (SELECT tally FROM rule WHERE id = rule_id)";
    const json_t *trigger = hearing->trigger;
    bool was_taken = json_get_flag(known, "taken"), was_suppressed = known && !was_taken;
    int64_t kept = MAX(KEPT_FIRINGS, taken ? json_get_integer(trigger, "fleet_limit") : 0);
    return db_execute(hearing->db, sql,
                      DB_ARGS(json_get_text(trigger, "name"), json_get_text(trigger, "tally"),
                              DB_NUMBER(taken - was_taken), DB_NUMBER(!taken - was_suppressed),
                              DB_FLAG(taken), DB_NUMBER(kept)));
}

static Error *hear(const Hearing *hearing, json_t **ret_verdict)
{
    const FiringReport *report = hearing->report;
    g_autoptr(json_t) known = NULL;
    TRY(db_row(hearing->db, "SELECT taken, reason, host_id FROM firing WHERE id = $1",
               DB_ARGS(report->id), &known));
    if (known && json_get_integer(known, "host_id") != report->host_id)
        return error_new(ERROR_FORBIDDEN, "the firing %s belongs to another host", report->id);
    /* Whether a trace was cut is for its agent to say, and whether a process is paused is not. */
    if (known && (report->state == FIRING_ASKS || hearing->pauses)) {
        *ret_verdict = g_steal_pointer(&known);
        return NULL;
    }

    g_autoptr(json_t) verdict = NULL;
    if (report->state == FIRING_ASKS)
        TRY(judge(hearing, &verdict));
    else
        verdict = verdict_new(report->state == FIRING_TAKEN && !hearing->pauses, report->reason, 0);
    bool taken = json_get_flag(verdict, "taken");
    TRY(write_firing(hearing, verdict));
    TRY(count_firing(hearing, known, taken));
    if (taken && hearing->pauses)
        TRY(add_run(hearing));
    *ret_verdict = g_steal_pointer(&verdict);
    return NULL;
}

Error *store_record_firing(Store *store, const FiringReport *report, json_t **ret_verdict)
{
    g_autoptr(json_t) details = json_object();
    TRY(store_describe_rule_capture(store, report->rule, report->host_id, report->labels, details));
    g_autofree char *now = clock_now_text();
    g_autoptr(Db) transaction = NULL;
    g_autoptr(json_t) trigger = NULL;
    TRY(db_begin(store->db, &transaction));
    TRY(lock_trigger(transaction, report, now, &trigger));
    if (!trigger) {
        *ret_verdict = verdict_new(false, "the trigger had been removed", 0);
        return NULL;
    }
    bool pauses =
        settings_pause_target(json_get_text(trigger, "kind"), json_object_get(trigger, "settings"));
    Hearing hearing = {transaction, report, trigger, json_object_get(details, "labels"),
                       now,         pauses};
    g_autoptr(json_t) verdict = NULL;
    TRY(hear(&hearing, &verdict));
    TRY(db_commit(transaction));
    *ret_verdict = g_steal_pointer(&verdict);
    return NULL;
}

Error *store_tend_firings(Store *store)
{
    static const char cancel[] =
        "UPDATE run\n"
        "   SET state = 'cancelled', updated_at = now(),\n"
        "       error = CASE WHEN updated_at < now() - interval '15 minutes'\n"
        "                    THEN 'its turn to be paused did not come within 15 minutes'\n"
        "                    ELSE 'the trigger ended or changed before its turn came' END\n"
        " WHERE cause IS NOT NULL AND state = 'queued'\n"
        "   AND (updated_at < now() - interval '15 minutes'\n"
        "        OR NOT EXISTS (SELECT FROM job\n"
        "                         JOIN standing_trigger ON name = trigger\n"
        "                         JOIN rule ON rule.id = rule_id\n"
        "                        WHERE job.id = job_id AND coalesce(expires_at > $1, true)\n"
        "                          AND (job.kind, job.selector) = (rule.kind, rule.selector)))";
    /* A message may hold secrets, and a run outlives its capture's retention. */
    static const char forget[] = "UPDATE run SET cause = NULL\n"
                                 " WHERE cause IS NOT NULL AND state NOT IN ('queued', 'pending')";
    g_autofree char *now = clock_now_text();
    return db_execute(store->db, cancel, DB_ARGS(now)) ?: db_execute(store->db, forget, DB_NO_ARGS);
}

/* A firing's state is its capture's; before there is one, its run's or its own. */
#define OUTCOME(now)                                                                               \
    "SELECT firing.id, firing.trigger, host.name AS host, firing.pid, service, fired_at AS at,\n"  \
    "       firing.cause -> 'condition' AS condition, firing.cause -> 'value' AS value,\n"         \
    "       firing.cause -> 'unit' AS unit,\n"                                                     \
    "       capture.trigger -> 'message' AS message, capture.trigger -> 'path' AS path,\n"         \
    "       capture.id AS capture, run.job_id::text AS job,\n"                                     \
    "       CASE WHEN NOT taken THEN 'suppressed'\n"                                               \
    "            WHEN capture.id IS NOT NULL THEN capture.state\n"                                 \
    "            WHEN run.state = 'uploaded' OR EXISTS (SELECT FROM capture WHERE id = "           \
    "firing.id)\n"                                                                                 \
    "                 OR firing.id IN (SELECT id FROM erased_capture) THEN 'erased'\n"             \
    "            WHEN reason IS NOT NULL THEN 'failed'\n"                                          \
    "            ELSE coalesce(run.state, 'awaited') END AS state,\n"                              \
    "       coalesce(capture.error, run.error, reason) AS reason, delivery, delivery_error,\n"     \
    "       coalesce(capture.state = 'ingesting', run.active, reason IS NULL) AS under_way\n"      \
    "  FROM firing\n"                                                                              \
    "  JOIN host ON host.id = firing.host_id\n"                                                    \
    "  LEFT JOIN run ON run.id = firing.run_id\n"                                                  \
    "  LEFT JOIN capture\n"                                                                        \
    "    ON (capture.id = firing.id OR (capture.job_id = run.job_id AND capture.run_id = "         \
    "run.id\n"                                                                                     \
    "        AND capture.kind = (SELECT kind FROM job WHERE job.id = run.job_id)))\n"              \
    "   AND capture.expires_at > " now "\n"

Error *store_list_firings(Store *store, const char *trigger, json_t **ret)
{
    static const char sql[] =
        OUTCOME("$3") /* so that a storm of suppressed ones hides no capture */
        " WHERE firing.id IN (SELECT id\n"
        "                       FROM unnest('{t,f}'::boolean[]) AS sort,\n"
        "                            LATERAL (SELECT id FROM firing\n"
        "                                      WHERE trigger = $1 AND taken = sort\n"
        "                                      ORDER BY fired_at DESC LIMIT $2) AS latest)\n"
        " ORDER BY fired_at DESC";
    g_autofree char *now = clock_now_text();
    TRY(db_rows(store->db, sql, DB_ARGS(trigger, DB_NUMBER(LISTED_FIRINGS), now), ret));
    for (size_t i = 0; i < json_array_size(*ret); i++)
        json_object_del(json_array_get(*ret, i), "under_way");
    return NULL;
}

Error *store_claim_firing_delivery(Store *store, int64_t lease_ms, json_t **ret)
{
    static const char sql[] = "WITH due AS (\n" OUTCOME(
        "$1") " WHERE delivery = 'pending' AND attempt_at <= $1)\n"
              "UPDATE firing\n"
              "   SET attempts = attempts + 1,\n"
              "       attempt_at = $1::timestamptz + $2::integer * interval '1 ms'\n"
              "  FROM due\n"
              "  JOIN standing_trigger ON name = due.trigger\n"
              "  JOIN rule ON rule.id = rule_id\n"
              " WHERE firing.id = due.id AND attempt_at <= $1\n"
              "   AND due.id = (SELECT id\n"
              "                   FROM due JOIN firing USING (id)\n"
              "                  WHERE NOT under_way OR received_at < now() - interval '20 "
              "minutes'\n"
              "                  ORDER BY attempts, at\n"
              "                  LIMIT 1)\n"
              "RETURNING due.*, kind, attempts, webhook, collector_url";
    g_autofree char *now = clock_now_text();
    return db_row(store->db, sql, DB_ARGS(now, DB_NUMBER(lease_ms)), ret);
}

Error *store_finish_firing_delivery(Store *store, const char *id, const char *error,
                                    int64_t retry_ms)
{
    g_autofree char *now = clock_now_text();
    return db_execute(store->db, FINISH_DELIVERY("firing"),
                      DB_ARGS(id, error, now, DB_NUMBER(retry_ms)));
}
