#include <math.h>
#include <zstd.h>

#include "lib/base/cursor.h"
#include "lib/profile/compact.h"
#include "lib/profile/compact_homes.h"
#include "lib/profile/compact_layout.h"
#include "lib/profile/compact_v1.h"

#define MAX_UNPACKED_BYTES (2 * GIB)

static char *take_text(Cursor *in)
{
    Cursor text = cursor_sub(in, cursor_varint(in));
    return g_strndup((const char *)text.at, cursor_left(&text));
}

static Error *decode_heading(Cursor *in, Profile *profile)
{
    Cursor text = cursor_sub(in, cursor_varint(in));
    g_autoptr(json_t) origin = json_loadb((const char *)text.at, cursor_left(&text), 0, NULL);
    uint64_t count = cursor_varint(in), default_metric = cursor_varint(in);
    if (!origin || count > MAX_METRICS || default_metric >= count)
        return compact_damaged("metadata");
    origin_share_json(&profile->origin, origin);
    for (uint64_t i = 1; i < count; i++) {
        g_autofree char *name = take_text(in);
        g_autofree char *unit = take_text(in);
        profile_add_metric(profile, name, unit);
    }
    profile->default_metric = default_metric;
    return NULL;
}

static Error *decode_frames(Cursor *in, uint8_t version, GArray **ret)
{
    uint64_t count = cursor_varint(in);
    if (count > MIN(cursor_left(in), MAX_FRAMES))
        return compact_damaged("frames");
    *ret = g_array_set_size(g_array_sized_new(false, false, sizeof(int64_t), count + 1), count);
    int64_t *ids = (int64_t *)(*ret)->data;
    Cursor own = *in; /* stays in registers */
    for (uint64_t place = 0, id = 0; place < count; place++) {
        id = (place == COMMON_FRAMES && version > 1 ? 0 : id) + cursor_varint(&own);
        ids[place] = (int64_t)id;
    }
    *in = own;
    return NULL;
}

static Error *decode_directories(Cursor *in, const FrameId *frames, uint32_t frame_count,
                                 Profile *profile)
{
    for (uint64_t left = cursor_varint(in); left > 0 && !cursor_failed(in); left--) {
        g_autofree char *text = take_text(in);
        g_autoptr(json_t) directory = json_text(text);
        for (uint64_t modules = cursor_varint(in); modules > 0 && !cursor_failed(in); modules--) {
            uint64_t place = cursor_varint(in);
            if (place >= frame_count)
                return compact_damaged("directories");
            json_object_set_nocheck(profile->origin.directories,
                                    profile->frames->frames[frames[place]].module, directory);
        }
    }
    return NULL;
}

/* The loops from here on are the hottest of a query. No tree is predictable, so they avoid
 * branching. */

static Error *decode_codes(const uint8_t *codes, Cursor lows, const FrameId *frames,
                           uint32_t frame_count, Profile *profile)
{
    struct {
        uint32_t first_place, low_mask, low_bytes;
    } meanings[256];
    unsigned low_bytes = low_bytes_for(frame_count), low_bits = 8 * low_bytes;
    for (uint32_t code = 0; code < G_N_ELEMENTS(meanings); code++) {
        bool rare = code >= COMMON_FRAMES;
        meanings[code].first_place =
            rare ? COMMON_FRAMES + ((code - COMMON_FRAMES) << low_bits) : code;
        meanings[code].low_mask = rare ? (UINT32_C(1) << low_bits) - 1 : 0;
        meanings[code].low_bytes = rare ? low_bytes : 0;
    }
    Stack *stacks = profile->stacks;
    for (StackId id = 1, count = profile->stack_count; id < count; id++) {
        unsigned code = codes[id - 1];
        Cursor ahead = lows;
        uint32_t place =
            meanings[code].first_place + (cursor_u32(&ahead) & meanings[code].low_mask);
        if (G_UNLIKELY(place >= frame_count || cursor_failed(&ahead)))
            return compact_damaged("stacks");
        lows.at += meanings[code].low_bytes;
        stacks[id].frame = frames[place];
    }
    return NULL;
}

