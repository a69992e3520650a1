#include "lib/profile/compact.h"

#include <math.h>
#include <zstd.h>

#include "lib/base/cursor.h"
#include "lib/profile/compact_v1.h"

enum { COMPACT_VERSION = 2, COMPRESSION_LEVEL = 13, BLOCK_HEADER_BYTES = 3 };
enum { COMMON_FRAMES = 224, RARE_CODES = 256 - COMMON_FRAMES, LOW_PADDING = sizeof(uint32_t) };
enum { HAS_CALLEE = 1, HAS_SIBLING = 2, HAS_WAITING = 4, SAMPLES_SHIFT = 3, LISTED_SAMPLES = 31 };
enum { COLUMN_OF_FLOATS, COLUMN_OF_WHOLES, COLUMN_BY_SAMPLES };
#define MAX_UNPACKED_BYTES (2 * GIB)

/* How many bytes of a rare frame's place do not fit in its code. */
static unsigned low_bytes_for(uint64_t frame_count)
{
    unsigned bytes = 0;
    while (COMMON_FRAMES + ((uint64_t)RARE_CODES << 8 * bytes) < frame_count)
        bytes++;
    return bytes;
}

static void append_double(GByteArray *out, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof(bits));
    append_little_endian(out, bits, sizeof(bits));
}

static void append_text(GByteArray *out, const char *text)
{
    append_varint(out, strlen(text));
    g_byte_array_append(out, (const uint8_t *)text, strlen(text));
}

/* Parsing a member costs as much as decoding a hundred nodes, and an absent one reads as empty. */
static void drop_defaults(json_t *object)
{
    const char *name;
    json_t *value;
    void *next;
    json_object_foreach_safe(object, next, name,
                             value) if (!json_is_true(value) && !json_is_string(value) &&
                                        json_number_value(value) == 0 &&
                                        json_object_size(value) + json_array_size(value) == 0)
        json_object_del(object, name);
}

static void encode_heading(GByteArray *out, const Profile *profile)
{
    g_autoptr(json_t) origin = origin_to_json(&profile->origin);
    json_object_del(origin, "directories");
    drop_defaults(origin);
    drop_defaults(json_object_get(origin, "quality"));
    g_autofree char *text = json_to_text(origin);
    append_text(out, text);

    append_varint(out, profile->metric_count);
    append_varint(out, profile->default_metric);
    for (uint32_t i = 1; i < profile->metric_count; i++) {
        append_text(out, profile->metrics[i].name);
        append_text(out, profile->metrics[i].unit);
    }
}

typedef struct {
    const Profile *profile;
    uint32_t *places; /* by frame: where the list of frames has it */
    FrameId *used;    /* by place */
    uint32_t frame_count;
    uint8_t *shapes; /* by stack */
    StackId *order;  /* depth first */
    double *sums;    /* by stack, waiting state and metric, over all threads */
} Layout;

static int compare_by_uses(const void *left, const void *right, void *uses_by_frame)
{
    const uint32_t *uses = uses_by_frame;
    uint32_t a = uses[*(const FrameId *)left], b = uses[*(const FrameId *)right];
    return (a < b) - (a > b);
}

static int compare_by_id(const void *left, const void *right, void *dictionary_ids)
{
    const int64_t *ids = dictionary_ids;
    int64_t a = ids[*(const FrameId *)left], b = ids[*(const FrameId *)right];
    return (a > b) - (a < b);
}

static void encode_frames(GByteArray *out, Layout *layout, const int64_t *dictionary_ids)
{
    const Profile *profile = layout->profile;
    g_autofree uint32_t *uses = g_new0(uint32_t, profile->frames->count);
    FrameId *used = layout->used;
    uint32_t count = 0;
    for (StackId id = 1; id < profile->stack_count; id++)
        if (!uses[profile->stacks[id].frame]++)
            used[count++] = profile->stacks[id].frame;
    uint32_t common = MIN(count, COMMON_FRAMES);
    qsort_r(used, count, sizeof(FrameId), compare_by_uses, uses);
    qsort_r(used, common, sizeof(FrameId), compare_by_id, (void *)dictionary_ids);
    qsort_r(used + common, count - common, sizeof(FrameId), compare_by_id, (void *)dictionary_ids);

    append_varint(out, count);
    for (uint32_t place = 0; place < count; place++) {
        int64_t before = place == 0 || place == common ? 0 : dictionary_ids[used[place - 1]];
        append_varint(out, dictionary_ids[used[place]] - before);
        layout->places[used[place]] = place;
    }
    layout->frame_count = count;
}

