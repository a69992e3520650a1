#include "lib/profile/compact.h"

#include <math.h>
#include <zstd.h>

#include "lib/base/cursor.h"

enum { COMPACT_VERSION = 1, COMPRESSION_LEVEL = 13, BLOCK_HEADER_BYTES = 3 };
enum { HAS_RUNNING = 1, HAS_WAITING = 2, HAS_CALLEE = 4, HAS_SIBLING = 8 };
enum { RANK_SHIFT = 4, FAR_RANK = 15 };
#define MAX_UNPACKED_BYTES (2 * GIB)

static void append_text(GByteArray *out, const char *text)
{
    append_varint(out, strlen(text));
    g_byte_array_append(out, (const uint8_t *)text, strlen(text));
}

static void encode_heading(GByteArray *out, const Profile *profile)
{
    g_autoptr(json_t) origin = origin_to_json(&profile->origin);
    json_t *directories = json_object(); /* only of modules that appear */
    bool has_directories = json_object_size(profile->origin.directories) > 0;
    for (StackId id = 1; has_directories && id < profile->stack_count; id++) {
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

/* A caller and a callee, as places among the frames; the root is 0, and frames count from 1. */
typedef struct {
    uint32_t caller, callee, uses, rank;
} Call;

typedef struct {
    const Profile *profile;
    uint32_t *places;     /* by frame */
    uint32_t place_count; /* the root included */
    uint32_t *ranks;      /* by stack: its place among its caller's callees */
    uint8_t *flags;       /* by stack */
    StackId *order;       /* depth first */
} Layout;

static int compare_by_id(const void *left, const void *right, void *dictionary_ids)
{
    const int64_t *ids = dictionary_ids;
    int64_t a = ids[*(const FrameId *)left], b = ids[*(const FrameId *)right];
    return (a > b) - (a < b);
}

static void encode_frames(GByteArray *out, Layout *layout, const int64_t *dictionary_ids)
{
    const Profile *profile = layout->profile;
    g_autoptr(GArray) used = g_array_new(false, false, sizeof(FrameId));
    for (StackId id = 1; id < profile->stack_count; id++)
        if (!layout->places[profile->stacks[id].frame]++)
            g_array_append_val(used, profile->stacks[id].frame);
    g_array_sort_with_data(used, compare_by_id, (void *)dictionary_ids);

    append_varint(out, used->len);
    int64_t before = 0;
    for (unsigned i = 0; i < used->len; i++) {
        FrameId frame = g_array_index(used, FrameId, i);
        layout->places[frame] = i + 1;
        append_varint(out, dictionary_ids[frame] - before);
        before = dictionary_ids[frame];
    }
    layout->place_count = used->len + 1;
}

static uint32_t place_of(const Layout *layout, StackId stack)
{
    return stack ? layout->places[layout->profile->stacks[stack].frame] : 0;
}

static int compare_calls(const void *left, const void *right)
{
    const Call *a = *(Call *const *)left, *b = *(Call *const *)right;
    if (a->caller != b->caller)
        return a->caller < b->caller ? -1 : 1;
    if (a->uses != b->uses)
        return a->uses > b->uses ? -1 : 1;
    return a->callee < b->callee ? -1 : 1;
}

/* A method calls few others, so naming a node among those takes a bit or two. */
static void encode_callees(GByteArray *out, Layout *layout)
{
    const Profile *profile = layout->profile;
    g_auto(IdMap) index = {0};
    g_autofree Call *calls = g_new0(Call, profile->stack_count);
    for (StackId id = 1; id < profile->stack_count; id++) {
        uint32_t caller = place_of(layout, profile->stacks[id].caller),
                 callee = place_of(layout, id);
        uint32_t call = idmap_intern(&index, idmap_pair(caller, callee), index.used + 1);
        calls[call] = (Call){caller, callee, calls[call].uses + 1};
        layout->ranks[id] = call;
    }
    g_autoptr(GPtrArray) sorted = g_ptr_array_sized_new(index.used);
    for (size_t i = 1; i <= index.used; i++)
        g_ptr_array_add(sorted, &calls[i]);
    g_ptr_array_sort(sorted, compare_calls);

    g_autofree uint32_t *counts = g_new0(uint32_t, layout->place_count);
    for (unsigned i = 0; i < sorted->len; i++) {
        Call *call = sorted->pdata[i];
        call->rank = counts[call->caller]++;
    }
    for (uint32_t place = 0; place < layout->place_count; place++)
        append_varint(out, counts[place]);
    for (unsigned i = 0; i < sorted->len; i++) {
        const Call *call = sorted->pdata[i];
        int64_t distance = (int64_t)call->callee - call->caller;
        append_varint(out, distance < 0 ? -2 * distance - 1 : 2 * distance);
    }
    for (StackId id = 1; id < profile->stack_count; id++)
        layout->ranks[id] = calls[layout->ranks[id]].rank;
}

/* Siblings go by rank, so that equal subtrees are equal bytes for zstd to find. */
static void order_tree(Layout *layout)
{
    const Profile *profile = layout->profile;
    g_autofree StackId *of_rank = g_new0(StackId, layout->place_count);
    g_autofree StackId *first_callee = g_new0(StackId, profile->stack_count);
    g_autofree StackId *next =
        g_new0(StackId, profile->stack_count); /* of its rank; then sibling */
    for (StackId id = 1; id < profile->stack_count; id++) {
        next[id] = of_rank[layout->ranks[id]];
        of_rank[layout->ranks[id]] = id;
    }
    for (uint32_t rank = layout->place_count; rank-- > 0;) {
        for (StackId id = of_rank[rank], following; id; id = following) {
            following = next[id];
            next[id] = first_callee[profile->stacks[id].caller];
            first_callee[profile->stacks[id].caller] = id;
        }
    }
    StackId at = 0;
    for (uint32_t visited = 0; visited < profile->stack_count; visited++) {
        layout->order[visited] = at;
        layout->flags[at] |= (first_callee[at] ? HAS_CALLEE : 0) | (next[at] ? HAS_SIBLING : 0);
        StackId following = first_callee[at];
        for (; !following && at; at = profile->stacks[at].caller)
            following = next[at];
        at = following;
    }
}

static void encode_tree(GByteArray *out, const Layout *layout)
{
    const Profile *profile = layout->profile;
    for (uint32_t i = 0; i < profile->row_count; i++)
        layout->flags[profile->rows[i].stack] |=
            profile->rows[i].waiting ? HAS_WAITING : HAS_RUNNING;
    append_varint(out, profile->stack_count - 1);
    size_t start = out->len;
    g_byte_array_set_size(out, start + profile->stack_count);
    for (uint32_t i = 0; i < profile->stack_count; i++) {
        uint32_t rank = layout->ranks[layout->order[i]];
        out->data[start + i] = layout->flags[layout->order[i]] | MIN(rank, FAR_RANK) << RANK_SHIFT;
        if (rank >= FAR_RANK)
            append_varint(out, rank - FAR_RANK);
    }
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

static void encode_values(GByteArray *out, const Layout *layout)
{
    const Profile *profile = layout->profile;
    /* A slot for each stack and waiting state; rows that differ only in thread are summed. */
    size_t slots = 2 * (size_t)profile->stack_count, width = profile->metric_count;
    g_autofree double *sums = g_new0(double, slots *width);
    for (uint32_t i = 0; i < profile->row_count; i++) {
        const Row *row = &profile->rows[i];
        for (size_t metric = 0; metric < width; metric++)
            sums[(2 * row->stack + row->waiting) * width + metric] +=
                profile_values(profile, i)[metric];
    }

    for (size_t metric = 0; metric < width; metric++) {
        uint64_t divisor = common_divisor(sums + metric, slots, width);
        append_varint(out, divisor);
        for (size_t slot = 0; slot < slots; slot++) {
            StackId stack = layout->order[slot / 2];
            if (!(layout->flags[stack] & (slot % 2 ? HAS_WAITING : HAS_RUNNING)))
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
    g_autofree uint32_t *ranks = g_new0(uint32_t, profile->stack_count);
    g_autofree uint8_t *flags = g_new0(uint8_t, profile->stack_count);
    Layout layout = {profile, places, 0, ranks, flags, order};
    size_t ends[5];
    encode_heading(plain, profile);
    ends[0] = plain->len;
    encode_frames(plain, &layout, dictionary_ids);
    ends[1] = plain->len;
    encode_callees(plain, &layout);
    ends[2] = plain->len;
    order_tree(&layout);
    encode_tree(plain, &layout);
    ends[3] = plain->len;
    encode_values(plain, &layout);
    ends[4] = plain->len;
    return pack(plain, ends, G_N_ELEMENTS(ends));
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

/* A frame, or later a node of it, with the range of `callees` that lists what it calls. */
typedef struct {
    uint32_t id, first, count;
} Caller;

static Error *decode_callees(Cursor *in, const FrameId *frames, uint32_t frame_count,
                             Caller *ret_root, Caller **ret_callees)
{
    g_autofree Caller *callers = g_new0(Caller, frame_count + 1);
    uint64_t total = 0;
    for (uint32_t place = 0; place <= frame_count; place++) {
        uint64_t count = cursor_varint(in);
        if (count > frame_count || total + count > MIN(cursor_left(in), MAX_STACKS))
            return damaged("callees");
        callers[place] = (Caller){place ? frames[place - 1] : 0, total, count};
        total += count;
    }
    *ret_root = callers[0];
    *ret_callees = g_new0(Caller, total + 1);
    for (uint32_t caller = 0, i = 0; caller <= frame_count; caller++) {
        for (uint32_t end = i + callers[caller].count; i < end; i++) {
            uint64_t zigzag = cursor_varint(in);
            uint64_t place = caller + ((zigzag >> 1) ^ -(zigzag & 1));
            if (place == 0 || place > frame_count)
                return damaged("callees");
            (*ret_callees)[i] = callers[place];
        }
    }
    return NULL;
}

/* The hottest loop of a query. A tree's shape cannot be predicted, so it does not branch on that.
 */
static Error *decode_stacks(Cursor *in, const uint8_t *nodes, Caller root, const Caller *callees,
                            Profile *profile)
{
    Stack *stacks = profile->stacks;
    uint32_t count = profile->stack_count;
    g_autofree Caller *open = g_new(Caller, count + 2);
    open[0] = (Caller){0}; /* has no callees, so nodes past the tree's end are refused */
    size_t depth = 1;
    Caller caller = root;
    for (StackId id = 1; id < count; id++) {
        unsigned node = nodes[id];
        uint64_t rank = node >> RANK_SHIFT;
        if (G_UNLIKELY(rank == FAR_RANK))
            rank += cursor_varint(in);
        if (G_UNLIKELY(rank >= caller.count))
            return damaged("stacks");
        Caller callee = callees[caller.first + rank];
        stacks[id] = (Stack){callee.id, caller.id};
        callee.id = id;
        open[depth] = caller;
        depth += (node & HAS_SIBLING) != 0;
        open[depth] = callee;
        depth += (node & HAS_CALLEE) != 0;
        caller = open[--depth];
    }
    return NULL;
}

static Error *decode_rows(const uint8_t *nodes, Profile *profile)
{
    g_autofree StackId *sampled = g_new0(StackId, profile->stack_count + 1);
    size_t stacks = 0, count = 0;
    for (StackId id = 0; id < profile->stack_count; id++) {
        sampled[stacks] = id;
        stacks += (nodes[id] & (HAS_RUNNING | HAS_WAITING)) != 0;
    }
    for (size_t i = 0; i < stacks; i++)
        count += 1 + ((nodes[sampled[i]] & HAS_RUNNING) && (nodes[sampled[i]] & HAS_WAITING));
    if (count > MAX_ROWS)
        return damaged("rows");
    profile_allot_rows(profile, count);
    Row *row = profile->rows;
    for (size_t i = 0; i < stacks; i++) {
        if (nodes[sampled[i]] & HAS_RUNNING)
            *row++ = (Row){sampled[i], 0, false, NO_TIME, NO_TIME};
        if (nodes[sampled[i]] & HAS_WAITING)
            *row++ = (Row){sampled[i], 0, true, NO_TIME, NO_TIME};
    }
    return NULL;
}

static Error *decode_tree(Cursor *in, FrameLookup lookup, void *context, Profile *profile)
{
    g_autoptr(GArray) ids = NULL;
    TRY(decode_frames(in, &ids));
    g_autofree FrameId *frames = g_new0(FrameId, ids->len + 1);
    TRY(lookup(context, (const int64_t *)ids->data, ids->len, frames));
    Caller root = {0};
    g_autofree Caller *callees = NULL;
    TRY(decode_callees(in, frames, ids->len, &root, &callees));

    uint64_t count = cursor_varint(in);
    const uint8_t *nodes = count < MAX_STACKS ? cursor_bytes(in, count + 1) : NULL;
    if (!nodes)
        return damaged("stacks");
    profile_allot_stacks(profile, count + 1);
    return decode_stacks(in, nodes, root, callees, profile) ?: decode_rows(nodes, profile);
}

static Error *decode_values(Cursor *in, Profile *profile)
{
    Cursor own = *in; /* stays in registers */
    size_t width = profile->metric_count, end = profile->row_count * width;
    for (size_t metric = 0; metric < width; metric++) {
        double divisor = cursor_varint(&own);
        for (size_t at = metric; at < end; at += width) {
            double value = divisor ? cursor_varint(&own) * divisor : cursor_f64(&own);
            if (!isfinite(value))
                return damaged("values");
            profile->values[at] = value;
        }
    }
    *in = own;
    return cursor_failed(in) ? cursor_error(in, "stored profile") : NULL;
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
    if (size > 0 && packed[0] != COMPACT_VERSION)
        return error_hint(
            error_new(ERROR_BAD_DATA, "the stored profile has the unknown version %u", packed[0]),
            "upgrade this collector");
    unsigned long long plain_size = size ? ZSTD_getFrameContentSize(packed + 1, size - 1) : 0;
    g_autofree uint8_t *plain = plain_size <= MAX_UNPACKED_BYTES ? g_try_malloc(plain_size) : NULL;
    if (!plain ||
        ZSTD_decompressDCtx(decompressor(), plain, plain_size, packed + 1, size - 1) != plain_size)
        return damaged("compression");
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
    return decode_heading(&in, heading) ?: decode_frames(&in, ret);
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
    TRY(decode_tree(&in, lookup, context, profile));
    TRY(decode_values(&in, profile));
    TRY(profile_check(profile));
    *ret = g_steal_pointer(&profile);
    return NULL;
}
