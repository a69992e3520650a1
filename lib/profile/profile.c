#include "lib/profile/profile.h"

#include <string.h>

static void set_text(char **field, const char *text)
{
    g_free(*field);
    *field = g_utf8_make_valid(text ?: "", -1);
}

Profile *profile_new(FrameTable *frames, const ReadOptions *options)
{
    Profile *profile = g_new0(Profile, 1);
    origin_init(&profile->origin);
    if (options)
        profile->options = *options;
    if (profile->options.lines)
        profile->stack_sites = g_array_new(false, true, sizeof(SiteId));
    profile->frames = frames ? frames_ref(frames) : frames_new();
    profile->stacks = g_new0(Stack, 1);
    profile->stack_count = profile->stack_capacity = profile->indexed_stacks = 1;
    profile->threads = g_new0(Thread, 1);
    profile->thread_count = profile->thread_capacity = 1;
    set_text(&profile->threads[0].process, NULL);
    set_text(&profile->threads[0].name, NULL);
    profile->first_ns = profile->last_ns = NO_TIME;
    profile->range_start_ns = profile->range_end_ns = NO_TIME;
    profile_add_metric(profile, METRIC_SAMPLES, UNIT_SAMPLES);
    return profile;
}

void profile_free(Profile *profile)
{
    if (!profile)
        return;
    origin_clear(&profile->origin);
    for (uint32_t i = 0; i < profile->metric_count; i++) {
        g_free(profile->metrics[i].name);
        g_free(profile->metrics[i].unit);
    }
    for (uint32_t i = 0; i < profile->thread_count; i++) {
        g_free(profile->threads[i].process);
        g_free(profile->threads[i].name);
    }
    frames_unref(profile->frames);
    g_free(profile->stacks);
    g_free(profile->threads);
    g_free(profile->rows);
    g_free(profile->values);
    g_free(profile->when);
    idmap_clear(&profile->stack_index);
    idmap_clear(&profile->thread_index);
    idmap_clear(&profile->row_index);
    sites_unref(profile->sites);
    g_clear_pointer(&profile->homes, g_array_unref);
    g_clear_pointer(&profile->stack_sites, g_array_unref);
    idmap_clear(&profile->sited_frames);
    g_free(profile);
}

Error *profile_check(const Profile *profile)
{
    if (profile->frames->overflowed)
        return error_new(ERROR_LIMIT,
                         "the profile is past the limit of %d frame names, of 64 KiB each and "
                         "1 GiB in all",
                         MAX_FRAMES);
    if (profile->overflow)
        return error_new(ERROR_LIMIT, "the profile is past the limit of %s", profile->overflow);
    return NULL;
}

uint32_t profile_add_metric(Profile *profile, const char *name, const char *unit)
{
    g_assert(profile->row_count == 0);
    if (profile->metric_count == MAX_METRICS) {
        profile->overflow = "16 metrics";
        return 0;
    }
    set_text(&profile->metrics[profile->metric_count].name, name);
    set_text(&profile->metrics[profile->metric_count].unit, unit);
    return profile->default_metric = profile->metric_count++;
}

int profile_find_metric(const Profile *profile, const char *name)
{
    if (!name)
        return (int)profile->default_metric;
    for (uint32_t i = 0; i < profile->metric_count; i++)
        if (strcmp(profile->metrics[i].name, name) == 0)
            return (int)i;
    return -1;
}

StackId profile_append_stack(Profile *profile, StackId caller, FrameId frame)
{
    if (G_UNLIKELY(profile->stack_count == profile->stack_capacity)) {
        if (profile->stack_count >= MAX_STACKS) {
            profile->overflow = G_STRINGIFY(MAX_STACKS) " call tree nodes";
            return 0;
        }
        profile->stack_capacity = CLAMP(profile->stack_capacity * 2, 256, MAX_STACKS);
        profile->stacks = g_renew(Stack, profile->stacks, profile->stack_capacity);
    }
    profile->stacks[profile->stack_count] = (Stack){frame, caller};
    return profile->stack_count++;
}

