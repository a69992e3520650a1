#include "lib/profile/filter.h"

#include <string.h>

/* What the pipeline has made of a stack so far. */
typedef struct {
    uint64_t includes;
    StackId node;  /* STACK_DROPPED once a frame was excluded */
    FrameId group; /* the entry group of its last frame that stayed */
    FrameId name;  /* of `node` */
    enum { NO_FRAME, NO_USER_FRAME, IN_FRAMEWORK, UNDER_USER_FRAME } phase;
} StackState;

typedef struct {
    Verdict verdict;
    uint32_t epoch; /* the verdict holds while this is the filter's */
} CachedVerdict;

struct Filter {
    Rules *rules;
    bool keep_recursion;
    FrameTable *names;
    FrameId framework_marker;

    /* Verdicts on the frames of the latest profile's table. */
    FrameTable *frames;
    json_t *directories; /* the latest profile's, when the rules use them */
    uint32_t epoch;      /* changes with either */
    GArray *by_frame;    /* of CachedVerdict */

    /* Behind that, so that parts from different deployments may alternate cheaply. */
    FrameTable *directory_ids;
    IdMap verdict_index; /* frame and directory to a place in `verdicts`, from 1 */
    GArray *verdicts;

    GArray *plain_names; /* in place of all that where rules_only_name: by frame, a name or 0 */

    GArray *states, *nodes, *stack_nodes, *row_nodes;
};

Error *filter_new(const RuleTexts *texts, bool keep_recursion, Filter **ret)
{
    Rules *rules = NULL;
    TRY(rules_compile(texts, &rules));
    Filter *filter = g_new(Filter, 1);
    *filter = (Filter){
        .rules = rules,
        .keep_recursion = keep_recursion,
        .names = frames_new(),
        .by_frame = g_array_new(false, true, sizeof(CachedVerdict)),
        .directory_ids = frames_new(),
        .verdicts = g_array_new(false, false, sizeof(Verdict)),
        .states = g_array_new(false, false, sizeof(StackState)),
        .nodes = g_array_new(false, false, sizeof(Stack)),
        .plain_names = g_array_new(false, true, sizeof(FrameId)),
        .stack_nodes = g_array_new(false, false, sizeof(StackId)),
        .row_nodes = g_array_new(false, false, sizeof(StackId)),
    };
    if (texts->just_my_code)
        filter->framework_marker =
            frames_intern(filter->names, NULL, FRAMEWORK_MARKER, FRAME_MARKER);
    *ret = filter;
    return NULL;
}

void filter_free(Filter *filter)
{
    if (!filter)
        return;
    rules_free(filter->rules);
    frames_unref(filter->names);
    frames_unref(filter->frames);
    json_decref(filter->directories);
    g_array_unref(filter->by_frame);
    frames_unref(filter->directory_ids);
    idmap_clear(&filter->verdict_index);
    g_array_unref(filter->verdicts);
    g_array_unref(filter->states);
    g_array_unref(filter->nodes);
    g_array_unref(filter->plain_names);
    g_array_unref(filter->stack_nodes);
    g_array_unref(filter->row_nodes);
    g_free(filter);
}

FrameTable *filter_names(const Filter *filter)
{
    return filter->names;
}

static void prepare_cache(Filter *filter, const Profile *profile)
{
    /* The reference keeps a later table from taking this one's address. */
    if (filter->frames != profile->frames) {
        frames_unref(filter->frames);
        filter->frames = frames_ref(profile->frames);
        idmap_clear(&filter->verdict_index);
        g_array_set_size(filter->verdicts, 0);
        g_array_set_size(filter->plain_names, 0);
        filter->epoch++;
    }
    if (rules_use_directories(filter->rules) &&
        !json_equal(filter->directories, profile->origin.directories)) {
        json_decref(filter->directories);
        filter->directories = json_deep_copy(profile->origin.directories);
        filter->epoch++;
    }
}

