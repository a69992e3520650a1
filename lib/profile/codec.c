#include "lib/profile/codec.h"

#include <math.h>
#include <string.h>

#include "proto/profile.pb-c.h"

/* Sets a repeated field to `count` zeroed entries that `owned` frees. */
#define ALLOCATE(owned, message, field, count)                                                     \
    g_ptr_array_add(owned, (message)->field = g_malloc0_n((message)->n_##field = (count),          \
                                                          sizeof(*(message)->field)))

#define COPY(owned, value) memcpy(allocate(owned, sizeof(value)), &(value), sizeof(value))

static void *allocate(GPtrArray *owned, size_t size)
{
    g_ptr_array_add(owned, g_malloc(size));
    return owned->pdata[owned->len - 1];
}

static void encode_names(const Profile *profile, Pb__Profile *message, GPtrArray *owned)
{
    ALLOCATE(owned, message, metrics, profile->metric_count);
    for (size_t i = 0; i < message->n_metrics; i++) {
        Pb__Metric metric = PB__METRIC__INIT;
        metric.name = profile->metrics[i].name;
        metric.unit = profile->metrics[i].unit;
        message->metrics[i] = COPY(owned, metric);
    }
    ALLOCATE(owned, message, threads, profile->thread_count - 1);
    for (size_t i = 0; i < message->n_threads; i++) {
        const Thread *from = &profile->threads[i + 1];
        Pb__Thread thread = PB__THREAD__INIT;
        thread.pid = from->pid;
        thread.tid = from->tid;
        thread.process = from->process;
        thread.name = from->name;
        thread.samples = from->samples;
        message->threads[i] = COPY(owned, thread);
    }
}

enum { SITE_WIDTH = sizeof(Site) / sizeof(uint32_t) };

static void encode_sites(const Profile *profile, const IdMap *frame_numbers, Pb__Profile *message,
                         GPtrArray *owned)
{
    const Sites *sites = profile->sites;
    g_autoptr(json_t) tables =
        json_pack("{sO sO}", "units", sites->units, "documents", sites->documents);
    g_ptr_array_add(owned, message->sites_json = json_to_text(tables));
    message->sites = (uint32_t *)sites->sites->data + SITE_WIDTH;
    message->n_sites = (size_t)(sites->sites->len - 1) * SITE_WIDTH;
    ALLOCATE(owned, message, stack_sites, profile->options.lines ? profile->stack_count - 1 : 0);
    for (size_t i = 0; i < message->n_stack_sites; i++)
        message->stack_sites[i] = profile_site(profile, i + 1);

    size_t count = profile->homes ? profile->homes->len : 0;
    ALLOCATE(owned, message, homes, 2 * count);
    for (size_t i = 0; i < count; i++) {
        Home home = g_array_index(profile->homes, Home, i);
        message->homes[2 * i] = idmap_get(frame_numbers, home.frame);
        message->homes[2 * i + 1] = home.site;
    }
}

/* A shared table has other profiles' frames too, so those in use are numbered afresh. */
static void encode_stacks(const Profile *profile, Pb__Profile *message, GPtrArray *owned)
{
    size_t count = profile->stack_count - 1;
    ALLOCATE(owned, message, stack_frames, count);
    ALLOCATE(owned, message, stack_callers, count);
    ALLOCATE(owned, message, frames, MIN(count, profile->frames->count));
    message->n_frames = 0;
    g_auto(IdMap) numbers = {0};
    for (size_t i = 0; i < count; i++) {
        const Stack *stack = &profile->stacks[i + 1];
        message->stack_callers[i] = stack->caller;
        message->stack_frames[i] = idmap_intern(&numbers, stack->frame, message->n_frames + 1);
        if (message->stack_frames[i] <= message->n_frames)
            continue;
        const Frame *from = profile_leaf(profile, i + 1);
        Pb__Frame frame = PB__FRAME__INIT;
        frame.module = (char *)from->module;
        frame.function = (char *)from->function;
        frame.kind = from->kind;
        message->frames[message->n_frames++] = COPY(owned, frame);
    }
    if (profile->sites)
        encode_sites(profile, &numbers, message, owned);
}

static void encode_rows(const Profile *profile, Pb__Profile *message, GPtrArray *owned)
{
    size_t count = profile->row_count;
    ALLOCATE(owned, message, row_stacks, count);
    ALLOCATE(owned, message, row_threads, count);
    ALLOCATE(owned, message, row_waiting, count);
    ALLOCATE(owned, message, row_first_ns, count);
    ALLOCATE(owned, message, row_last_ns, count);
    for (size_t i = 0; i < count; i++) {
        const Row *row = &profile->rows[i];
        message->row_stacks[i] = row->stack;
        message->row_threads[i] = row->thread;
        message->row_waiting[i] = row->waiting;
        message->row_first_ns[i] = row->first_ns;
        message->row_last_ns[i] = row->last_ns;
    }
    message->values = profile->values;
    message->n_values = count * profile->metric_count;
    message->when = profile->when;
    message->n_when = profile->when ? count * WHEN_BUCKETS : 0;
}