static StackId sited_stack(Profile *profile, StackId caller, FrameId frame, SiteId site)
{
    uint32_t sited = idmap_intern(&profile->sited_frames, idmap_pair(frame, site),
                                  profile->sited_frames.used + 1);
    uint64_t key = idmap_pair(caller, sited);
    StackId id = idmap_get(&profile->stack_index, key);
    if (id || !(id = profile_append_stack(profile, caller, frame)))
        return id;
    g_array_index(g_array_set_size(profile->stack_sites, id + 1), SiteId, id) = site;
    return idmap_intern(&profile->stack_index, key, id);
}

/*
 * Most of a deep tree is chains, in which a callee lies just after its caller. Those are found
 * there and stay out of the index, which keeps it small enough for the cache.
 */
StackId profile_stack(Profile *profile, StackId caller, FrameId frame)
{
    if (G_UNLIKELY(profile->overflow))
        return 0;
    if (G_UNLIKELY(profile->stack_sites))
        return sited_stack(profile, caller, frame, 0);
    StackId next = caller + 1;
    if (next == profile->stack_count)
        return profile_append_stack(profile, caller, frame);
    if (profile->stacks[next].caller == caller && profile->stacks[next].frame == frame)
        return next;

    for (; profile->indexed_stacks < profile->stack_count; profile->indexed_stacks++) {
        const Stack *appended = &profile->stacks[profile->indexed_stacks];
        if (appended->caller + 1 != profile->indexed_stacks)
            idmap_intern(&profile->stack_index, idmap_pair(appended->caller, appended->frame),
                         profile->indexed_stacks);
    }
    StackId id =
        idmap_intern(&profile->stack_index, idmap_pair(caller, frame), profile->stack_count);
    if (id == profile->stack_count) {
        id = profile_append_stack(profile, caller, frame);
        profile->indexed_stacks = profile->stack_count;
    }
    return id;
}

StackId profile_stack_at(Profile *profile, StackId caller, FrameId frame, SiteId site)
{
    return profile->stack_sites ? sited_stack(profile, caller, frame, site)
                                : profile_stack(profile, caller, frame);
}

SiteId profile_site(const Profile *profile, StackId stack)
{
    const GArray *sites = profile->stack_sites;
    return sites && stack < sites->len ? g_array_index(sites, SiteId, stack) : 0;
}

void profile_copy_stacks(Profile *to, const Profile *from)
{
    for (StackId id = 1; id < from->stack_count; id++)
        profile_append_stack(to, from->stacks[id].caller, from->stacks[id].frame);
    if (to->stack_sites && from->stack_sites)
        g_array_append_vals(to->stack_sites, from->stack_sites->data, from->stack_sites->len);
}

Sites *profile_sites(Profile *profile)
{
    return profile->sites = profile->sites ?: sites_new();
}

void profile_add_home(Profile *profile, FrameId frame, SiteId site)
{
    if (!frame || !site)
        return;
    profile->homes = profile->homes ?: g_array_new(false, false, sizeof(Home));
    g_array_append_vals(profile->homes, &(Home){frame, site}, 1);
}

static ThreadId append_thread(Profile *profile, uint64_t pid, uint64_t tid)
{
    if (profile->thread_count == profile->thread_capacity) {
        profile->thread_capacity = MAX(profile->thread_capacity * 2, 16);
        profile->threads = g_renew(Thread, profile->threads, profile->thread_capacity);
    }
    profile->threads[profile->thread_count] = (Thread){pid, tid, g_strdup(""), g_strdup("")};
    return profile->thread_count++;
}

