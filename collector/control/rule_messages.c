#include "collector/control/rule_messages.h"

#include "lib/wire/messages.h"

Pb__RuleSet *rule_set_message(const json_t *rules, const json_t *host_labels, GPtrArray *owned)
{
    g_autoptr(GPtrArray) messages = g_ptr_array_new();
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
        g_ptr_array_add(messages, rule);
    }
    Pb__RuleSet *set = message_new(&pb__rule_set__descriptor, owned);
    set->rules = repeated_field(messages, owned, &set->n_rules);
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
            json_pack("{so sI so so so sI sI sI sI}", "rule", json_text(target->rule), "pid",
                      (json_int_t)target->pid, "state", json_text(target->state), "reason",
                      json_text(target->reason), "engine", json_text(target->engine), "rate_hz",
                      (json_int_t)target->rate_hz, "burst_ms", (json_int_t)target->burst_ms,
                      "cost_ppm", (json_int_t)target->cost_ppm, "profiles",
                      (json_int_t)target->profiles));
    }
    return targets;
}
