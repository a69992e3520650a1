#include "lib/wire/messages.h"

#include "lib/base/labels.h"
#include "lib/wire/envelope.h"

bool poll_has_news(const Pb__Poll *poll)
{
    return poll->leaving || poll->all_processes || poll->n_processes || poll->n_ended_pids ||
           poll->n_checks || poll->rule_report || poll->n_runs || poll->n_firings;
}

int64_t poll_patience_ms(const Pb__Poll *poll)
{
    return ANSWER_TIMEOUT_MS + (poll_has_news(poll) ? 0 : POLL_HOLD_MS);
}

void *message_new(const ProtobufCMessageDescriptor *type, GPtrArray *owned)
{
    void *message = g_malloc(type->sizeof_message);
    protobuf_c_message_init(type, message);
    g_ptr_array_add(owned, message);
    return message;
}

char *message_text(const char *text, GPtrArray *owned)
{
    char *copy = g_strdup(text ?: "");
    g_ptr_array_add(owned, copy);
    return copy;
}

void *repeated_field(GPtrArray *items, GPtrArray *owned, size_t *ret_count)
{
    void *field = g_ptr_array_steal(items, ret_count);
    g_ptr_array_add(owned, field);
    return field;
}

Pb__Pair **pairs_from_json(const json_t *object, GPtrArray *owned, size_t *ret_count)
{
    g_autoptr(GPtrArray) pairs = g_ptr_array_new();
    const char *name;
    json_t *values;
    json_object_foreach ((json_t *)object, name, values) {
        for (size_t i = 0; json_nth_text(values, i); i++) {
            Pb__Pair *pair = message_new(&pb__pair__descriptor, owned);
            pair->name = (char *)name;
            pair->value = (char *)json_nth_text(values, i);
            g_ptr_array_add(pairs, pair);
        }
    }
    return repeated_field(pairs, owned, ret_count);
}

json_t *pairs_to_labels(Pb__Pair *const *pairs, size_t count)
{
    json_t *labels = json_object();
    for (size_t i = 0; i < count && json_object_size(labels) < MAX_LABELS; i++)
        if (label_name_is_valid(pairs[i]->name))
            labels_set(labels, pairs[i]->name, pairs[i]->value);
    return labels;
}