static Error *decode_callers(const uint8_t *shapes, Profile *profile)
{
    Stack *stacks = profile->stacks;
    uint32_t count = profile->stack_count;
    g_autofree StackId *open = g_new(StackId, count + 2); /* the callers with callees to come */
    open[0] = open[1] = 0;
    size_t depth = shapes[0] & HAS_CALLEE;
    for (StackId id = 1; id < count; id++) {
        if (G_UNLIKELY(depth == 0))
            return compact_damaged("stacks");
        unsigned shape = shapes[id];
        stacks[id].caller = open[depth];
        depth += (shape & HAS_SIBLING) != 0;
        open[depth] = id;
        depth -= !(shape & HAS_CALLEE);
    }
    profile->depth_first_stacks = count;
    return NULL;
}

typedef struct {
    uint64_t type;
    double factor;
} Column;

static Column take_column(Cursor *in)
{
    Column column = {cursor_varint(in), 1};
    if (column.type == COLUMN_OF_WHOLES)
        column.factor = cursor_varint(in);
    else if (column.type != COLUMN_OF_FLOATS)
        column.factor = column.type == COLUMN_BY_SAMPLES ? cursor_f64(in) : NAN;
    return column;
}

static inline double take_value(Cursor *in, Column column)
{
    return column.factor * (column.type == COLUMN_OF_WHOLES ? cursor_varint(in) : cursor_f64(in));
}

/* Fills in the rows, with their sample counts. */
static Error *decode_rows(Cursor *in, const uint8_t *shapes, Profile *profile)
{
    uint64_t count = cursor_varint(in);
    if (count > MIN(2 * (uint64_t)profile->stack_count, MAX_ROWS))
        return compact_damaged("rows");
    profile_allot_rows(profile, count + 2); /* a node writes before it knows that it may */
    Column listed = take_column(in);
    Row *rows = profile->rows;
    double *values = profile->values;
    size_t width = profile->metric_count, row = 0;
    bool finite = true;
    for (StackId id = 0, end = profile->stack_count; id < end && row <= count; id++) {
        unsigned shape = shapes[id], samples = shape >> SAMPLES_SHIFT;
        rows[row] = (Row){id, 0, false, NO_TIME, NO_TIME};
        values[row * width] = samples;
        if (G_UNLIKELY(samples == LISTED_SAMPLES))
            finite &= isfinite(values[row * width] = take_value(in, listed)) != 0;
        row += samples > 0;
        if (G_UNLIKELY(shape & HAS_WAITING)) {
            rows[row] = (Row){id, 0, true, NO_TIME, NO_TIME};
            finite &= isfinite(values[row++ * width] = take_value(in, listed)) != 0;
        }
    }
    profile->row_count = count;
    return row == count && finite ? NULL : compact_damaged("rows");
}

static Error *decode_values(Cursor *in, Profile *profile)
{
    Cursor own = *in; /* stays in registers */
    size_t width = profile->metric_count, end = profile->row_count * width;
    double *values = profile->values;
    for (size_t metric = 1; metric < width; metric++) {
        Column column = take_column(&own);
        for (size_t at = 0; at < end; at += width) {
            double value = column.type == COLUMN_BY_SAMPLES ? column.factor * values[at]
                                                            : take_value(&own, column);
            if (!isfinite(value))
                return compact_damaged("values");
            values[at + metric] = value;
        }
    }
    *in = own;
    return cursor_failed(in) ? cursor_error(in, "stored profile") : NULL;
}