static Error *judge(Filter *filter, FrameId id, Verdict *ret)
{
    const Frame *frame = &filter->frames->frames[id];
    if (!filter->directories)
        return rules_judge(filter->rules, frame, "", filter->names, ret);

    const char *directory = json_get_text_or(filter->directories, frame->module, "");
    FrameId directory_id = frames_intern(filter->directory_ids, NULL, directory, FRAME_OTHER);
    uint64_t key = idmap_pair(id, directory_id);
    uint32_t place = idmap_get(&filter->verdict_index, key);
    if (place) {
        *ret = g_array_index(filter->verdicts, Verdict, place - 1);
        return NULL;
    }
    TRY(rules_judge(filter->rules, frame, filter->directory_ids->frames[directory_id].name,
                    filter->names, ret));
    g_array_append_val(filter->verdicts, *ret);
    idmap_intern(&filter->verdict_index, key, filter->verdicts->len);
    return NULL;
}

/* Extends `state` by one frame. Returns the name of the node that this adds, or 0 for none. */
static inline FrameId advance(const Filter *filter, const Stack *nodes, const Verdict *verdict,
                              StackState *state)
{
    if (verdict->excluded) {
        state->node = STACK_DROPPED;
        return 0;
    }
    if (verdict->folded && state->phase != NO_FRAME)
        return 0;
    state->includes |= verdict->includes;

    if (verdict->owner == OWNER_FRAMEWORK) {
        if (state->phase == UNDER_USER_FRAME || state->phase == IN_FRAMEWORK)
            return 0;
        state->phase = IN_FRAMEWORK;
        return filter->framework_marker;
    }
    if (verdict->owner == OWNER_USER) {
        if (state->phase == IN_FRAMEWORK) {
            state->node = nodes[state->node].caller;
            state->name = nodes[state->node].frame;
        }
        state->phase = UNDER_USER_FRAME;
    } else if (state->phase != UNDER_USER_FRAME) {
        state->phase = NO_USER_FRAME;
    }

    if (verdict->group && verdict->group == state->group)
        return 0;
    state->group = verdict->group;
    return verdict->name == state->name && !filter->keep_recursion ? 0 : verdict->name;
}

static Error *map_stacks(Filter *filter, const Profile *profile)
{
    StackState *states = (void *)g_array_set_size(filter->states, profile->stack_count)->data;
    Stack *nodes = (void *)g_array_set_size(filter->nodes, profile->stack_count)->data;
    CachedVerdict *by_frame =
        (void *)g_array_set_size(filter->by_frame, profile->frames->count)->data;
    StackId *stack_nodes = (void *)filter->stack_nodes->data;
    uint64_t all_includes = rules_all_includes(filter->rules);
    uint32_t node_count = 1;
    states[0] = (StackState){0};
    nodes[0] = (Stack){0};
    stack_nodes[0] = all_includes ? STACK_DROPPED : 0;

    for (StackId id = 1; id < profile->stack_count; id++) {
        /* With tens of thousands of frames, waiting for verdicts is half of this loop's time. */
        __builtin_prefetch(
            &by_frame[profile->stacks[MIN(id + 16, profile->stack_count - 1)].frame]);
        Stack stack = profile->stacks[id];
        StackState state = states[stack.caller];
        if (state.node != STACK_DROPPED) {
            CachedVerdict *cached = &by_frame[stack.frame];
            if (G_UNLIKELY(cached->epoch != filter->epoch)) {
                TRY(judge(filter, stack.frame, &cached->verdict));
                cached->epoch = filter->epoch;
            }
            FrameId name = advance(filter, nodes, &cached->verdict, &state);
            if (name) {
                nodes[node_count] = (Stack){name, state.node};
                state.node = node_count++;
                state.name = name;
            }
        }
        states[id] = state;
        stack_nodes[id] = state.includes == all_includes ? state.node : STACK_DROPPED;
    }
    g_array_set_size(filter->nodes, node_count);
    return NULL;
}

static Error *name_frame(Filter *filter, FrameId frame)
{
    Verdict verdict = {0};
    TRY(judge(filter, frame, &verdict));
    g_array_index(filter->plain_names, FrameId, frame) = verdict.name;
    return NULL;
}

