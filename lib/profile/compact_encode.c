#include <math.h>
#include <zstd.h>

#include "lib/base/cursor.h"
#include "lib/profile/compact.h"
#include "lib/profile/compact_homes.h"
#include "lib/profile/compact_layout.h"

enum { COMPRESSION_LEVEL = 13, BLOCK_HEADER_BYTES = 3 };

static void append_double(GByteArray *out, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof(bits));
    append_little_endian(out, bits, sizeof(bits));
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
    compact_homes_encode(plain, profile, places, used, layout.frame_count);
    ends[5] = plain->len;
    return pack(plain, ends, G_N_ELEMENTS(ends));
}