GBytes *profile_encode(const Profile *profile)
{
    g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(json_t) origin = origin_to_json(&profile->origin);
    g_autoptr(json_t) options = read_options_to_json(&profile->options);
    Pb__Profile message = PB__PROFILE__INIT;
    g_ptr_array_add(owned, message.origin_json = json_to_text(origin));
    g_ptr_array_add(owned, message.options_json = json_to_text(options));
    message.default_metric = profile->default_metric;
    message.first_ns = profile->first_ns;
    message.last_ns = profile->last_ns;
    message.range_start_ns = profile->range_start_ns;
    message.range_end_ns = profile->range_end_ns;

    encode_names(profile, &message, owned);
    encode_stacks(profile, &message, owned);
    encode_rows(profile, &message, owned);

    uint8_t *bytes = g_malloc(pb__profile__get_packed_size(&message));
    return g_bytes_new_take(bytes, pb__profile__pack(&message, bytes));
}

static Error *malformed(const char *part)
{
    return error_new(ERROR_BAD_DATA, "the encoded profile has malformed %s", part);
}

static bool is_time(int64_t ns)
{
    return ns >= NO_TIME && ns <= 2 * MAX_TIME_NS;
}

static Error *decode_names(const Pb__Profile *message, Profile *profile)
{
    if (message->default_metric >= message->n_metrics || message->n_metrics > MAX_METRICS)
        return malformed("metrics");
    for (size_t i = 1; i < message->n_metrics; i++)
        profile_add_metric(profile, message->metrics[i]->name, message->metrics[i]->unit);
    profile->default_metric = message->default_metric;

    for (size_t i = 0; i < message->n_frames; i++) {
        const Pb__Frame *frame = message->frames[i];
        if (frame->kind >= FRAME_KIND_COUNT ||
            frames_intern(profile->frames, frame->module, frame->function, frame->kind) != i + 1)
            return malformed("frames");
    }
    for (size_t i = 0; i < message->n_threads; i++) {
        const Pb__Thread *thread = message->threads[i];
        if (!isfinite(thread->samples) || profile_thread(profile, thread->pid, thread->tid,
                                                         thread->process, thread->name) != i + 1)
            return malformed("threads");
        profile->threads[i + 1].samples = thread->samples;
    }
    return NULL;
}

static Error *decode_stacks(const Pb__Profile *message, Profile *profile)
{
    if (message->n_stack_frames != message->n_stack_callers)
        return malformed("stacks");
    for (size_t i = 0; i < message->n_stack_frames; i++) {
        FrameId frame = message->stack_frames[i];
        if (frame >= profile->frames->count || message->stack_callers[i] >= profile->stack_count)
            return malformed("stacks");
        profile_append_stack(profile, message->stack_callers[i], frame);
    }
    return NULL;
}

static Error *decode_sites(const Pb__Profile *message, Profile *profile)
{
    if (!*message->sites_json)
        return NULL;
    g_autoptr(json_t) tables = json_loads(message->sites_json, 0, NULL);
    Sites *sites = profile_sites(profile);
    if (json_array_extend(sites->units, json_object_get(tables, "units")) < 0 ||
        json_array_extend(sites->documents, json_object_get(tables, "documents")) < 0 ||
        message->n_sites % SITE_WIDTH || message->n_sites / SITE_WIDTH > MAX_SITES ||
        message->n_homes % 2)
        return malformed("sites");
    g_array_append_vals(sites->sites, message->sites, message->n_sites / SITE_WIDTH);
    if (profile->stack_sites)
        g_array_append_vals(g_array_set_size(profile->stack_sites, 1), message->stack_sites,
                            message->n_stack_sites);
    for (size_t i = 0; i < message->n_homes; i += 2) {
        if (message->homes[i] >= profile->frames->count)
            return malformed("sites");
        profile_add_home(profile, message->homes[i], message->homes[i + 1]);
    }
    return NULL;
}

static Error *decode_row(const Pb__Profile *message, size_t i, Profile *profile)
{
    Row row = {message->row_stacks[i], message->row_threads[i], message->row_waiting[i],
               message->row_first_ns[i], message->row_last_ns[i]};
    const double *values = &message->values[i * profile->metric_count];
    bool valid = row.stack < profile->stack_count && row.thread < profile->thread_count &&
                 is_time(row.first_ns) && is_time(row.last_ns);
    for (uint32_t metric = 0; metric < profile->metric_count; metric++)
        valid &= isfinite(values[metric]) != 0;
    if (!valid)
        return malformed("rows");

    float *buckets = profile_add_row(profile, &row, values);
    for (int bucket = 0; buckets && message->n_when && bucket < WHEN_BUCKETS; bucket++)
        buckets[bucket] += message->when[i * WHEN_BUCKETS + bucket];
    return NULL;
}

