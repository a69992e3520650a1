#include "agent/capture/conditions/watch.h"

#include <math.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/units.h"

static const Watcher *const watchers[] = {
    [CONDITION_CPU] = &usage_watcher,           [CONDITION_RSS] = &usage_watcher,
    [CONDITION_HOST_CPU] = &usage_watcher,      [CONDITION_HOST_MEMORY] = &usage_watcher,
    [CONDITION_COUNTER] = &counter_watcher,     [CONDITION_GC_PAUSE] = &gc_pause_watcher,
    [CONDITION_GEN2_GC] = &gen2_watcher,        [CONDITION_REQUEST] = &request_watcher,
    [CONDITION_EXCEPTION] = &exception_watcher, [CONDITION_LOG] = &log_watcher,
    [CONDITION_EVENT] = &event_watcher,         [CONDITION_EXIT] = &exit_watcher,
    [CONDITION_CRASH] = &exit_watcher,
};

Watch *watch_new(const Condition *condition, const Target *target, int64_t sustained_ms,
                 Mailbox *mailbox)
{
    const Watcher *watcher = watchers[condition->kind];
    Watch watch = {watcher, condition, target, sustained_ms * NS_PER_MS, mailbox};
    watch.searcher = condition->expression ? searcher_new(condition->expression) : NULL;
    watch.state = g_malloc0(watcher->state_bytes);
    return g_memdup2(&watch, sizeof(watch));
}

void watch_free(Watch *watch)
{
    if (watch->watcher->clear)
        watch->watcher->clear(watch);
    searcher_free(watch->searcher);
    g_free(watch->state);
    g_free(watch);
}

/* Never cuts a character in two. */
static void copy_text(char *to, size_t room, const char *text)
{
    size_t length = text ? strnlen(text, room - 1) : 0;
    while (length > 0 && (text[length] & 0xc0) == 0x80)
        length--;
    memcpy(to, text ?: "", length);
    to[length] = '\0';
}

void watch_fire(Watch *watch, Sighting sighting)
{
    Firing firing = {
        .kind = watch->condition->kind,
        .at_ns = sighting.at_ns,
        .at_us = g_get_real_time() - (monotonic_ns() - sighting.at_ns) / NS_PER_US,
        .value = sighting.unit ? sighting.value : NAN,
    };
    copy_text(firing.condition, sizeof(firing.condition), watch->condition->text);
    copy_text(firing.unit, sizeof(firing.unit), sighting.unit);
    copy_text(firing.message, sizeof(firing.message), sighting.message);
    copy_text(firing.path, sizeof(firing.path), sighting.path);
    mailbox_post(watch->mailbox, &firing);
}

void watch_warn(Watch *watch, const char *format, ...)
{
    g_autofree char *problem = TEXT_FORMATTED(format);
    g_autofree char *text = g_strdup_printf("condition '%s': %s", watch->condition->text, problem);
    mailbox_warn(watch->mailbox, text);
}

bool watch_sustains(const Watch *watch, double value, int64_t from_ns, int64_t at_ns,
                    int64_t *since_ns)
{
    if (!condition_holds(watch->condition, value)) {
        *since_ns = 0;
        return false;
    }
    *since_ns = *since_ns ?: from_ns;
    if (at_ns - *since_ns < watch->sustained_ns)
        return false;
    *since_ns = at_ns;
    return true;
}

static bool matches(Watch *watch, const char *text)
{
    Match match = searcher_run(watch->searcher, text);
    if (match == MATCH_GAVE_UP && strlen(text) > MAX_MATCHED_BYTES)
        watch_warn(watch, "a text was longer than %d KiB, and its end was not searched",
                   (int)(MAX_MATCHED_BYTES / KIB));
    else if (match == MATCH_GAVE_UP)
        watch_warn(watch, "the expression takes too long, so some texts were not judged; avoid "
                          "repeats within repeats, such as (a+)+");
    return match == MATCH_YES;
}

void watch_fire_on_match(Watch *watch, const char *head, const char *body, Sighting sighting)
{
    g_autofree char *joined = head ? g_strconcat(head, ": ", body, NULL) : NULL;
    sighting.message = joined ?: body;
    if (!watch->searcher || matches(watch, sighting.message) ||
        (head && expression_has_anchors(watch->condition->expression) &&
         (matches(watch, head) || matches(watch, body))))
        watch_fire(watch, sighting);
}
