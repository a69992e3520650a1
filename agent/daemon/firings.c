#include "agent/daemon/firings.h"

#include <stdatomic.h>
#include <string.h>

#include "lib/base/json_file.h"
#include "lib/base/log.h"
#include "lib/profile/origin.h"
#include "lib/wire/messages.h"

enum { MAX_SETTLED = 500 };

struct Firings {
    char *path;
    atomic_bool link_is_down;
    GMutex lock;
    json_t *asking, *settled; /* by id, oldest first; each firing with its state and reason */
    json_t *verdicts;         /* by id */
};

Firings *firings_open(const char *directory)
{
    Firings *firings = g_new0(Firings, 1);
    firings->path = g_build_filename(directory, "firings.json", NULL);
    g_mutex_init(&firings->lock);
    firings->settled = json_file_load(firings->path);
    firings->asking = json_object();
    firings->verdicts = json_object();
    return firings;
}

void firings_free(Firings *firings)
{
    if (!firings)
        return;
    json_decref(firings->asking);
    json_decref(firings->settled);
    json_decref(firings->verdicts);
    g_mutex_clear(&firings->lock);
    g_free(firings->path);
    g_free(firings);
}

static void save(const Firings *firings)
{
    log_failure("could not save the triggers' firings",
                json_file_save(firings->path, firings->settled));
}

/* The oldest goes, a suppressed one before any other. */
static void make_room(json_t *settled)
{
    const char *id, *oldest = json_object_iter_key(json_object_iter(settled));
    json_t *firing;
    json_object_foreach (settled, id, firing) {
        if (json_get_integer(firing, "state") == PB__FIRING__STATE__SUPPRESSED) {
            oldest = id;
            break;
        }
    }
    json_object_del(settled, oldest);
}

void firings_tell(Firings *firings, const json_t *firing, Pb__Firing__State state,
                  const char *reason)
{
    const char *id = json_get_text(firing, "id");
    json_t *told = json_deep_copy(firing);
    json_object_update_new(told, json_pack("{si so}", "state", state, "reason", json_text(reason)));
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&firings->lock);
    json_object_del(firings->verdicts, id);
    if (state == PB__FIRING__STATE__ASKS) {
        json_object_set_new(firings->asking, id, told);
        return;
    }
    /* A message may hold secrets, and no retention reaches this file. */
    json_object_set_new(told, "cause", trigger_without_payload(json_object_get(firing, "cause")));
    json_object_del(firings->asking, id);
    json_object_set_new(firings->settled, id, told);
    if (json_object_size(firings->settled) > MAX_SETTLED)
        make_room(firings->settled);
    save(firings);
}

json_t *firings_take_verdict(Firings *firings, const char *id)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&firings->lock);
    json_t *verdict = json_incref(json_object_get(firings->verdicts, id));
    json_object_del(firings->verdicts, id);
    return verdict;
}

bool firings_can_be_heard(const Firings *firings)
{
    return !firings->link_is_down;
}

void firings_note_link(Firings *firings, bool is_up)
{
    firings->link_is_down = !is_up;
}

bool firings_have_news(Firings *firings)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&firings->lock);
    return json_object_size(firings->asking) + json_object_size(firings->settled) > 0;
}

static Pb__Firing *firing_message(const char *id, const json_t *firing, GPtrArray *owned)
{
    Pb__Firing *message = message_new(&pb__firing__descriptor, owned);
    g_autofree char *cause = json_to_text(json_object_get(firing, "cause") ?: json_null());
    message->id = message_text(id, owned);
    message->rule = message_text(json_get_text(firing, "rule"), owned);
    message->pid = json_get_integer(firing, "pid");
    message->start_ticks = json_get_integer(firing, "start_ticks");
    message->labels = pairs_from_json(json_object_get(firing, "labels"), owned, &message->n_labels);
    for (size_t i = 0; i < message->n_labels; i++) { /* the poll may outlive the firing */
        message->labels[i]->name = message_text(message->labels[i]->name, owned);
        message->labels[i]->value = message_text(message->labels[i]->value, owned);
    }
    message->cause = message_text(cause, owned);
    message->age_ms = MAX(g_get_real_time() - json_get_integer(firing, "at_us"), 0) / 1000;
    message->state = json_get_integer(firing, "state");
    message->reason = message_text(json_get_text(firing, "reason"), owned);
    return message;
}

static void add_messages(GPtrArray *messages, json_t *by_id, unsigned most, GPtrArray *owned)
{
    const char *id;
    json_t *firing;
    json_object_foreach (by_id, id, firing)
        if (messages->len < most)
            g_ptr_array_add(messages, firing_message(id, firing, owned));
}

/* What was taken during an outage comes first, so that it counts against those that ask. */
void firings_report(Firings *firings, Pb__Poll *poll, GPtrArray *owned)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&firings->lock);
    g_autoptr(GPtrArray) messages = g_ptr_array_new();
    add_messages(messages, firings->settled, MAX_POLLED_FIRINGS / 2, owned);
    add_messages(messages, firings->asking, MAX_POLLED_FIRINGS, owned);
    poll->firings = repeated_field(messages, owned, &poll->n_firings);
}

static bool is_as_told(const json_t *firing, const Pb__Firing *told)
{
    return firing && json_get_integer(firing, "state") == told->state &&
           strcmp(json_get_text_or(firing, "reason", ""), told->reason) == 0;
}

void firings_acknowledge(Firings *firings, const Pb__Poll *poll, const Pb__Orders *orders)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&firings->lock);
    for (size_t i = 0; i < orders->n_verdicts; i++) {
        const Pb__Verdict *verdict = orders->verdicts[i];
        if (json_object_del(firings->asking, verdict->firing) == 0)
            json_object_set_new(firings->verdicts, verdict->firing,
                                json_pack("{sb so sI}", "taken", verdict->taken, "reason",
                                          json_text(verdict->reason), "retry_ms",
                                          (json_int_t)MIN(verdict->retry_ms, INT32_MAX)));
    }
    size_t before = json_object_size(firings->settled);
    for (size_t i = 0; i < poll->n_firings; i++)
        if (is_as_told(json_object_get(firings->settled, poll->firings[i]->id), poll->firings[i]))
            json_object_del(firings->settled, poll->firings[i]->id);
    if (json_object_size(firings->settled) != before)
        save(firings);
}