ThreadId profile_thread(Profile *profile, uint64_t pid, uint64_t tid, const char *process,
                        const char *name)
{
    if (profile->thread_count > MAX_THREADS) {
        profile->overflow = G_STRINGIFY(MAX_THREADS) " threads";
        return 0;
    }
    g_autofree char *valid_process = g_utf8_make_valid(process ?: "", -1);
    g_autofree char *valid_name = g_utf8_make_valid(name ?: "", -1);
    bool by_name = pid == 0 && tid == 0;
    if (by_name && !*valid_process && !*valid_name)
        return 0;

    /* Threads whose keys collide take the following ones. */
    uint64_t key = by_name ? idmap_pair(g_str_hash(valid_process), g_str_hash(valid_name))
                           : (pid * idmap_seed()) ^ tid;
    for (;; key++) {
        ThreadId id = idmap_intern(&profile->thread_index, key, profile->thread_count);
        bool fresh = id == profile->thread_count;
        if (fresh)
            append_thread(profile, pid, tid);
        Thread *thread = &profile->threads[id];
        bool same_names =
            !strcmp(thread->process, valid_process) && !strcmp(thread->name, valid_name);
        if (thread->pid != pid || thread->tid != tid || (by_name && !fresh && !same_names))
            continue;
        if (!same_names && *valid_process)
            set_text(&thread->process, valid_process);
        if (!same_names && *valid_name)
            set_text(&thread->name, valid_name);
        return id;
    }
}

void profile_set_range(Profile *profile, int64_t start_ns, int64_t end_ns)
{
    if (profile->range_start_ns != NO_TIME || profile->row_count > 0)
        return;
    if (profile->options.windowed) {
        start_ns = MAX(start_ns, profile->options.from_ns);
        end_ns = MIN(end_ns, profile->options.to_ns);
    }
    profile->range_start_ns = CLAMP(start_ns, 0, MAX_TIME_NS);
    profile->range_end_ns = CLAMP(end_ns, profile->range_start_ns + 1, 2 * MAX_TIME_NS);
    profile->has_when = profile->options.when;
}

void profile_allot_stacks(Profile *profile, uint32_t count)
{
    g_assert(profile->stack_count == 1 && count > 0);
    profile->stacks = g_renew(Stack, profile->stacks, count);
    profile->stack_count = profile->stack_capacity = count;
}

void profile_allot_rows(Profile *profile, uint32_t count)
{
    g_assert(profile->row_capacity == 0 && !profile->has_when);
    profile->rows = g_new(Row, count);
    profile->values = g_new(double, (size_t)count * profile->metric_count);
    profile->row_count = profile->row_capacity = count;
}

static bool append_row(Profile *profile, const Row *row)
{
    if (profile->row_count == profile->row_capacity) {
        if (profile->row_count >= MAX_ROWS) {
            profile->overflow = G_STRINGIFY(MAX_ROWS) " distinct samples";
            return false;
        }
        size_t capacity = profile->row_capacity = CLAMP(profile->row_capacity * 2, 256, MAX_ROWS);
        profile->rows = g_renew(Row, profile->rows, capacity);
        profile->values = g_renew(double, profile->values, capacity * profile->metric_count);
        if (profile->has_when)
            profile->when = g_renew(float, profile->when, capacity *WHEN_BUCKETS);
        profile->when_metric = MAX(profile_find_metric(profile, profile->options.metric), 0);
    }
    size_t index = profile->row_count++;
    profile->rows[index] = *row;
    memset(&profile->values[index * profile->metric_count], 0,
           sizeof(double) * profile->metric_count);
    if (profile->when)
        memset(&profile->when[index * WHEN_BUCKETS], 0, sizeof(float) * WHEN_BUCKETS);
    return true;
}

static inline void widen(int64_t *first_ns, int64_t *last_ns, int64_t start_ns, int64_t end_ns)
{
    /* As unsigned, NO_TIME is later than any time. */
    *first_ns = (int64_t)MIN((uint64_t)*first_ns, (uint64_t)start_ns);
    *last_ns = MAX(*last_ns, end_ns);
}

static inline float *add_row(Profile *profile, Row row, const double *values)
{
    if (G_UNLIKELY(profile->overflow))
        return NULL;
    if (!profile->options.threads)
        row.thread = 0;

    size_t index = profile->row_count;
    if (!profile->options.every_sample || row.first_ns == NO_TIME) {
        uint64_t key = idmap_pair(row.stack, row.thread << 1 | row.waiting);
        index = idmap_intern(&profile->row_index, key, profile->row_count + 1) - 1;
    }
    if (index == profile->row_count && !append_row(profile, &row))
        return NULL;

    Row *sum = &profile->rows[index];
    widen(&sum->first_ns, &sum->last_ns, row.first_ns, row.last_ns);
    double *sums = &profile->values[index * profile->metric_count];
    for (uint32_t i = 0; i < profile->metric_count; i++)
        sums[i] += values[i];
    return profile->when ? &profile->when[index * WHEN_BUCKETS] : NULL;
}

