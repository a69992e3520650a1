/*
 * Slow ASP.NET Core requests. The hosting EventSource is used and not DiagnosticSource, whose one
 * filter holds for the whole process, and which makes an Activity for each request.
 */
#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "agent/capture/conditions/watch.h"
#include "lib/base/units.h"
#include "lib/dotnet/payload.h"

enum { KEYWORD_FLOW_ACTIVITIES = 0x80, MAX_OPEN_REQUESTS = 20000, MAX_PATH_BYTES = 256 };

typedef struct {
    uint8_t activity[GUID_BYTES]; /* first, so that a request is its own key */
    int64_t began_ns;
    GList link;
    char method[16];
    char path[]; /* cut to MAX_PATH_BYTES */
} Request;

/* Those that have begun, and have neither ended nor fired. */
typedef struct {
    GHashTable *by_activity; /* owns them */
    GQueue by_age;
    GPatternSpec *paths; /* or NULL */
} OpenRequests;

static guint hash_activity(const void *activity)
{
    return (guint)XXH3_64bits(activity, GUID_BYTES);
}

static gboolean same_activity(const void *first, const void *second)
{
    return memcmp(first, second, GUID_BYTES) == 0;
}

static Error *start(Watch *watch, Needs *needs)
{
    OpenRequests *open = watch->state;
    open->by_activity = g_hash_table_new_full(hash_activity, same_activity, g_free, NULL);
    if (watch->condition->path) {
        g_autofree char *folded = g_ascii_strdown(watch->condition->path, -1);
        open->paths = g_pattern_spec_new(folded);
    }
    /* A request's end names only its activity, which is zero without the second provider. */
    TRY(needs_add(needs, &(Provider){PROVIDER_HOSTING, UINT64_MAX, LEVEL_INFORMATIONAL}));
    return needs_add(needs,
                     &(Provider){PROVIDER_TASKS, KEYWORD_FLOW_ACTIVITIES, LEVEL_INFORMATIONAL});
}

static bool is_start_or_stop(Watch *watch, EventType *type)
{
    return event_meaning(type) == MEANS_REQUEST_START || event_meaning(type) == MEANS_REQUEST_STOP;
}

static void drop(OpenRequests *open, Request *request)
{
    g_queue_unlink(&open->by_age, &request->link);
    g_hash_table_remove(open->by_activity, request);
}

/* Its moment is when it became too slow, so that a ring holds what led to that. */
static bool fire_if_slow(Watch *watch, const Request *request, int64_t until_ns, const char *verb)
{
    double elapsed_ms = (double)(until_ns - request->began_ns) / NS_PER_MS;
    if (!condition_holds(watch->condition, elapsed_ms))
        return false;
    g_autofree char *elapsed = duration_format(llround(elapsed_ms) * NS_PER_MS);
    g_autofree char *message =
        g_strdup_printf("%s %s %s %s", request->method, request->path, verb, elapsed);
    watch_fire(watch, (Sighting){request->began_ns + llround(watch->condition->limit * NS_PER_MS),
                                 message, request->path, round(elapsed_ms * 1e3) / 1e3, "ms"});
    return true;
}

static void begin(Watch *watch, const LiveEvent *event)
{
    OpenRequests *open = watch->state;
    Cursor in = event->payload;
    g_autofree char *method = payload_text(&in);
    g_autofree char *path = payload_text(&in);
    g_autofree char *folded = open->paths ? g_ascii_strdown(path, -1) : NULL; /* as routing does */
    if (folded && !g_pattern_spec_match_string(open->paths, folded))
        return;
    if (open->by_age.length == MAX_OPEN_REQUESTS) {
        watch_warn(watch, "more than %d requests were open at once, and the newest were not timed",
                   MAX_OPEN_REQUESTS);
        return;
    }
    size_t length = strnlen(path, MAX_PATH_BYTES);
    Request *request = g_malloc0(sizeof(Request) + length + 1);
    memcpy(request->activity, event->activity, GUID_BYTES);
    memcpy(request->path, path, length);
    g_strlcpy(request->method, method, sizeof(request->method));
    request->began_ns = event->at_ns;
    request->link.data = request;
    g_hash_table_add(open->by_activity, request);
    g_queue_push_tail_link(&open->by_age, &request->link);
}

static void follow(Watch *watch, const LiveEvent *event)
{
    OpenRequests *open = watch->state;
    bool begins = event_meaning(event->type) == MEANS_REQUEST_START;
    if (!activity_is_set(event->activity)) {
        if (begins)
            watch_warn(watch, "some requests had no activity id, and could not be timed");
        return;
    }
    Request *request = g_hash_table_lookup(open->by_activity, event->activity);
    if (request && !begins)
        fire_if_slow(watch, request, event->at_ns, "took");
    if (request)
        drop(open, request);
    if (begins)
        begin(watch, event);
}

static void find_hanging(Watch *watch, int64_t until_ns)
{
    OpenRequests *open = watch->state;
    for (Request *oldest; (oldest = g_queue_peek_head(&open->by_age)) &&
                          fire_if_slow(watch, oldest, until_ns, "was still running after");)
        drop(open, oldest);
}

/* A request whose end was lost would seem to hang. */
static void forget(Watch *watch)
{
    OpenRequests *open = watch->state;
    g_queue_init(&open->by_age);
    g_hash_table_remove_all(open->by_activity);
}

static void clear(Watch *watch)
{
    OpenRequests *open = watch->state;
    g_clear_pointer(&open->by_activity, g_hash_table_unref);
    g_clear_pointer(&open->paths, g_pattern_spec_free);
}

const Watcher request_watcher = {sizeof(OpenRequests),      start,
                                 .wants = is_start_or_stop, .event = follow,
                                 .in_order = true,          .missed = forget,
                                 .caught_up = find_hanging, .clear = clear};
