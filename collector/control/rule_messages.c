#include "collector/control/rule_messages.h"

#include <string.h>

#include "collector/store/firings.h"
#include "lib/base/text.h"
#include "lib/wire/messages.h"
#include "lib/wire/secret.h"

enum { MAX_CAUSE_BYTES = 16384, MAX_REASON_BYTES = 2000 };

static Pb__Trigger *trigger_message(const json_t *row, Pb__Rule *rule, GPtrArray *owned)
{
    Pb__Trigger *trigger = message_new(&pb__trigger__descriptor, owned);
    trigger->rule = rule;
    trigger->tally = (char *)json_get_text(row, "tally");
    trigger->expires_at_ms = json_get_integer(row, "expires_at_ms");
    trigger->fleet_limit = json_get_integer(row, "fleet_limit");
    trigger->fleet_window_ms = json_get_integer(row, "fleet_window_ms");
    return trigger;
}

Pb__RuleSet *rule_set_message(const json_t *rules, const json_t *host_labels, GPtrArray *owned)
{
    g_autoptr(GPtrArray) messages = g_ptr_array_new();
    g_autoptr(GPtrArray) triggers = g_ptr_array_new();
    size_t index;
    json_t *row;
    json_array_foreach (rules, index, row) {
        Pb__Rule *rule = message_new(&pb__rule__descriptor, owned);
        rule->id = (char *)json_get_text(row, "id");
        rule->kind = (char *)json_get_text(row, "kind");
        rule->selector = (char *)json_get_text(row, "selector");
        rule->options = pairs_from_json(json_object_get(row, "settings"), owned, &rule->n_options);
        rule->labels = pairs_from_json(json_object_get(row, "labels"), owned, &rule->n_labels);
        rule->budget_ppm = json_get_integer(row, "budget_ppm");
        rule->keep_ms = json_get_integer(row, "keep_ms");
        if (json_get_text(row, "tally"))
            g_ptr_array_add(triggers, trigger_message(row, rule, owned));
        else
            g_ptr_array_add(messages, rule);
    }
    Pb__RuleSet *set = message_new(&pb__rule_set__descriptor, owned);
    set->rules = repeated_field(messages, owned, &set->n_rules);
    set->triggers = repeated_field(triggers, owned, &set->n_triggers);
    set->host_labels = pairs_from_json(host_labels, owned, &set->n_host_labels);
    return set;
}

json_t *rule_report_targets(const Pb__RuleReport *report)
{
    json_t *targets = json_array();
    for (size_t i = 0; i < report->n_targets; i++) {
        const Pb__RuleTarget *target = report->targets[i];
        json_array_append_new(
            targets,
            json_pack("{so sI so so so sI sI sI sI sI}", "rule", json_text(target->rule), "pid",
                      (json_int_t)target->pid, "state", json_text(target->state), "reason",
                      json_text(target->reason), "engine", json_text(target->engine), "rate_hz",
                      (json_int_t)target->rate_hz, "burst_ms", (json_int_t)target->burst_ms,
                      "cost_ppm", (json_int_t)target->cost_ppm, "profiles",
                      (json_int_t)target->profiles, "suppressed", (json_int_t)target->suppressed));
    }
    return targets;
}

static Error *record_firing(Store *store, int64_t host_id, const Pb__Firing *firing,
                            json_t **ret_verdict)
{
    static const FiringState states[] = {[PB__FIRING__STATE__ASKS] = FIRING_ASKS,
                                         [PB__FIRING__STATE__TAKEN] = FIRING_TAKEN,
                                         [PB__FIRING__STATE__SUPPRESSED] = FIRING_SUPPRESSED};
    if (!text_is_hex(firing->id, ID_LENGTH) || (size_t)firing->state >= G_N_ELEMENTS(states) ||
        strlen(firing->cause) > MAX_CAUSE_BYTES)
        return error_new(ERROR_BAD_DATA, "the firing is malformed");
    g_autoptr(json_t) cause = NULL;
    TRY(json_parse_object(firing->cause, strlen(firing->cause), &cause));
    g_autoptr(json_t) labels = pairs_to_labels(firing->labels, firing->n_labels);
    g_autofree char *reason =
        g_utf8_make_valid(firing->reason, (gssize)strnlen(firing->reason, MAX_REASON_BYTES));
    FiringReport report = {
        .id = firing->id,
        .rule = firing->rule,
        .host_id = host_id,
        .pid = firing->pid,
        .start_ticks = (int64_t)firing->start_ticks,
        .age_ms = (int64_t)MIN(firing->age_ms, UINT32_MAX),
        .labels = labels,
        .cause = cause,
        .state = states[firing->state],
        .reason = *reason ? reason : NULL,
    };
    return store_record_firing(store, &report, ret_verdict);
}

Error *firings_answer(Store *store, int64_t host_id, const Pb__Poll *poll, Pb__Orders *orders,
                      GPtrArray *owned)
{
    g_autoptr(GPtrArray) verdicts = g_ptr_array_new();
    for (size_t i = 0; i < MIN(poll->n_firings, MAX_POLLED_FIRINGS); i++) {
        g_autoptr(json_t) decided = NULL;
        g_autoptr(Error) error = record_firing(store, host_id, poll->firings[i], &decided);
        if (error && (error->code == ERROR_UNAVAILABLE || error->code == ERROR_NO_SPACE))
            return g_steal_pointer(&error);
        if (error) /* to fail the poll would bring the same firing again, for ever */
            log_warn("firing refused", "host_id", LOG_NUMBER(host_id), "error", error->message);
        Pb__Verdict *verdict = message_new(&pb__verdict__descriptor, owned);
        verdict->firing = poll->firings[i]->id;
        verdict->taken = json_get_flag(decided, "taken");
        verdict->reason =
            message_text(error ? error->message : json_get_text(decided, "reason"), owned);
        verdict->retry_ms = json_get_integer(decided, "retry_ms");
        g_ptr_array_add(verdicts, verdict);
    }
    orders->verdicts = repeated_field(verdicts, owned, &orders->n_verdicts);
    return NULL;
}