/* The usual case needs no state, and without branches takes a third of the time. */
static Error *map_plain_stacks(Filter *filter, const Profile *profile)
{
    const Stack *stacks = profile->stacks;
    uint32_t count = profile->stack_count, node_count = 1;
    const FrameId *names =
        (void *)g_array_set_size(filter->plain_names, profile->frames->count)->data;
    Stack *nodes = (void *)g_array_set_size(filter->nodes, count)->data;
    StackId *stack_nodes = (void *)filter->stack_nodes->data;
    bool keep_recursion = filter->keep_recursion;
    nodes[0] = (Stack){0};
    stack_nodes[0] = 0;
    for (StackId id = 1; id < count; id++) {
        Stack stack = stacks[id];
        if (G_UNLIKELY(!names[stack.frame]))
            TRY(name_frame(filter, stack.frame));
        FrameId name = names[stack.frame];
        StackId caller = stack_nodes[stack.caller];
        uint32_t adds = keep_recursion | (name != names[stacks[stack.caller].frame]);
        nodes[node_count] = (Stack){name, caller};
        stack_nodes[id] = (node_count & -adds) | (caller & (adds - 1));
        node_count += adds;
    }
    g_array_set_size(filter->nodes, node_count);
    return NULL;
}

/* A thread that does not know its process belongs to the one that the profile is of. */
static Error *want_thread(Filter *filter, const Origin *origin, const Thread *thread, bool *ret)
{
    const json_t *only =
        json_array_size(origin->processes) == 1 ? json_array_get(origin->processes, 0) : NULL;
    uint64_t pid = thread->pid ?: (uint64_t)json_get_integer(only, "pid");
    uint64_t labelled_pid = g_ascii_strtoull(json_get_text_or(origin->labels, "pid", ""), NULL, 10);
    const char *name = *thread->process ? thread->process : json_get_text_or(only, "name", "");

    TRY(rules_want_process(filter->rules, pid, name, ret));
    /* In a container the process has another id on the host, and the labels have that. */
    if (!*ret && json_array_size(origin->processes) <= 1)
        TRY(rules_want_process(filter->rules, labelled_pid,
                               json_get_text_or(origin->labels, "process", name), ret));
    return *ret ? rules_want_thread(filter->rules, thread->tid, thread->name, ret) : NULL;
}

static Error *map_rows(Filter *filter, const Profile *profile, bool keep_waiting)
{
    g_autofree bool *wanted = g_new(bool, profile->thread_count);
    for (ThreadId id = 0; id < profile->thread_count; id++)
        TRY(want_thread(filter, &profile->origin, &profile->threads[id], &wanted[id]));

    StackId *row_nodes = (void *)g_array_set_size(filter->row_nodes, profile->row_count)->data;
    const StackId *stack_nodes = (void *)filter->stack_nodes->data;
    const Row *rows = profile->rows;
    for (uint32_t i = 0, count = profile->row_count; i < count; i++) {
        bool kept = wanted[rows[i].thread] && (keep_waiting || !rows[i].waiting);
        row_nodes[i] = kept ? stack_nodes[rows[i].stack] : STACK_DROPPED;
    }
    return NULL;
}

Error *filter_apply(Filter *filter, const Profile *profile, bool keep_waiting, CallTree *ret)
{
    prepare_cache(filter, profile);
    g_array_set_size(filter->stack_nodes, profile->stack_count);
    TRY((rules_only_name(filter->rules) ? map_plain_stacks : map_stacks)(filter, profile));
    TRY(map_rows(filter, profile, keep_waiting));
    *ret = (CallTree){
        .profile = profile,
        .names = filter->names,
        .nodes = (const void *)filter->nodes->data,
        .node_count = filter->nodes->len,
        .row_nodes = (const void *)filter->row_nodes->data,
        .metric = profile->default_metric,
        /* Only a user's frame under the framework's moves up the tree. */
        .depth_first =
            profile->depth_first_stacks == profile->stack_count && !filter->framework_marker,
    };
    return NULL;
}
