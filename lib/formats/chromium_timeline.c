#include "lib/formats/chromium_timeline.h"

#include <string.h>

#include "lib/formats/export.h"

/*
 * Slices on one track must nest, so a thread's states and its intervals each get a track beside its
 * stacks. Their ids lie above any that Linux hands out.
 */
#define STATE_TRACKS (INT64_C(2) << 22)
#define INTERVAL_TRACKS (INT64_C(3) << 22)

typedef struct {
    FILE *out;
    bool started;
    const Profile *profile;
    IdMap threads; /* by pid and tid, for their names */
    IdMap named;   /* tracks */
} Writer;

/* Takes `event`. */
static void write_event(Writer *writer, json_t *event)
{
    fputs(writer->started ? ",\n" : "\n", writer->out);
    json_dumpf(event, writer->out, JSON_COMPACT | JSON_DIGITS);
    json_decref(event);
    writer->started = true;
}

static json_t *event_on(Writer *writer, const char *phase, uint64_t pid, uint64_t track,
                        const char *track_name)
{
    if (!idmap_get(&writer->named, idmap_pair(pid, track))) {
        idmap_intern(&writer->named, idmap_pair(pid, track), 1);
        write_event(writer, json_pack("{ss sI sI ss s{so}}", "ph", "M", "pid", (json_int_t)pid,
                                      "tid", (json_int_t)track, "name", "thread_name", "args",
                                      "name", json_text(track_name)));
    }
    return json_pack("{ss sI sI}", "ph", phase, "pid", (json_int_t)pid, "tid", (json_int_t)track);
}

static void write_state(Writer *writer, const Row *row, double start_ns, double end_ns)
{
    const Thread *thread = &writer->profile->threads[row->thread];
    g_autofree char *thread_name = export_thread_name(thread);
    g_autofree char *name = g_strconcat(thread_name, " state", NULL);
    json_t *event = event_on(writer, "X", thread->pid, STATE_TRACKS + thread->tid, name);
    json_object_update_new(event,
                           json_pack("{ss ss sf sf}", "cat", "state", "name",
                                     row->waiting ? "waiting" : "running", "ts",
                                     start_ns / NS_PER_US, "dur", (end_ns - start_ns) / NS_PER_US));
    write_event(writer, event);
}

static void write_states(Writer *writer, const uint32_t *order)
{
    const Profile *profile = writer->profile;
    bool is_time = strcmp(profile->metrics[profile->default_metric].name, METRIC_TIME) == 0;
    const Row *open = NULL;
    double start_ns = 0, end_ns = 0;
    for (uint32_t i = 0; i < profile->row_count; i++) {
        const Row *row = &profile->rows[order[i]];
        const Thread *thread = &profile->threads[row->thread];
        if (row->thread)
            idmap_intern(&writer->threads, idmap_pair(thread->pid, thread->tid), row->thread);
        double time_ns = (double)export_time(profile, order[i]);
        double length_ns = export_weight(profile, order[i]);
        if (time_ns < 0 || length_ns <= 0 || !thread->tid || !is_time)
            continue;
        bool same_thread = open && open->thread == row->thread;
        bool adjacent = same_thread && time_ns - end_ns < MAX(length_ns, NS_PER_MS);
        if (open && (!adjacent || open->waiting != row->waiting)) {
            end_ns =
                same_thread && (adjacent || time_ns < end_ns) ? MAX(time_ns, start_ns) : end_ns;
            write_state(writer, open, start_ns, end_ns);
            open = NULL;
        }
        start_ns = open ? start_ns : time_ns;
        end_ns = time_ns + length_ns;
        open = row;
    }
    if (open)
        write_state(writer, open, start_ns, end_ns);
}

/* Requests overlap without nesting, so each is a pair of asynchronous events. */
static void write_request(Writer *writer, json_t *event, size_t id)
{
    double end_us = json_get_number(event, "ts") + json_get_number(event, "dur");
    json_object_del(event, "dur");
    json_object_set_new(event, "id", json_integer((json_int_t)id));
    json_t *end = json_copy(event);
    json_object_set_new(event, "ph", json_string("b"));
    json_object_set_new(end, "ph", json_string("e"));
    json_object_set_new(end, "ts", json_real(end_us));
    write_event(writer, event);
    write_event(writer, end);
}

static void write_interval(Writer *writer, const json_t *interval, size_t id)
{
    uint64_t pid = json_get_integer(interval, "pid"), tid = json_get_integer(interval, "tid");
    ThreadId known = idmap_get(&writer->threads, idmap_pair(pid, tid));
    const char *kind = json_get_text_or(interval, "kind", "");
    double length_us = 1000 * json_get_number(interval, "duration_ms");
    g_autofree char *thread_name = export_thread_name(
        &(Thread){pid, tid, "", known ? writer->profile->threads[known].name : ""});
    g_autofree char *track_name =
        tid ? g_strconcat(thread_name, " events", NULL) : g_strdup("process events");
    json_t *event =
        event_on(writer, length_us > 0 ? "X" : "i", pid, INTERVAL_TRACKS + tid, track_name);

    bool plain = !strcmp(kind, "gc") || !strcmp(kind, "request");
    g_autofree char *name = g_strconcat(plain ? "" : kind, plain ? "" : ": ",
                                        json_get_text_or(interval, "name", ""), NULL);
    json_object_update_new(event, json_pack("{ss ss sf s{sO* sO*}}", "cat", kind, "name", name,
                                            "ts", 1000 * json_get_number(interval, "time_ms"),
                                            "args", "detail", json_object_get(interval, "detail"),
                                            "unfinished", json_object_get(interval, "unfinished")));
    json_object_set_new(event, length_us > 0 ? "dur" : "s",
                        length_us > 0 ? json_real(length_us) : json_string("t"));
    if (strcmp(kind, "request") == 0)
        write_request(writer, event, id);
    else
        write_event(writer, event);
}

void chromium_write_timeline(const Profile *profile, const uint32_t *order, bool started, FILE *out)
{
    const json_t *intervals = json_object_get(profile->origin.answer, "intervals");
    if (!json_is_array(intervals))
        return;
    Writer writer = {out, started, profile};
    write_states(&writer, order);
    for (size_t i = 0; i < json_array_size(intervals); i++)
        write_interval(&writer, json_array_get(intervals, i), i + 1);
    idmap_clear(&writer.threads);
    idmap_clear(&writer.named);
}