static Error *decode_rows(const Pb__Profile *message, Profile *profile)
{
    size_t count = message->n_row_stacks;
    if (message->n_row_threads != count || message->n_row_waiting != count ||
        message->n_row_first_ns != count || message->n_row_last_ns != count ||
        message->n_values != count * profile->metric_count ||
        (message->n_when && message->n_when != count * WHEN_BUCKETS))
        return malformed("rows");
    if (!is_time(message->first_ns) || !is_time(message->last_ns) ||
        !is_time(message->range_end_ns))
        return malformed("times");

    if (message->range_start_ns != NO_TIME)
        profile_set_range(profile, message->range_start_ns, message->range_end_ns);
    for (size_t i = 0; i < count; i++)
        TRY(decode_row(message, i, profile));
    profile->first_ns = message->first_ns;
    profile->last_ns = message->last_ns;
    return NULL;
}

static void free_message(Pb__Profile *message)
{
    pb__profile__free_unpacked(message, NULL);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pb__Profile, free_message)

Error *profile_decode(const void *data, size_t size, Profile **ret)
{
    g_autoptr(Pb__Profile) message = pb__profile__unpack(NULL, size, data);
    if (!message)
        return malformed("fields");
    g_autoptr(json_t) origin = json_loads(message->origin_json, 0, NULL);
    g_autoptr(json_t) options_json = json_loads(message->options_json, 0, NULL);
    if (!origin || !options_json)
        return malformed("JSON");

    ReadOptions options = read_options_from_json(options_json);
    options.metric = NULL; /* When arrives filled, and the name would not outlive this call */
    g_autoptr(Profile) profile = profile_new(NULL, &options);
    origin_from_json(&profile->origin, origin);
    TRY(decode_names(message, profile));
    TRY(decode_stacks(message, profile));
    TRY(decode_sites(message, profile));
    TRY(decode_rows(message, profile));
    TRY(profile_check(profile));
    *ret = g_steal_pointer(&profile);
    return NULL;
}

Error *profile_set_append(FILE *out, const Profile *profile)
{
    g_autoptr(GBytes) encoded = profile_encode(profile);
    size_t size = g_bytes_get_size(encoded);
    if (size > INT32_MAX)
        return error_new(ERROR_LIMIT, "the profile is larger than the limit of 2 GiB");
    uint32_t prefix = GUINT32_TO_LE(size);
    if (fwrite(&prefix, sizeof(prefix), 1, out) != 1 ||
        fwrite(g_bytes_get_data(encoded, NULL), size, 1, out) != 1)
        return error_errno("writing a profile");
    return NULL;
}

Error *profile_set_next(const Input *set, uint64_t *offset, Profile **ret)
{
    uint32_t prefix = 0;
    TRY(input_read(set, *offset, &prefix, sizeof(prefix)));
    size_t size = GUINT32_FROM_LE(prefix);
    g_autofree void *message = g_malloc(MIN(size, set->size));
    TRY(input_read(set, *offset + sizeof(prefix), message, size));
    *offset += sizeof(prefix) + size;
    return profile_decode(message, size, ret);
}

json_t *read_options_to_json(const ReadOptions *options)
{
    json_t *object = json_pack("{sb sb sb sb sb sb sI sI so}", "raw", options->raw, "threads",
                               options->threads, "when", options->when, "every_sample",
                               options->every_sample, "details", options->details, "windowed",
                               options->windowed, "from_ns", (json_int_t)options->from_ns, "to_ns",
                               (json_int_t)options->to_ns, "metric", json_text(options->metric));
    json_object_set_new(object, "kind", json_text(options->kind));
    json_object_set_new(object, "requests", json_boolean(options->requests));
    json_object_set_new(object, "figures", json_boolean(options->figures));
    json_object_set_new(object, "query", json_deep_copy(options->query));
    json_object_set_new(object, "hides_payloads", json_boolean(options->hides_payloads));
    if (options->homes)
        json_object_set_new(object, "homes", json_true());
    if (options->lines)
        json_object_set_new(object, "lines", json_true());
    return object;
}

ReadOptions read_options_from_json(const json_t *object)
{
    return (ReadOptions){
        .raw = json_get_flag(object, "raw"),
        .threads = json_get_flag(object, "threads"),
        .when = json_get_flag(object, "when"),
        .every_sample = json_get_flag(object, "every_sample"),
        .details = json_get_flag(object, "details"),
        .windowed = json_get_flag(object, "windowed"),
        .from_ns = json_get_integer(object, "from_ns"),
        .to_ns = json_get_integer(object, "to_ns"),
        .metric = json_get_text(object, "metric"),
        .kind = json_get_text(object, "kind"),
        .requests = json_get_flag(object, "requests"),
        .figures = json_get_flag(object, "figures"),
        .query = json_object_get(object, "query"),
        .hides_payloads = json_get_flag(object, "hides_payloads"),
        .homes = json_get_flag(object, "homes"),
        .lines = json_get_flag(object, "lines"),
    };
}