/* Only of the modules that appear, each of which one of its frames stands for. */
static void encode_directories(GByteArray *out, const Layout *layout)
{
    const Profile *profile = layout->profile;
    g_autoptr(json_t) unseen = json_copy(profile->origin.directories);
    g_autoptr(json_t) places = json_object(); /* by directory */
    for (uint32_t place = 0; place < layout->frame_count; place++) {
        const char *module = profile->frames->frames[layout->used[place]].module;
        const char *directory = json_get_text(unseen, module);
        if (!directory)
            continue;
        if (!json_object_get(places, directory))
            json_object_set_new(places, directory, json_array());
        json_array_append_new(json_object_get(places, directory), json_integer(place));
        json_object_del(unseen, module);
    }
    append_varint(out, json_object_size(places));
    const char *directory;
    json_t *list;
    json_object_foreach (places, directory, list) {
        append_text(out, directory);
        append_varint(out, json_array_size(list));
        for (size_t i = 0; i < json_array_size(list); i++)
            append_varint(out, json_integer_value(json_array_get(list, i)));
    }
}

static uint32_t place_of(const Layout *layout, StackId stack)
{
    return layout->places[layout->profile->stacks[stack].frame];
}

/* Siblings go by place, so that equal subtrees are equal bytes for zstd to find. */
static void order_tree(Layout *layout)
{
    const Profile *profile = layout->profile;
    g_autofree StackId *of_place = g_new0(StackId, layout->frame_count + 1);
    g_autofree StackId *first_callee = g_new0(StackId, profile->stack_count);
    /* First the next stack of the same place, then the next sibling. */
    g_autofree StackId *next = g_new0(StackId, profile->stack_count);
    for (StackId id = 1; id < profile->stack_count; id++) {
        next[id] = of_place[place_of(layout, id)];
        of_place[place_of(layout, id)] = id;
    }
    for (uint32_t place = layout->frame_count; place-- > 0;) {
        for (StackId id = of_place[place], following; id; id = following) {
            following = next[id];
            next[id] = first_callee[profile->stacks[id].caller];
            first_callee[profile->stacks[id].caller] = id;
        }
    }
    StackId at = 0;
    for (uint32_t visited = 0; visited < profile->stack_count; visited++) {
        layout->order[visited] = at;
        layout->shapes[at] |= (first_callee[at] ? HAS_CALLEE : 0) | (next[at] ? HAS_SIBLING : 0);
        StackId following = first_callee[at];
        for (; !following && at; at = profile->stacks[at].caller)
            following = next[at];
        at = following;
    }
}

static void encode_codes(GByteArray *out, const Layout *layout)
{
    unsigned low_bits = 8 * low_bytes_for(layout->frame_count);
    append_varint(out, layout->profile->stack_count - 1);
    for (uint32_t i = 1; i < layout->profile->stack_count; i++) {
        uint32_t place = place_of(layout, layout->order[i]);
        append_little_endian(
            out,
            place < COMMON_FRAMES ? place : COMMON_FRAMES + ((place - COMMON_FRAMES) >> low_bits),
            1);
    }
}

static void encode_lows(GByteArray *out, const Layout *layout)
{
    unsigned low_bytes = low_bytes_for(layout->frame_count);
    g_autoptr(GByteArray) lows = g_byte_array_new();
    for (uint32_t i = 1; i < layout->profile->stack_count; i++)
        if (place_of(layout, layout->order[i]) >= COMMON_FRAMES)
            append_little_endian(lows, place_of(layout, layout->order[i]) - COMMON_FRAMES,
                                 low_bytes);
    append_little_endian(lows, 0, LOW_PADDING);
    append_varint(out, lows->len);
    g_byte_array_append(out, lows->data, lows->len);
}

static double *sums_of(const Layout *layout, StackId stack, bool waiting)
{
    return &layout->sums[(2 * (size_t)stack + waiting) * layout->profile->metric_count];
}

static void sum_rows(Layout *layout)
{
    const Profile *profile = layout->profile;
    for (uint32_t i = 0; i < profile->row_count; i++)
        for (size_t metric = 0; metric < profile->metric_count; metric++)
            sums_of(layout, profile->rows[i].stack, profile->rows[i].waiting)[metric] +=
                profile_values(profile, i)[metric];
    for (uint32_t i = 0; i < profile->row_count; i++) {
        const Row *row = &profile->rows[i];
        double samples = sums_of(layout, row->stack, false)[0];
        bool fits = samples >= 1 && samples < LISTED_SAMPLES && samples == floor(samples);
        unsigned code = fits ? (unsigned)samples : LISTED_SAMPLES;
        layout->shapes[row->stack] |= row->waiting ? HAS_WAITING : code << SAMPLES_SHIFT;
    }
}

