#include "lib/views/trust.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "lib/base/json_sum.h"
#include "lib/base/text.h"
#include "lib/views/report.h"

enum { ENOUGH_SAMPLES = 1000, MAX_NOTES_KEPT = 1000, MAX_NOTES_SHOWN = 8 };

/* Below these shares a capture counts as healthy. */
#define CUT_STACKS_SHARE 0.01
#define UNNAMED_FRAMES_SHARE 0.05
#define CPU_MISMATCH_SHARE 0.10

/* The kernel counts in ticks of up to 10 ms for each thread, so small differences mean nothing. */
#define CPU_MISMATCH_FLOOR_NS (100.0 * NS_PER_MS)

/* Of one core. Under this, most of the elapsed time went somewhere that a CPU view does not show.
 */
#define CPU_BOUND_SHARE 0.25

bool part_is_cpu(const Profile *part)
{
    return !part->origin.kind || strcmp(part->origin.kind, "cpu") == 0;
}

static void count_in(json_t *counts, const char *key, const Origin *origin)
{
    if (key)
        json_add(counts, key, origin_captures(origin));
}

static void add_samples(Trust *trust, const Profile *part)
{
    double running = 0, unnamed = 0;
    static const double weights[] = {0, 1}; /* quicker than a branch, or converting the flag */
    for (uint32_t i = 0; i < part->row_count; i++) {
        double samples = profile_values(part, i)[0] * weights[!part->rows[i].waiting];
        running += samples;
        unnamed += samples * weights[frame_is_unnamed(profile_leaf(part, part->rows[i].stack))];
    }
    trust->running_samples += running;
    trust->unnamed_samples += part->origin.quality.unnamed_frames > 0 ? unnamed : 0;
}

static void add_cpu(Trust *trust, const Profile *part)
{
    bool sampled_by_kernel =
        json_get_text(part->origin.settings, "rate") &&
        g_strcmp0(json_get_text(part->origin.settings, "engine"), "kernel") == 0;
    /* These figures cover the whole capture, and say nothing of a window in it. */
    if (part->options.windowed || !(part_is_cpu(part) || sampled_by_kernel))
        return;
    const Quality *quality = &part->origin.quality;
    double busy_ns = quality->kernel_cpu_ns > 0 ? quality->kernel_cpu_ns : quality->sampled_cpu_ns;
    if (part_is_cpu(part) && busy_ns > 0 && part->origin.duration_ns > 0) {
        trust->busy_ns += busy_ns;
        trust->elapsed_ns += part->origin.duration_ns;
    }
    double difference_ns = fabs(quality->sampled_cpu_ns - quality->kernel_cpu_ns);
    if (!part->options.raw && quality->kernel_cpu_ns > 0 &&
        difference_ns > MAX(CPU_MISMATCH_SHARE * quality->kernel_cpu_ns, CPU_MISMATCH_FLOOR_NS)) {
        trust->mismatch.parts += origin_captures(&part->origin);
        trust->mismatch.sampled_ns += quality->sampled_cpu_ns;
        trust->mismatch.kernel_ns += quality->kernel_cpu_ns;
        trust->mismatch.difference_ns += difference_ns;
    }
}

static void add_continuous(Trust *trust, const Origin *origin)
{
    const json_t *settings = origin->settings;
    if (json_get_text(settings, "burst"))
        count_in(
            trust->notes,
            "continuous profiling sampled only in short bursts, since its engine costs too "
            "much to run all the time: totals cover just those, and brief spikes can be missing",
            origin);
    if (json_get_text(settings, "backed-off"))
        count_in(trust->notes,
                 "continuous profiling lowered its rate to stay within its budget: times are "
                 "right, but rest on fewer samples",
                 origin);
}

void trust_add(Trust *trust, const Profile *part)
{
    if (trust->parts == 0) {
        trust->notes = json_object();
        trust->kinds = json_object();
        trust->engines = json_object();
    }
    const Origin *origin = &part->origin;
    trust->parts += origin_captures(origin);
    quality_add(&trust->quality, &origin->quality);
    trust->incomplete_parts += !origin->quality.complete;
    add_samples(trust, part);
    add_cpu(trust, part);

    add_continuous(trust, origin);
    count_in(trust->kinds, origin->kind, origin);
    count_in(trust->engines,
             json_get_text(origin->labels, "engine") ?: json_get_text(origin->settings, "engine"),
             origin);
    for (size_t i = 0; i < json_array_size(origin->warnings); i++) {
        const char *note = json_string_value(json_array_get(origin->warnings, i));
        if (json_object_size(trust->notes) < MAX_NOTES_KEPT || json_get_integer(trust->notes, note))
            count_in(trust->notes, note, origin);
        else
            trust->notes_left_out++;
    }
}

static bool is_of_heaps(const Trust *trust)
{
    return json_object_size(trust->kinds) == 1 && json_object_get(trust->kinds, "heap");
}

static bool is_of_counts(const Trust *trust)
{
    return json_object_get(trust->kinds, "calls") || json_object_get(trust->kinds, "lines");
}

static void warn_of_loss(const Trust *trust, json_t *warnings)
{
    const Quality *quality = &trust->quality;
    if (trust->incomplete_parts && trust->parts == 1)
        json_append_once(warnings, "the capture is incomplete: it was cut off or ended abnormally, "
                                   "so its last moments are missing");
    else if (trust->incomplete_parts)
        json_append_once(warnings,
                         "%" PRIu64 " of %" PRIu64 " captures are incomplete: they were cut off or "
                         "ended abnormally, so their last moments are missing",
                         trust->incomplete_parts, trust->parts);
    if (quality->lost_events) {
        double written = (double)quality->events + quality->lost_events;
        g_autofree char *lost = report_count(quality->lost_events);
        json_append_once(warnings,
                         "%s lost event%s (%.1f%% of all): figures are too low; capture again with "
                         "a larger --buffer, or a lower --rate",
                         lost, text_plural(quality->lost_events),
                         100 * quality->lost_events / written);
    }
}

