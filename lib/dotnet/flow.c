#include "lib/dotnet/flow.h"

#include "lib/dotnet/intervals.h"
#include "lib/dotnet/requests.h"
#include "lib/profile/presets.h"

enum {
    MAX_NESTING = 64,         /* of continuations on one thread; more are ends that were lost */
    MAX_LOGICAL_DEPTH = 1000, /* a task that starts the next would grow its stack for ever */
    MAX_WAITERS_SEARCHED = 64,
};

#define TASK_MEANINGS MEANINGS_FROM(MEANS_TASK_SCHEDULED, MEANS_CONTINUATION_END)

/* What carries work from one place to another, and is none of it. */
static const char *const plumbing[] = {
    "System.Diagnostics.Tracing.",
    "System.Runtime.CompilerServices.",
    "System.Threading.ExecutionContext",
    "System.Threading.Tasks.",
    NULL,
};
static const char *const task_entries[] = {"System.Threading.Tasks.Task.ExecuteWithThreadLocal",
                                           NULL};
static const char *const server_frames[] = {"Microsoft.AspNetCore.Server.", NULL};

/* How work is set aside. One id can be used in each way at once. */
typedef enum { BY_TASK, BY_AWAIT, BY_YIELD } Handover;

/* Work that is set aside, or that a thread has taken up. */
typedef struct {
    StackId origin; /* the logical stack of the method that awaited, or that started the task */
    uint32_t task;
    bool is_task; /* otherwise a continuation */
    ThreadId request;
} Work;

/* What a thread is doing: some work inside other work, and at the bottom none. Never changed. */
typedef struct {
    Work work;
    uint32_t outer, nesting;
} Doing;

typedef struct {
    int64_t time_ns;
    uint32_t doing;
} Step;

/* Several can await one task. They resume in the order in which they began to. */
typedef struct {
    Work work;
    ThreadId blocked; /* the thread, if it does nothing else meanwhile */
} Waiter;

struct Flow {
    EventPass pass;
    Profile *profile;
    GArray *doings;       /* entry 0 is nothing */
    GPtrArray *steps;     /* by thread, a GArray of Step in order of time; or NULL */
    GHashTable *waiters;  /* by process and task, a GQueue */
    Requests *requests;   /* NULL unless they were asked for */
    IdMap joined, served; /* memos, by stack */
    IdMap searched;       /* a set of the stacks that had no untraced work */
    bool seeks_untraced;
    GArray *path;
    uint64_t step_count;
};

static void steps_free(void *steps)
{
    if (steps)
        g_array_unref(steps);
}

static void waiters_free(void *queue)
{
    g_queue_free_full(queue, g_free);
}

void flow_free(Flow *flow)
{
    if (!flow)
        return;
    g_array_unref(flow->doings);
    g_array_unref(flow->path);
    g_ptr_array_unref(flow->steps);
    g_hash_table_unref(flow->waiters);
    requests_free(flow->requests);
    idmap_clear(&flow->joined);
    idmap_clear(&flow->served);
    idmap_clear(&flow->searched);
    g_free(flow);
}

static Doing doing_at(const Flow *flow, uint32_t index)
{
    return g_array_index(flow->doings, Doing, index);
}

