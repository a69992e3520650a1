#include "lib/formats/chromium.h"

#include <inttypes.h>
#include <math.h>

#include "lib/formats/chromium_timeline.h"
#include "lib/formats/export.h"
#include "lib/formats/import.h"

/* Threads that the file gave no id get one above any that Linux hands out. */
#define INVENTED_IDS (UINT64_C(1) << 22)

typedef struct {
    FILE *out;
    const Profile *calls;
    bool started;
    uint64_t pid, tid;
    double now_ns;
    GArray *open, *wanted; /* FrameId, root first */
} Track;

static void start_event(Track *track, char phase, const char *name)
{
    fprintf(track->out, "%s\n{\"ph\":\"%c\",\"pid\":%" PRIu64 ",\"tid\":%" PRIu64 ",\"name\":",
            track->started ? "," : "", phase, track->pid, track->tid);
    export_json_string(track->out, name);
    track->started = true;
}

static void write_name(Track *track, const char *what, const char *name)
{
    start_event(track, 'M', what);
    fputs(",\"args\":{\"name\":", track->out);
    export_json_string(track->out, name);
    fputs("}}", track->out);
}

static void write_edge(Track *track, char phase, FrameId frame)
{
    start_event(track, phase, track->calls->frames->frames[frame].name);
    fprintf(track->out, ",\"cat\":\"sample\",\"ts\":%.3f}", track->now_ns / NS_PER_US);
}

/* Ends and begins slices until those that are open are the frames of `stack`. */
static void move_to(Track *track, StackId stack)
{
    GArray *open = track->open, *wanted = track->wanted;
    profile_path(track->calls, stack, wanted);
    unsigned shared = 0;
    while (shared < MIN(open->len, wanted->len) &&
           g_array_index(open, FrameId, shared) == g_array_index(wanted, FrameId, shared))
        shared++;
    for (unsigned i = open->len; i-- > shared;)
        write_edge(track, 'E', g_array_index(open, FrameId, i));
    for (unsigned i = shared; i < wanted->len; i++)
        write_edge(track, 'B', g_array_index(wanted, FrameId, i));
    track->open = wanted;
    track->wanted = open;
}

static void start_thread(Track *track, const Thread *thread, ThreadId id)
{
    move_to(track, 0);
    track->pid = thread->pid ?: INVENTED_IDS;
    track->tid = thread->tid ?: INVENTED_IDS + id;
    track->now_ns = 0;
    g_autofree char *name = export_thread_name(thread);
    write_name(track, "thread_name", name);
    if (thread->pid && *thread->process)
        write_name(track, "process_name", thread->process);
}

/* A global instant, which viewers draw as a line across all tracks. */
static void write_trigger(Track *track, const json_t *trigger)
{
    if (!json_get_text(trigger, "condition"))
        return;
    g_autofree char *name = g_strconcat("fired: ", json_get_text(trigger, "condition"), NULL);
    g_autofree char *details = json_to_text(trigger);
    start_event(track, 'i', name);
    fprintf(track->out, ",\"cat\":\"trigger\",\"s\":\"g\",\"ts\":%.3f,\"args\":%s}",
            1000 * CLAMP(json_get_number(trigger, "offset_ms"), 0, (double)MAX_TIME_NS / NS_PER_MS),
            details);
}

Error *chromium_write(const Profile *profile, FILE *out)
{
    TRY(export_check_positive(profile, "a Chromium trace"));
    g_autoptr(ExportTree) tree = NULL;
    TRY(export_tree(profile, WITHOUT_THREAD_FRAMES, &tree));
    g_autofree uint32_t *order = export_order(profile);
    g_autoptr(GArray) open = g_array_new(false, false, sizeof(FrameId));
    g_autoptr(GArray) wanted = g_array_new(false, false, sizeof(FrameId));
    Track track = {.out = out, .calls = tree->calls, .open = open, .wanted = wanted};
    double unit_ns = unit_nanoseconds(export_unit(profile)) ?: NS_PER_MS;

    fputs("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[", out);
    for (uint32_t i = 0; i < profile->row_count; i++) {
        uint32_t row = order[i];
        ThreadId thread = profile->rows[row].thread;
        if (i == 0 || thread != profile->rows[order[i - 1]].thread)
            start_thread(&track, &profile->threads[thread], thread);
        double length_ns = round(export_weight(profile, row) * unit_ns);
        if (length_ns == 0)
            continue;
        /* A gap shorter than a sample is jitter; closing every frame for it would bloat the file.
         */
        double gap_ns = export_time(profile, row) - track.now_ns;
        if (gap_ns >= (track.open->len > 0 ? length_ns : 0)) {
            move_to(&track, 0);
            track.now_ns = export_time(profile, row);
        }
        move_to(&track, tree->of_row[row]);
        track.now_ns += length_ns;
    }
    move_to(&track, 0);
    write_trigger(&track, profile->origin.trigger);
    chromium_write_timeline(profile, order, track.started, out);
    fputs("\n]}\n", out);
    return NULL;
}
