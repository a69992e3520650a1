#include "lib/dotnet/requests.h"

#include <xxhash.h>

#include "lib/dotnet/intervals.h"
#include "lib/dotnet/payload.h"

/*
 * EventSource writes a path of numbers into the first twelve bytes of an activity's id, in nibbles
 * and ending in a zero one. A nested activity's path goes on from its parent's.
 */
enum { PATH_NIBBLES = 24 };

struct Requests {
    Profile *profile;
    IdMap by_path;  /* by an activity's path: the thread, plus one */
    IdMap patterns; /* a set */
    uint32_t path_count;
};

Requests *requests_new(const Survey *survey)
{
    json_t *warnings = survey->profile->origin.warnings;
    if (!(survey->meanings & MEANING(MEANS_REQUEST_START)))
        json_append_once(warnings, "no ASP.NET Core request began in the capture, or it did not "
                                   "record them; a capture of kind timeline does");
    else if (survey->profile->options.hides_payloads)
        json_append_once(warnings, "request paths are event payloads, which only an admin may see");
    Requests *requests = g_new0(Requests, 1);
    requests->profile = survey->profile;
    return requests;
}

void requests_free(Requests *requests)
{
    if (!requests)
        return;
    idmap_clear(&requests->by_path);
    idmap_clear(&requests->patterns);
    g_free(requests);
}

char *request_path_pattern(const char *path)
{
    g_auto(GStrv) segments = g_strsplit(path, "/", 0);
    for (char **segment = segments; *segment; segment++) {
        bool is_number = **segment && !(*segment)[strspn(*segment, "0123456789")];
        if (is_number || g_uuid_string_is_valid(*segment)) {
            g_free(*segment);
            *segment = g_strdup("{id}");
        }
    }
    return g_strjoinv("/", segments);
}

/* Keeps the first `nibbles` of the path. */
static uint64_t key_of(const Event *event, unsigned nibbles)
{
    uint8_t path[PATH_NIBBLES / 2] = {0};
    memcpy(path, event->activity, (nibbles + 1) / 2);
    if (nibbles % 2)
        path[nibbles / 2] &= 0xf0;
    return XXH3_64bits_withSeed(path, sizeof(path), idmap_seed() ^ event->thread->pid);
}

static void set(Requests *requests, const Event *event, ThreadId thread)
{
    uint64_t key = key_of(event, PATH_NIBBLES);
    idmap_intern(&requests->by_path, key, thread + 1);
    idmap_probe(&requests->by_path, key)->id = thread + 1;
}

static ThreadId thread_for(Requests *requests, const Event *event)
{
    Profile *profile = requests->profile;
    Cursor in = event->payload;
    payload_utf16(&in); /* the method */
    g_autofree char *path = payload_text(&in);
    g_autofree char *pattern = request_path_pattern(*path ? path : "/");
    const char *name = profile->options.hides_payloads ? HIDDEN_TEXT : pattern;
    uint64_t key = XXH3_64bits_withSeed(name, strlen(name), ~idmap_seed());
    if (!idmap_get(&requests->patterns, key) && requests->path_count == MAX_REQUEST_PATHS)
        name = "(other paths)";
    else if (!idmap_get(&requests->patterns, key))
        requests->path_count += idmap_intern(&requests->patterns, key, 1);
    return profile_thread(profile, 0, 0, NULL, name);
}

ThreadId requests_follow(Requests *requests, const Event *event)
{
    Meaning meaning = event_meaning(event->type);
    if (!activity_is_set(event->activity)) {
        if (meaning == MEANS_REQUEST_START)
            json_append_once(requests->profile->origin.warnings,
                             "the requests have no activity ids, so no cost can be traced to them; "
                             "a capture of kind timeline has them");
        return 0;
    }
    if (meaning == MEANS_REQUEST_START)
        set(requests, event, thread_for(requests, event));
    if (meaning == MEANS_REQUEST_STOP)
        return 0;
    for (unsigned nibbles = PATH_NIBBLES; nibbles > 0; nibbles--) {
        uint32_t known = idmap_get(&requests->by_path, key_of(event, nibbles));
        if (known)
            return known - 1;
    }
    return 0;
}