float *profile_add_row(Profile *profile, const Row *row, const double *values)
{
    widen(&profile->first_ns, &profile->last_ns, row->first_ns, row->last_ns);
    return add_row(profile, *row, values);
}

static inline void spread(const Profile *profile, float *buckets, int64_t start_ns, int64_t end_ns,
                          double value)
{
    double scale = (double)WHEN_BUCKETS / (profile->range_end_ns - profile->range_start_ns);
    double start = CLAMP((start_ns - profile->range_start_ns) * scale, 0, WHEN_BUCKETS);
    double end = CLAMP((end_ns - profile->range_start_ns) * scale, 0, WHEN_BUCKETS);
    int first = MIN((int)start, WHEN_BUCKETS - 1);
    if (end <= first + 1) {
        buckets[first] += value;
        return;
    }
    for (int i = first; i < end; i++)
        buckets[i] += value * (MIN(end, i + 1) - MAX(start, i)) / (end - start);
}

void profile_add(Profile *profile, const Sample *sample)
{
    Sample revised;
    if (G_UNLIKELY(profile->revise)) {
        revised = *sample;
        if (!profile->revise(&revised, profile->revise_context))
            return;
        sample = &revised;
    }
    int64_t start_ns = CLAMP(sample->time_ns, NO_TIME, MAX_TIME_NS), end_ns = start_ns;
    if (start_ns != NO_TIME) {
        const ReadOptions *options = &profile->options;
        if (options->windowed && (start_ns < options->from_ns || start_ns > options->to_ns))
            return;
        end_ns += CLAMP(sample->span_ns, 0, MAX_TIME_NS);
        widen(&profile->first_ns, &profile->last_ns, start_ns, end_ns);
    }
    profile->origin.quality.samples += sample->values[0];
    profile->threads[sample->thread].samples += sample->values[0];

    Row row = {sample->stack, sample->thread, sample->waiting, start_ns, start_ns};
    float *buckets = add_row(profile, row, sample->values);
    if (buckets && start_ns != NO_TIME)
        spread(profile, buckets, start_ns, end_ns, sample->values[profile->when_metric]);
}

void profile_measure_quality(Profile *profile)
{
    g_autofree double *through = g_new0(double, profile->stack_count);
    for (uint32_t i = 0; i < profile->row_count; i++)
        if (!profile->rows[i].waiting)
            through[profile->rows[i].stack] += profile_values(profile, i)[0];

    g_autofree double *ending = g_memdup2(through, profile->stack_count * sizeof(double));
    Quality *quality = &profile->origin.quality;
    double cut_stacks = quality->frames = quality->unnamed_frames = 0;
    for (StackId id = profile->stack_count - 1; id > 0; id--) {
        const Frame *frame = profile_leaf(profile, id);
        through[profile->stacks[id].caller] += through[id];
        if (strcmp(frame->name, CUT_STACK_MARKER) == 0)
            cut_stacks += through[id];
        else if (frame->kind != FRAME_MARKER)
            quality->frames += through[id];
        /* The runtime's libraries are stripped, and lie under every stack of its threads. */
        if (frame_is_unnamed(frame))
            quality->unnamed_frames += frame->kind == FRAME_NATIVE ? ending[id] : through[id];
    }
    /* A raw profile has no markers; its reader has done the counting. */
    if (cut_stacks > 0)
        quality->cut_stacks = cut_stacks;
}

void profile_path(const Profile *profile, StackId stack, GArray *path)
{
    unsigned depth = 0;
    for (StackId at = stack; at; at = profile->stacks[at].caller)
        depth++;
    g_array_set_size(path, depth);
    for (StackId at = stack; at; at = profile->stacks[at].caller)
        g_array_index(path, FrameId, --depth) = profile->stacks[at].frame;
}