/* Lists the sums of each row in `rows`, and the sample counts that no shape holds in `listed`. */
static void list_rows(const Layout *layout, GPtrArray *rows, GPtrArray *listed)
{
    for (uint32_t i = 0; i < layout->profile->stack_count; i++) {
        StackId stack = layout->order[i];
        unsigned samples = layout->shapes[stack] >> SAMPLES_SHIFT;
        if (samples)
            g_ptr_array_add(rows, sums_of(layout, stack, false));
        if (samples == LISTED_SAMPLES)
            g_ptr_array_add(listed, sums_of(layout, stack, false));
        if (layout->shapes[stack] & HAS_WAITING) {
            g_ptr_array_add(rows, sums_of(layout, stack, true));
            g_ptr_array_add(listed, sums_of(layout, stack, true));
        }
    }
}

static double value_in(const GPtrArray *rows, size_t row, size_t metric)
{
    return ((const double *)rows->pdata[row])[metric];
}

/* The largest number that divides every value; 0 unless they are all counting numbers. */
static uint64_t common_divisor(const GPtrArray *rows, size_t metric)
{
    uint64_t divisor = 0;
    for (size_t row = 0; row < rows->len; row++) {
        double value = value_in(rows, row, metric);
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

/* What each sample weighs, where that is the same in every row; otherwise NAN. */
static double common_weight(const GPtrArray *rows, size_t metric)
{
    double weight = rows->len ? value_in(rows, 0, metric) / value_in(rows, 0, 0) : NAN;
    for (size_t row = 0; row < rows->len; row++)
        if (value_in(rows, row, 0) * weight != value_in(rows, row, metric))
            return NAN;
    return weight;
}

static void encode_column(GByteArray *out, const GPtrArray *rows, size_t metric)
{
    double weight = metric > 0 ? common_weight(rows, metric) : NAN;
    if (!isnan(weight)) {
        append_varint(out, COLUMN_BY_SAMPLES);
        append_double(out, weight);
        return;
    }
    uint64_t divisor = common_divisor(rows, metric);
    append_varint(out, divisor ? COLUMN_OF_WHOLES : COLUMN_OF_FLOATS);
    if (divisor)
        append_varint(out, divisor);
    for (size_t row = 0; row < rows->len; row++) {
        if (divisor)
            append_varint(out, (uint64_t)value_in(rows, row, metric) / divisor);
        else
            append_double(out, value_in(rows, row, metric));
    }
}

static void encode_values(GByteArray *out, const Layout *layout)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    g_autoptr(GPtrArray) listed = g_ptr_array_new();
    list_rows(layout, rows, listed);
    append_varint(out, rows->len);
    for (size_t metric = 0; metric < layout->profile->metric_count; metric++)
        encode_column(out, metric == 0 ? listed : rows, metric);
}

/* The sections have unlike bytes, so each gets a zstd block, and a Huffman code, of its own. */
static GBytes *pack(const GByteArray *plain, const size_t *section_ends, size_t sections)
{
    size_t room = 1 + ZSTD_compressBound(plain->len) + sections * BLOCK_HEADER_BYTES;
    ZSTD_outBuffer out = {g_malloc(room), room, 1};
    *(uint8_t *)out.dst = COMPACT_VERSION;
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setPledgedSrcSize(context, plain->len);
    ZSTD_inBuffer in = {plain->data};
    for (size_t i = 0; i < sections; i++) {
        in.size = section_ends[i];
        size_t left =
            ZSTD_compressStream2(context, &out, &in, i + 1 < sections ? ZSTD_e_flush : ZSTD_e_end);
        g_assert(left == 0);
    }
    ZSTD_freeCCtx(context);
    return g_bytes_new_take(out.dst, out.pos);
}

GBytes *compact_encode(const Profile *profile, const int64_t *dictionary_ids)
{
    g_autoptr(GByteArray) plain = g_byte_array_new();
    g_autofree StackId *order = g_new0(StackId, profile->stack_count);
    g_autofree uint32_t *places = g_new0(uint32_t, profile->frames->count);
    g_autofree uint8_t *shapes = g_new0(uint8_t, profile->stack_count);
    g_autofree double *sums =
        g_new0(double, 2 * (size_t)profile->stack_count * profile->metric_count);
    g_autofree FrameId *used = g_new(FrameId, profile->frames->count);
    Layout layout = {profile, places, used, 0, shapes, order, sums};
    size_t ends[6];
    encode_heading(plain, profile);
    ends[0] = plain->len;
    encode_frames(plain, &layout, dictionary_ids);
    encode_directories(plain, &layout);
    ends[1] = plain->len;
    order_tree(&layout);
    encode_codes(plain, &layout);
    ends[2] = plain->len;
    encode_lows(plain, &layout);
    ends[3] = plain->len;
    sum_rows(&layout);
    for (uint32_t i = 0; i < profile->stack_count; i++)
        append_little_endian(plain, shapes[order[i]], 1);
    ends[4] = plain->len;
    encode_values(plain, &layout);
    ends[5] = plain->len;
    return pack(plain, ends, G_N_ELEMENTS(ends));
}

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
    return decode_rows(in, shapes, profile) ?: decode_values(in, profile);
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
