#include "lib/profile/compact.h"

#include <math.h>
#include <stdlib.h>
#include <zstd.h>

#include "lib/base/cursor.h"

enum { COMPACT_VERSION = 1, COMPRESSION_LEVEL = 9, HAS_RUNNING = 1, HAS_WAITING = 2 };
#define MAX_UNPACKED_BYTES (2 * GIB)

typedef struct {
    StackId caller, id;
    int64_t frame; /* its dictionary id */
} Edge;

static int compare_edges(const void *left, const void *right)
{
    const Edge *a = left, *b = right;
    if (a->caller != b->caller)
        return a->caller < b->caller ? -1 : 1;
    return (a->frame > b->frame) - (a->frame < b->frame);
}

static int compare_ids(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static void append_text(GByteArray *out, const char *text)
{
    append_varint(out, strlen(text));
    g_byte_array_append(out, (const uint8_t *)text, strlen(text));
}

static void encode_heading(GByteArray *out, const Profile *profile)
{
    g_autoptr(json_t) origin = origin_to_json(&profile->origin);
    json_t *directories = json_object(); /* only of modules that appear */
    for (StackId id = 1; id < profile->stack_count; id++) {
        const char *module = profile_leaf(profile, id)->module;
        json_t *directory = json_object_get(profile->origin.directories, module);
        if (directory)
            json_object_set(directories, module, directory);
    }
    json_object_set_new(origin, "directories", directories);
    g_autofree char *text = json_to_text(origin);
    append_text(out, text);

    append_varint(out, profile->metric_count);
    append_varint(out, profile->default_metric);
    for (uint32_t i = 1; i < profile->metric_count; i++) {
        append_text(out, profile->metrics[i].name);
        append_text(out, profile->metrics[i].unit);
    }
}

/* Returns the distinct ids, sorted. */
static GArray *encode_frames(GByteArray *out, const Edge *edges, size_t count)
{
    GArray *ids = g_array_sized_new(false, false, sizeof(int64_t), count + 1);
    for (size_t i = 0; i < count; i++)
        g_array_append_val(ids, edges[i].frame);
    g_array_sort(ids, compare_ids);
    int64_t *sorted = (int64_t *)ids->data;
    unsigned distinct = 0;
    for (size_t i = 0; i < count; i++)
        if (i == 0 || sorted[i] != sorted[distinct - 1])
            sorted[distinct++] = sorted[i];
    g_array_set_size(ids, distinct);

    append_varint(out, distinct);
    for (unsigned i = 0; i < distinct; i++)
        append_varint(out, sorted[i] - (i ? sorted[i - 1] : 0));
    return ids;
}

/* Siblings go in dictionary order, so that equal subtrees are equal bytes for zstd to find. */
static void encode_tree(GByteArray *out, const Profile *profile, const int64_t *dictionary_ids,
                        StackId *ret_order)
{
    size_t count = profile->stack_count - 1;
    g_autofree Edge *edges = g_new0(Edge, count + 1);
    for (StackId id = 1; id <= count; id++)
        edges[id - 1] =
            (Edge){profile->stacks[id].caller, id, dictionary_ids[profile->stacks[id].frame]};
    qsort(edges, count, sizeof(Edge), compare_edges);
    g_autoptr(GArray) ids = encode_frames(out, edges, count);

    g_autofree uint32_t *next_edge = g_new0(uint32_t, profile->stack_count);
    for (size_t i = count; i-- > 0;)
        next_edge[edges[i].caller] = i;

    append_varint(out, count);
    g_autoptr(GByteArray) places = g_byte_array_new();
    StackId at = ret_order[0] = 0;
    for (size_t visited = 1; visited <= count; visited++) {
        uint32_t climbed = 0;
        for (; next_edge[at] == count || edges[next_edge[at]].caller != at; climbed++)
            at = profile->stacks[at].caller;
        const Edge *edge = &edges[next_edge[at]++];
        const int64_t *place =
            bsearch(&edge->frame, ids->data, ids->len, sizeof(int64_t), compare_ids);
        append_varint(out, climbed);
        append_varint(places, place - (const int64_t *)ids->data);
        at = ret_order[visited] = edge->id;
    }
    g_byte_array_append(out, places->data, places->len);
}

/* The largest number that divides every value; 0 unless they are all counting numbers. */
static uint64_t common_divisor(const double *values, size_t count, size_t stride)
{
    uint64_t divisor = 0;
    for (size_t i = 0; i < count; i++) {
        double value = values[i * stride];
        if (value < 0 || value > 0x1p53 || value != floor(value))
            return 0;
        for (uint64_t other = (uint64_t)value; other;) {
            uint64_t rest = divisor % other;
            divisor = other;
            other = rest;
        }
    }
    return MAX(divisor, 1);
}

static void encode_rows(GByteArray *out, const Profile *profile, const StackId *order)
{
    /* A slot for each stack and waiting state; rows that differ only in thread are summed. */
    size_t slots = 2 * (size_t)profile->stack_count, width = profile->metric_count;
    g_autofree double *sums = g_new0(double, slots *width);
    g_autofree uint8_t *flags = g_new0(uint8_t, profile->stack_count);
    for (uint32_t i = 0; i < profile->row_count; i++) {
        const Row *row = &profile->rows[i];
        flags[row->stack] |= row->waiting ? HAS_WAITING : HAS_RUNNING;
        for (size_t metric = 0; metric < width; metric++)
            sums[(2 * row->stack + row->waiting) * width + metric] +=
                profile_values(profile, i)[metric];
    }
    for (uint32_t i = 0; i < profile->stack_count; i++)
        g_byte_array_append(out, &flags[order[i]], 1);

    for (size_t metric = 0; metric < width; metric++) {
        uint64_t divisor = common_divisor(sums + metric, slots, width);
        append_varint(out, divisor);
        for (size_t slot = 0; slot < slots; slot++) {
            StackId stack = order[slot / 2];
            if (!(flags[stack] & (slot % 2 ? HAS_WAITING : HAS_RUNNING)))
                continue;
            union {
                double value;
                uint64_t bits;
            } sum = {sums[(2 * (size_t)stack + slot % 2) * width + metric]};
            if (divisor)
                append_varint(out, (uint64_t)sum.value / divisor);
            else
                append_little_endian(out, sum.bits, 8);
        }
    }
}

GBytes *compact_encode(const Profile *profile, const int64_t *dictionary_ids)
{
    g_autoptr(GByteArray) plain = g_byte_array_new();
    g_autofree StackId *order = g_new0(StackId, profile->stack_count);
    encode_heading(plain, profile);
    encode_tree(plain, profile, dictionary_ids, order);
    encode_rows(plain, profile, order);

    size_t bound = ZSTD_compressBound(plain->len);
    uint8_t *packed = g_malloc(1 + bound);
    packed[0] = COMPACT_VERSION;
    size_t size = ZSTD_compress(packed + 1, bound, plain->data, plain->len, COMPRESSION_LEVEL);
    g_assert(!ZSTD_isError(size));
    return g_bytes_new_take(packed, 1 + size);
}

static Error *damaged(const char *part)
{
    return error_new(ERROR_BAD_DATA, "the stored profile has damaged %s", part);
}

static char *take_text(Cursor *in)
{
    Cursor text = cursor_sub(in, cursor_varint(in));
    return g_strndup((const char *)text.at, cursor_left(&text));
}

static Error *decode_heading(Cursor *in, Profile *profile)
{
    g_autofree char *text = take_text(in);
    g_autoptr(json_t) origin = json_loads(text, 0, NULL);
    uint64_t count = cursor_varint(in), default_metric = cursor_varint(in);
    if (!origin || count > MAX_METRICS || default_metric >= count)
        return damaged("metadata");
    origin_from_json(&profile->origin, origin);
    for (uint64_t i = 1; i < count; i++) {
        g_autofree char *name = take_text(in);
        g_autofree char *unit = take_text(in);
        profile_add_metric(profile, name, unit);
    }
    profile->default_metric = default_metric;
    return NULL;
}

static Error *decode_frames(Cursor *in, GArray **ret)
{
    uint64_t count = cursor_varint(in);
    if (count > MIN(cursor_left(in), MAX_FRAMES))
        return damaged("frames");
    *ret = g_array_set_size(g_array_sized_new(false, false, sizeof(int64_t), count + 1), count);
    for (uint64_t i = 0, id = 0; i < count; i++)
        g_array_index(*ret, int64_t, i) = (int64_t)(id += cursor_varint(in));
    return NULL;
}

static Error *decode_tree(Cursor *in, FrameLookup lookup, void *context, Profile *profile)
{
    g_autoptr(GArray) ids = NULL;
    TRY(decode_frames(in, &ids));
    uint64_t frame_count = ids->len;
    g_autofree FrameId *frames = g_new0(FrameId, frame_count + 1);
    TRY(lookup(context, (const int64_t *)ids->data, frame_count, frames));

    uint64_t count = cursor_varint(in);
    if (count > MIN(cursor_left(in), MAX_STACKS - 1))
        return damaged("stacks");
    for (StackId at = 0; profile->stack_count <= count;) {
        for (uint64_t climb = cursor_varint(in); climb > 0; climb--) {
            if (at == 0)
                return damaged("stacks");
            at = profile->stacks[at].caller;
        }
        at = profile_append_stack(profile, at, 0);
    }
    for (StackId id = 1; id <= count; id++) {
        uint64_t place = cursor_varint(in);
        if (place >= frame_count)
            return damaged("stacks");
        profile->stacks[id].frame = frames[place];
    }
    return NULL;
}

static Error *decode_rows(Cursor *in, Profile *profile)
{
    const uint8_t *flags = cursor_bytes(in, profile->stack_count);
    if (!flags)
        return damaged("rows");
    for (StackId id = 0; id < profile->stack_count; id++) {
        if (flags[id] & HAS_RUNNING)
            profile_append_row(profile, &(Row){id, 0, false, NO_TIME, NO_TIME});
        if (flags[id] & HAS_WAITING)
            profile_append_row(profile, &(Row){id, 0, true, NO_TIME, NO_TIME});
    }
    for (uint32_t metric = 0; metric < profile->metric_count; metric++) {
        double divisor = cursor_varint(in);
        for (size_t row = 0; row < profile->row_count; row++) {
            double value = divisor ? cursor_varint(in) * divisor : cursor_f64(in);
            if (!isfinite(value))
                return damaged("values");
            profile->values[row * profile->metric_count + metric] = value;
        }
    }
    return cursor_failed(in) ? cursor_error(in, "stored profile") : NULL;
}

static Error *unpack(const uint8_t *packed, size_t size, uint8_t **ret_plain, Cursor *ret)
{
    if (size > 0 && packed[0] != COMPACT_VERSION)
        return error_hint(
            error_new(ERROR_BAD_DATA, "the stored profile has the unknown version %u", packed[0]),
            "upgrade this collector");
    unsigned long long plain_size = size ? ZSTD_getFrameContentSize(packed + 1, size - 1) : 0;
    g_autofree uint8_t *plain = plain_size <= MAX_UNPACKED_BYTES ? g_try_malloc(plain_size) : NULL;
    if (!plain || ZSTD_decompress(plain, plain_size, packed + 1, size - 1) != plain_size)
        return damaged("compression");
    *ret = cursor_over(plain, plain_size, 0);
    *ret_plain = g_steal_pointer(&plain);
    return NULL;
}

Error *compact_frames(GBytes *compact, GArray **ret)
{
    g_autofree uint8_t *plain = NULL;
    Cursor in;
    TRY(unpack(g_bytes_get_data(compact, NULL), g_bytes_get_size(compact), &plain, &in));
    g_autoptr(Profile) heading = profile_new(NULL, NULL);
    return decode_heading(&in, heading) ?: decode_frames(&in, ret);
}

Error *compact_decode(const void *data, size_t size, FrameTable *frames, FrameLookup lookup,
                      void *context, Profile **ret)
{
    g_autofree uint8_t *plain = NULL;
    Cursor in;
    TRY(unpack(data, size, &plain, &in));
    g_autoptr(Profile) profile = profile_new(frames, NULL);
    TRY(decode_heading(&in, profile));
    TRY(decode_tree(&in, lookup, context, profile));
    TRY(decode_rows(&in, profile));
    TRY(profile_check(profile));
    *ret = g_steal_pointer(&profile);
    return NULL;
}
