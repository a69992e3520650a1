#include "lib/profile/compact_v1.h"

#include <math.h>

enum { HAS_RUNNING = 1, HAS_WAITING = 2, HAS_CALLEE = 4, HAS_SIBLING = 8 };
enum { RANK_SHIFT = 4, FAR_RANK = 15 };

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
            return compact_damaged("callees");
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
                return compact_damaged("callees");
            (*ret_callees)[i] = callers[place];
        }
    }
    return NULL;
}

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
            return compact_damaged("stacks");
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
        return compact_damaged("rows");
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

static Error *decode_values(Cursor *in, Profile *profile)
{
    Cursor own = *in; /* stays in registers */
    size_t width = profile->metric_count, end = profile->row_count * width;
    for (size_t metric = 0; metric < width; metric++) {
        double divisor = cursor_varint(&own);
        for (size_t at = metric; at < end; at += width) {
            double value = divisor ? cursor_varint(&own) * divisor : cursor_f64(&own);
            if (!isfinite(value))
                return compact_damaged("values");
            profile->values[at] = value;
        }
    }
    *in = own;
    return cursor_failed(in) ? cursor_error(in, "stored profile") : NULL;
}

Error *compact_v1_decode(Cursor *in, const FrameId *frames, uint32_t frame_count, Profile *profile)
{
    Caller root = {0};
    g_autofree Caller *callees = NULL;
    TRY(decode_callees(in, frames, frame_count, &root, &callees));

    uint64_t count = cursor_varint(in);
    const uint8_t *nodes = count < MAX_STACKS ? cursor_bytes(in, count + 1) : NULL;
    if (!nodes)
        return compact_damaged("stacks");
    profile_allot_stacks(profile, count + 1);
    TRY(decode_stacks(in, nodes, root, callees, profile));
    return decode_rows(nodes, profile) ?: decode_values(in, profile);
}
