/* Exceptions as they are thrown, caught or not. */
#include "agent/capture/conditions/watch.h"
#include "lib/dotnet/payload.h"

static Error *start(Watch *watch, Needs *needs)
{
    return needs_add_runtime_event(needs, "Exception/Start");
}

static bool is_throw(Watch *watch, EventType *type)
{
    return event_meaning(type) == MEANS_EXCEPTION;
}

static void judge(Watch *watch, const LiveEvent *event)
{
    Cursor in = event->payload;
    g_autofree char *type = payload_text(&in);
    g_autofree char *message = payload_text(&in);
    watch_fire_on_match(watch, type, message, (Sighting){event->at_ns});
}

const Watcher exception_watcher = {.start = start, .wants = is_throw, .event = judge};