static Error *decode_tree(Cursor *in, uint8_t version, FrameLookup lookup, void *context,
                          Profile *profile)
{
    g_autoptr(GArray) ids = NULL;
    TRY(decode_frames(in, version, &ids));
    g_autofree FrameId *frames = g_new(FrameId, ids->len + 1);
    TRY(lookup(context, (const int64_t *)ids->data, ids->len, frames));
    if (version == 1)
        return compact_v1_decode(in, frames, ids->len, profile);
    TRY(decode_directories(in, frames, ids->len, profile));

    uint64_t count = cursor_varint(in);
    const uint8_t *codes = count < MAX_STACKS ? cursor_bytes(in, count) : NULL;
    Cursor lows = cursor_sub(in, cursor_varint(in));
    const uint8_t *shapes = codes ? cursor_bytes(in, count + 1) : NULL;
    if (!shapes)
        return compact_damaged("stacks");
    profile_allot_stacks(profile, count + 1);
    TRY(decode_codes(codes, lows, frames, ids->len, profile));
    TRY(decode_callers(shapes, profile));
    TRY(decode_rows(in, shapes, profile) ?: decode_values(in, profile));
    return compact_homes_decode(in, frames, ids->len, profile);
}

static void free_decompressor(void *context)
{
    ZSTD_freeDCtx(context);
}

/* Setting one up costs about as much as a small profile does. */
static ZSTD_DCtx *decompressor(void)
{
    static GPrivate own = G_PRIVATE_INIT(free_decompressor);
    if (!g_private_get(&own))
        g_private_set(&own, ZSTD_createDCtx());
    return g_private_get(&own);
}

static Error *unpack(const uint8_t *packed, size_t size, uint8_t **ret_plain, Cursor *ret)
{
    if (size > 0 && (packed[0] < 1 || packed[0] > COMPACT_VERSION))
        return error_hint(
            error_new(ERROR_BAD_DATA, "the stored profile has the unknown version %u", packed[0]),
            "upgrade this collector");
    unsigned long long plain_size = size ? ZSTD_getFrameContentSize(packed + 1, size - 1) : 0;
    g_autofree uint8_t *plain = plain_size <= MAX_UNPACKED_BYTES ? g_try_malloc(plain_size) : NULL;
    if (!plain ||
        ZSTD_decompressDCtx(decompressor(), plain, plain_size, packed + 1, size - 1) != plain_size)
        return compact_damaged("compression");
    *ret = cursor_over(plain, plain_size, 0);
    *ret_plain = g_steal_pointer(&plain);
    return NULL;
}

Error *compact_frames(GBytes *compact, GArray **ret)
{
    g_autofree uint8_t *plain = NULL;
    Cursor in = {0};
    TRY(unpack(g_bytes_get_data(compact, NULL), g_bytes_get_size(compact), &plain, &in));
    g_autoptr(Profile) heading = profile_new(NULL, NULL);
    const uint8_t *version = g_bytes_get_data(compact, NULL);
    return decode_heading(&in, heading) ?: decode_frames(&in, *version, ret);
}

Error *compact_heading(GBytes *compact, Profile **ret)
{
    g_autofree uint8_t *plain = NULL;
    Cursor in = {0};
    TRY(unpack(g_bytes_get_data(compact, NULL), g_bytes_get_size(compact), &plain, &in));
    g_autoptr(Profile) heading = profile_new(NULL, NULL);
    TRY(decode_heading(&in, heading));
    *ret = g_steal_pointer(&heading);
    return NULL;
}

Error *compact_decode(const void *data, size_t size, FrameTable *frames, FrameLookup lookup,
                      void *context, Profile **ret)
{
    g_autofree uint8_t *plain = NULL;
    Cursor in = {0};
    TRY(unpack(data, size, &plain, &in));
    g_autoptr(Profile) profile = profile_new(frames, NULL);
    TRY(decode_heading(&in, profile));
    TRY(decode_tree(&in, *(const uint8_t *)data, lookup, context, profile));
    TRY(profile_check(profile));
    *ret = g_steal_pointer(&profile);
    return NULL;
}