static uint32_t doing_when(const Flow *flow, ThreadId thread, int64_t time_ns, bool *ret_just_then)
{
    const GArray *steps = thread < flow->steps->len ? flow->steps->pdata[thread] : NULL;
    unsigned low = 0, high = steps ? steps->len : 0;
    while (low < high) {
        unsigned middle = low + (high - low) / 2;
        if (g_array_index(steps, Step, middle).time_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    Step step = low ? g_array_index(steps, Step, low - 1) : (Step){NO_TIME};
    if (ret_just_then)
        *ret_just_then = step.time_ns == time_ns;
    return step.doing;
}

static uint32_t doing_now(const Flow *flow, ThreadId thread)
{
    return doing_when(flow, thread, INT64_MAX, NULL);
}

static void step_to(Flow *flow, ThreadId thread, int64_t time_ns, uint32_t doing)
{
    if (thread >= flow->steps->len)
        g_ptr_array_set_size(flow->steps, (int)thread + 1);
    if (!flow->steps->pdata[thread])
        flow->steps->pdata[thread] = g_array_new(false, false, sizeof(Step));
    g_array_append_val(flow->steps->pdata[thread], ((Step){MAX(time_ns, 0), doing}));
    flow->step_count++;
}

static void step_to_new(Flow *flow, ThreadId thread, int64_t time_ns, Doing doing)
{
    g_array_append_val(flow->doings, doing);
    step_to(flow, thread, time_ns, flow->doings->len - 1);
}

static const Frame *frame_in_path(const Flow *flow, unsigned index)
{
    return &flow->profile->frames->frames[g_array_index(flow->path, FrameId, index)];
}

static bool is_plumbing(const Frame *frame)
{
    return frame_has_prefix(frame, plumbing) || frame_is_unnamed(frame);
}

/* Where in the path the work's own frames begin; 0 when it is not on the stack. */
static unsigned find_entry(const Flow *flow, const Work *work)
{
    FrameId awaiter = flow->profile->stacks[work->origin].frame;
    for (unsigned at = flow->path->len; at-- > 1;) {
        const Frame *caller = frame_in_path(flow, at - 1);
        if (work->is_task && frame_has_prefix(caller, task_entries)) {
            while (at < flow->path->len && is_plumbing(frame_in_path(flow, at)))
                at++;
            return at;
        }
        /* A builder's Start is how a method is called, and not how it resumes. */
        if (!work->is_task && g_array_index(flow->path, FrameId, at) == awaiter &&
            is_plumbing(caller) && !strstr(caller->function, ".Start"))
            return at + 1;
    }
    return 0;
}

static bool is_too_deep(const Profile *profile, StackId stack)
{
    unsigned depth = 0;
    for (; stack && depth < MAX_LOGICAL_DEPTH; stack = profile->stacks[stack].caller)
        depth++;
    return stack != 0;
}

/* The work's origin, and then the part of `stack` that is the work; 0 when there is none. */
static StackId join(Flow *flow, const Work *work, StackId stack)
{
    uint64_t key = idmap_pair(work->origin << 1 | work->is_task, stack);
    uint32_t known = idmap_get(&flow->joined, key);
    if (known)
        return known - 1;
    profile_path(flow->profile, stack, flow->path);
    unsigned entry = is_too_deep(flow->profile, work->origin) ? 0 : find_entry(flow, work);
    StackId joined = entry ? work->origin : 0;
    g_autofree SiteId *sites = g_new(SiteId, flow->path->len + 1);
    for (unsigned at = flow->path->len; at-- > entry; stack = flow->profile->stacks[stack].caller)
        sites[at] = profile_site(flow->profile, stack);
    for (unsigned at = entry; entry && at < flow->path->len; at++)
        joined = profile_stack_at(flow->profile, joined, g_array_index(flow->path, FrameId, at),
                                  sites[at]);
    idmap_intern(&flow->joined, key, joined + 1);
    return joined;
}

/* The stack has the last word: work whose frames are not on it has not begun, or is over. */
static Doing find_work(Flow *flow, uint32_t index, StackId *stack)
{
    for (;; index = doing_at(flow, index).outer) {
        Doing doing = doing_at(flow, index);
        StackId joined = doing.nesting && doing.work.origin ? join(flow, &doing.work, *stack) : 0;
        *stack = joined ?: *stack;
        if (joined || !doing.nesting)
            return doing;
    }
}

static bool is_serving(Flow *flow, StackId stack)
{
    uint32_t known = idmap_get(&flow->served, stack);
    bool serving = false;
    for (StackId at = stack; !known && at && !serving; at = flow->profile->stacks[at].caller) {
        const Frame *frame = profile_leaf(flow->profile, at);
        serving = frame_has_prefix(frame, server_frames) || !strcmp(frame->name, CUT_STACK_MARKER);
    }
    return (known ?: idmap_intern(&flow->served, stack, serving + 1)) - 1;
}

/* The program's own async method, running although no event said that it had resumed. */
static void warn_of_untraced(Flow *flow, StackId stack)
{
    if (!stack || idmap_get(&flow->searched, stack))
        return;
    idmap_intern(&flow->searched, stack, 1);
    const Frame *own = NULL;
    for (; stack && flow->seeks_untraced; stack = flow->profile->stacks[stack].caller) {
        const Frame *frame = profile_leaf(flow->profile, stack);
        if (own && strstr(frame->function, "StateMachineBox")) {
            json_append_once(
                flow->profile->origin.warnings,
                "(none) may hold work of requests: %s ran after an await that left no "
                "event, as of a socket, a pipe or a channel, or from before the capture",
                own->name);
            flow->seeks_untraced = false;
        }
        if (frame->kind == FRAME_MANAGED && !is_plumbing(frame) && !preset_is_framework(frame, ""))
            own = frame;
    }
}

void flow_revise(Flow *flow, Sample *sample)
{
    bool just_then = false;
    /* A switch can stand for several waits in a row, and has the stack of the last. */
    bool is_switch = sample->waiting && flow->pass.survey->samples[SAMPLE_SWITCH] > 0;
    int64_t time_ns = sample->time_ns + (is_switch ? sample->span_ns : 0);
    uint32_t index = doing_when(flow, sample->thread, time_ns, &just_then);
    StackId stack = sample->stack;
    Doing doing = find_work(flow, index, &stack);
    if (!flow->profile->options.raw)
        sample->stack = stack;
    if (flow->requests && just_then)
        sample->thread = doing_at(flow, index).work.request;
    else if (flow->requests) /* no event says that a thread has gone back to its pool */
        sample->thread = doing.nesting || is_serving(flow, stack) ? doing.work.request : 0;
    if (flow->seeks_untraced && !sample->thread && !doing.nesting)
        warn_of_untraced(flow, stack);
}

static void set_request(Flow *flow, ThreadId thread, int64_t time_ns, ThreadId request)
{
    uint32_t index = doing_now(flow, thread);
    Doing doing = doing_at(flow, index);
    if (doing.work.request == request) {
        if (request)
            step_to(flow, thread, time_ns, index);
        return;
    }
    doing.work.request = request;
    step_to_new(flow, thread, time_ns, doing);
}

static uint64_t waiters_key(const Event *event, uint32_t task, Handover handover)
{
    return (idmap_pair(event->thread->pid << 2 | handover, task) ^ idmap_seed()) *
           UINT64_C(0x9e3779b97f4a7c15);
}

static Error *set_aside(Flow *flow, const Event *event, ThreadId thread, Handover handover)
{
    TaskEvent task = task_event_read(event);
    StackId stack = 0;
    TRY(event_pass_stack(&flow->pass, event, &stack));
    uint32_t now = doing_now(flow, thread);
    find_work(flow, now, &stack);
    stack = stack_without_leaves(flow->profile, stack, plumbing);

    const Frame *leaf = profile_leaf(flow->profile, stack);
    Waiter waiter = {{leaf->kind == FRAME_MARKER ? 0 : stack, task.id, handover == BY_TASK,
                      doing_at(flow, now).work.request},
                     task.blocks ? thread : 0};
    /* The server's own await is the last that this thread does for the request. */
    if (flow->requests && handover == BY_AWAIT && !task.blocks &&
        frame_has_prefix(leaf, server_frames))
        set_request(flow, thread, event->time_ns, 0);

    uint64_t key = waiters_key(event, task.id, handover);
    GQueue *queue = g_hash_table_lookup(flow->waiters, &key);
    if (!queue)
        g_hash_table_insert(flow->waiters, g_memdup2(&key, sizeof(key)), queue = g_queue_new());
    (task.blocks ? g_queue_push_head : g_queue_push_tail)(queue,
                                                          g_memdup2(&waiter, sizeof(waiter)));
    return NULL;
}

static GList *find_waiter(GQueue *queue, ThreadId thread)
{
    GList *at = queue ? queue->head : NULL;
    for (int searched = 0; at && searched < MAX_WAITERS_SEARCHED; at = at->next, searched++) {
        ThreadId blocked = ((const Waiter *)at->data)->blocked;
        if (!blocked || blocked == thread)
            return at;
    }
    return NULL;
}

static void take_up(Flow *flow, const Event *event, ThreadId thread, Handover handover)
{
    Waiter waiter = {{.task = task_event_read(event).id, .is_task = handover == BY_TASK}};
    uint64_t key = waiters_key(event, waiter.work.task, handover);
    GQueue *queue = g_hash_table_lookup(flow->waiters, &key);
    GList *found = find_waiter(queue, thread);
    if (found) {
        waiter = *(const Waiter *)found->data;
        g_free(found->data);
        g_queue_delete_link(queue, found);
        if (g_queue_is_empty(queue))
            g_hash_table_remove(flow->waiters, &key);
    }
    uint32_t outer = doing_now(flow, thread);
    outer = doing_at(flow, outer).nesting < MAX_NESTING ? outer : 0;
    if (!waiter.blocked)
        step_to_new(flow, thread, event->time_ns,
                    (Doing){waiter.work, outer, doing_at(flow, outer).nesting + 1});
}

static void put_down(Flow *flow, const Event *event, ThreadId thread, bool is_task)
{
    uint32_t task = task_event_read(event).id;
    for (Doing doing = doing_at(flow, doing_now(flow, thread)); doing.nesting;
         doing = doing_at(flow, doing.outer)) {
        if (doing.work.task == task && doing.work.is_task == is_task) {
            step_to(flow, thread, event->time_ns, doing.outer);
            return;
        }
    }
}

static Handover handover_of(Meaning meaning)
{
    if (meaning == MEANS_TASK_SCHEDULED || meaning == MEANS_TASK_STARTED)
        return BY_TASK;
    return meaning == MEANS_YIELD_BEGIN || meaning == MEANS_YIELD_END ? BY_YIELD : BY_AWAIT;
}

static Error *read_event(const Event *event, void *context)
{
    Flow *flow = context;
    if (flow->step_count + g_hash_table_size(flow->waiters) > MAX_FLOW_STEPS)
        return error_new(ERROR_LIMIT, "the nettrace is past the limit of %d task events",
                         MAX_FLOW_STEPS);
    ThreadId thread = survey_thread(flow->profile, event->thread);
    Meaning meaning = event_meaning(event->type);
    switch (meaning) {
    case MEANS_TASK_STARTED:
    case MEANS_AWAIT_END:
    case MEANS_YIELD_END:
        take_up(flow, event, thread, handover_of(meaning));
        return NULL;
    case MEANS_TASK_COMPLETED:
    case MEANS_CONTINUATION_END:
        put_down(flow, event, thread, meaning == MEANS_TASK_COMPLETED);
        return NULL;
    default:
        break;
    }
    /* The events of the program's own doing carry the activity that it is in. */
    if (flow->requests)
        set_request(flow, thread, event->time_ns, requests_follow(flow->requests, event));
    if (meaning == MEANS_TASK_SCHEDULED || meaning == MEANS_AWAIT_BEGIN ||
        meaning == MEANS_YIELD_BEGIN)
        TRY(set_aside(flow, event, thread, handover_of(meaning)));
    return NULL;
}

Error *flow_read(const Survey *survey, Flow **ret)
{
    Profile *profile = survey->profile;
    bool by_request = profile->options.requests;
    if (!by_request && (profile->options.raw || !(survey->meanings & TASK_MEANINGS)))
        return NULL;
    g_autoptr(Flow) flow = g_new(Flow, 1);
    *flow = (Flow){
        .pass = {survey, TASK_MEANINGS | (by_request ? REQUEST_MEANINGS : 0), true},
        .profile = profile,
        .doings = g_array_set_size(g_array_new(false, true, sizeof(Doing)), 1),
        .steps = g_ptr_array_new_with_free_func(steps_free),
        .waiters = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, waiters_free),
        .requests = by_request ? requests_new(survey) : NULL,
        .seeks_untraced = by_request && survey->meanings & MEANING(MEANS_REQUEST_START),
        .path = g_array_new(false, false, sizeof(FrameId)),
    };
    TRY(event_pass_run(&flow->pass, read_event, flow));
    g_hash_table_remove_all(flow->waiters);
    *ret = g_steal_pointer(&flow);
    return NULL;
}