static void warn_of_stacks(const Trust *trust, json_t *warnings)
{
    const Quality *quality = &trust->quality;
    double cut_share = quality->cut_stacks / MAX(trust->running_samples, quality->cut_stacks);
    if (cut_share >= CUT_STACKS_SHARE)
        json_append_once(warnings,
                         "%.1f%% of samples have cut stacks: their outer callers are missing, so "
                         "trust exclusive figures over inclusive ones",
                         100 * cut_share);
    /* In deep stacks the innermost frames are few, yet they carry all exclusive cost. */
    double of_frames = quality->unnamed_frames / MAX(quality->frames, 1);
    double of_samples = trust->unnamed_samples / MAX(trust->running_samples, 1);
    if (MAX(of_frames, of_samples) >= UNNAMED_FRAMES_SHARE)
        json_append_once(warnings,
                         "%.1f%% of frames are unnamed, and %.1f%% of samples end in one: symbols "
                         "or the runtime's list of methods were missing; in a stack view, "
                         "--fold '!?' charges them to their callers",
                         100 * of_frames, 100 * of_samples);
}

static void warn_of_cpu(const Trust *trust, json_t *warnings)
{
    if (trust->busy_ns < CPU_BOUND_SHARE * trust->elapsed_ns)
        json_append_once(warnings,
                         "not CPU-bound: %s used %.1f%% of one core, so slowness is more likely "
                         "waiting; a capture of the kind wall shows where",
                         trust->parts == 1 ? "the process" : "the average process",
                         100 * trust->busy_ns / trust->elapsed_ns);
    if (trust->mismatch.difference_ns > CPU_MISMATCH_SHARE * trust->quality.kernel_cpu_ns) {
        g_autofree char *where = trust->parts == 1
                                     ? g_strdup("")
                                     : g_strdup_printf("in %" PRIu64 " of %" PRIu64 " captures ",
                                                       trust->mismatch.parts, trust->parts);
        json_append_once(warnings,
                         "%sthe samples account for %.2f s of CPU time, but the kernel counted "
                         "%.2f s: read times and shares as rough",
                         where, trust->mismatch.sampled_ns / NS_PER_S,
                         trust->mismatch.kernel_ns / NS_PER_S);
    }
}

/* The keys of `counts`, commonest first, then by name. */
static int compare_counts(const void *a, const void *b, void *counts)
{
    const char *left = *(const char *const *)a, *right = *(const char *const *)b;
    int64_t more = json_get_integer(counts, right) - json_get_integer(counts, left);
    return more ? (more > 0) - (more < 0) : strcmp(left, right);
}

static GPtrArray *commonest_first(json_t *counts)
{
    GPtrArray *keys = g_ptr_array_new_null_terminated(1, NULL, true);
    for (void *at = json_object_iter(counts); at; at = json_object_iter_next(counts, at))
        g_ptr_array_add(keys, (char *)json_object_iter_key(at));
    g_ptr_array_sort_with_data(keys, compare_counts, counts);
    return keys;
}

static void warn_of_mixture(json_t *counts, const char *label, json_t *warnings)
{
    if (json_object_size(counts) < 2)
        return;
    g_autoptr(GPtrArray) values = commonest_first(counts);
    json_append_once(
        warnings,
        "the captures differ in %s (%s, %s%s) and measure different things; choose one "
        "%s",
        label, (char *)values->pdata[0], (char *)values->pdata[1], values->len > 2 ? ", ..." : "",
        label);
}

static void repeat_notes(const Trust *trust, json_t *warnings)
{
    g_autoptr(GPtrArray) notes = commonest_first(trust->notes);
    unsigned shown = MIN(notes->len, MAX_NOTES_SHOWN);
    for (unsigned i = 0; i < shown; i++) {
        const char *note = notes->pdata[i];
        if (trust->parts == 1)
            json_append_once(warnings, "%s", note);
        else
            json_append_once(warnings, "%s (%" PRId64 " of %" PRIu64 " captures)", note,
                             json_get_integer(trust->notes, note), trust->parts);
    }
    uint64_t more = notes->len - shown + trust->notes_left_out;
    if (more)
        json_append_once(warnings, "%" PRIu64 " more warning%s left out; view fewer captures", more,
                         text_plural(more));
}

void trust_warn(const Trust *trust, double shown_samples, json_t *warnings)
{
    if (is_of_heaps(trust)) { /* a census has no sampling error, and says itself what it lacks */
        repeat_notes(trust, warnings);
        return;
    }
    warn_of_loss(trust, warnings);
    if (shown_samples > 0 && shown_samples < ENOUGH_SAMPLES && !is_of_counts(trust))
        json_append_once(warnings,
                         "only %.0f sample%s: under 1,000, small shares are noise; capture for "
                         "longer or merge more captures",
                         ceil(shown_samples), text_plural(ceil(shown_samples)));
    warn_of_stacks(trust, warnings);
    warn_of_cpu(trust, warnings);
    warn_of_mixture(trust->kinds, "kind", warnings);
    warn_of_mixture(trust->engines, "engine", warnings);
    repeat_notes(trust, warnings);
}

void trust_clear(Trust *trust)
{
    json_decref(trust->notes);
    json_decref(trust->kinds);
    json_decref(trust->engines);
    *trust = (Trust){0};
}
