/*
 * The probe of waits. Switch records give every wait of a thread exactly. Stacks are dear, so a
 * thread that switches often gives one only for every so many waits, and within a short window the
 * waits without one are charged to those with one, by their length. A wait that began before the
 * capture, or goes on without a stack, gets one from /proc.
 */
#include "agent/capture/kernel/probe.h"
#include "agent/target/thread_state.h"
#include "lib/base/units.h"
#include "lib/dotnet/encoder.h"
#include "lib/dotnet/kernel_events.h"

enum {
    STACKS_PER_S = 2000, /* for the whole process */
    MIN_THREAD_STACKS_PER_S = 20,
    OVERLAP_SWITCHES_PER_S = 10000, /* by one thread; each takes a few microseconds */
    WINDOW_MS = 100,
    SURVEY_MS = 20,
    SURGE_SWITCHES = 200, /* by one thread; then the periods are set without waiting */
    STOPPED_STACK_BYTES = 64 * KIB,
};

/* Of the records that the probe puts into the feed itself, so that they get their turn in time. */
enum { TAG_STOPPED = 1, TAG_STOPPED_UNSEEN, TAG_WINDOW };

static const EventShape switch_shape = {
    UNIVERSAL_EVENTS, "cswitch", 2,
    FIELDS({FIELD_VARUINT, "Value"}, {FIELD_VARUINT, "RunnableTicks"})};

typedef struct {
    int64_t end_ns, length_ns;
    bool preempted;
    GBytes *stack;
} Wait;

typedef struct {
    pid_t tid;

    /* As records arrive. */
    Watch *watch;
    uint64_t period, switches;
    bool stack_came, lacks_stack, stirred;

    /* As they get their turn. */
    int64_t out_ns; /* when its present wait began; 0 while it runs */
    bool preempted;
    GBytes *stack;          /* of its present or its next wait */
    GBytes *last_stacks[2]; /* by whether it was preempted */
    GArray *waits;          /* of this window, with stacks */
    int64_t bare_ns[2];     /* and without */
    int64_t run_delay_ns;
} Followed;

typedef struct {
    const Stage *stage;
    GHashTable *threads; /* by id */
    int64_t window_ms;
    bool surge, overlaps;
    bool blind;      /* /proc would not tell where a thread is blocked */
    char *unwatched; /* why a thread is not followed */
    GByteArray *payload;
} Waits;

static void wait_clear(void *data)
{
    g_bytes_unref(((Wait *)data)->stack);
}

static void followed_free(void *data)
{
    Followed *thread = data;
    g_bytes_unref(thread->stack);
    g_bytes_unref(thread->last_stacks[0]);
    g_bytes_unref(thread->last_stacks[1]);
    g_array_unref(thread->waits);
    g_free(thread);
}

static Followed *find(const Waits *waits, pid_t tid)
{
    return g_hash_table_lookup(waits->threads, GINT_TO_POINTER(tid));
}

static Followed *add_thread(Waits *waits, pid_t tid)
{
    Followed *thread = g_new(Followed, 1);
    *thread = (Followed){tid, .period = 1, .waits = g_array_new(false, false, sizeof(Wait)),
                         .run_delay_ns = -1};
    g_array_set_clear_func(thread->waits, wait_clear);
    g_hash_table_insert(waits->threads, GINT_TO_POINTER(tid), thread);
    return thread;
}

/* Takes `record`. */
static void put(const Waits *waits, Record *record, uint64_t tag, int64_t time_ns)
{
    record->channel = waits->stage->channel;
    record->tag = tag;
    record->time_ns = time_ns;
    feed_put(waits->stage->feed, record);
}

static Record *note_new(const Waits *waits, const Followed *thread)
{
    Record note = {.pid = waits->stage->proc->pid,
                   .tid = thread->tid,
                   .size = sizeof(Record),
                   .kind = RECORD_NOTE};
    return g_memdup2(&note, sizeof(note));
}

static void put_window_end(const Waits *waits, const Followed *thread)
{
    Record *end = note_new(waits, thread);
    end->count = thread_run_delay_ns(waits->stage->proc, thread->tid);
    put(waits, end, TAG_WINDOW, monotonic_ns());
}

static void put_stack_from_proc(Waits *waits, Followed *thread)
{
    const Proc *proc = waits->stage->proc;
    ThreadPlace place, again;
    int64_t time_ns = monotonic_ns();
    thread->lacks_stack = false;
    if (!thread_place(proc, thread->tid, &place)) {
        if (thread_is_blocked_unseen(proc, thread->tid)) {
            waits->blind = true;
            put(waits, note_new(waits, thread), TAG_STOPPED_UNSEEN, time_ns);
        }
        return;
    }
    g_autofree void *stack = g_malloc(STOPPED_STACK_BYTES);
    size_t size = read_process_memory(proc->pid, place.sp, stack, STOPPED_STACK_BYTES);
    if (thread_place(proc, thread->tid, &again) && again.pc == place.pc && again.sp == place.sp)
        put(waits,
            record_of_stopped(proc->pid, thread->tid, place.pc, place.sp,
                              cursor_over(stack, size, 0)),
            TAG_STOPPED, time_ns);
}

static Error *watch_thread(Waits *waits, Followed *thread)
{
    EventRequest request = {
        .attr = {.type = PERF_TYPE_SOFTWARE,
                 .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
                 .sample_period = thread->period,
                 .exclude_callchain_kernel = true},
        .stack_bytes = STACK_COPY_BYTES,
    };
    g_autoptr(Error) error =
        sampler_watch(waits->stage->sampler, &request, thread->tid, &thread->watch);
    put_window_end(waits, thread);
    put_stack_from_proc(waits, thread);
    return error && error->code != ERROR_NOT_FOUND ? g_steal_pointer(&error) : NULL;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name */
#define FOR_EACH_THREAD(thread, waits)                                                             \
    GHashTableIter thread##_at;                                                                    \
    g_hash_table_iter_init(&thread##_at, (waits)->threads);                                        \
    for (Followed * thread; g_hash_table_iter_next(&thread##_at, NULL, (void **)&thread);)
/* NOLINTEND(bugprone-macro-parentheses) */

static void set_periods(Waits *waits)
{
    int64_t elapsed_ms = MAX(monotonic_ms() - waits->window_ms, 1);
    uint64_t busy = 0;
    FOR_EACH_THREAD (counted, waits) {
        waits->overlaps |=
            counted->switches * 1000 / MAX(elapsed_ms, WINDOW_MS) > OVERLAP_SWITCHES_PER_S;
        busy += counted->switches * 1000 / elapsed_ms > MIN_THREAD_STACKS_PER_S;
    }
    uint64_t allowed = MAX(STACKS_PER_S / MAX(busy, 1), MIN_THREAD_STACKS_PER_S);
    FOR_EACH_THREAD (thread, waits) {
        /* Odd, so that two waits that take turns both get stacks. */
        uint64_t period = (thread->switches * 1000 / elapsed_ms / allowed) | 1;
        period = MAX(period, (thread->period / 2) | 1);
        if (period != thread->period && thread->watch)
            watch_set_period(thread->watch, period);
        thread->period = period;
        thread->switches = 0;
    }
    waits->window_ms = monotonic_ms();
    waits->surge = false;
}

/* The periods must be right from the first switch, or a busy server would crawl for a moment. */
static void survey_threads(Waits *waits)
{
    const Proc *proc = waits->stage->proc;
    g_autoptr(GArray) ids = proc_list_ids(proc->fd, "task");
    waits->window_ms = monotonic_ms();
    for (uint32_t i = 0; i < ids->len; i++) {
        Followed *thread = add_thread(waits, g_array_index(ids, pid_t, i));
        thread->switches = thread_switches(proc, thread->tid);
    }
    g_usleep((gulong)SURVEY_MS * 1000);
    FOR_EACH_THREAD (thread, waits) {
        uint64_t total = thread_switches(proc, thread->tid);
        thread->switches = total - MIN(thread->switches, total);
    }
    set_periods(waits);
}

static Error *open_waits(const Stage *stage, void **ret_self)
{
    Waits *waits = *ret_self = g_new(Waits, 1);
    *waits = (Waits){stage, g_hash_table_new_full(NULL, NULL, NULL, followed_free),
                     .payload = g_byte_array_new()};
    feed_spare_samples(stage->feed, stage->channel);
    survey_threads(waits);
    return NULL;
}

static Error *begin(void *self)
{
    Waits *waits = self;
    const Stage *stage = waits->stage;
    /* New threads inherit this one. Events for stacks they cannot: each needs its own period. */
    EventRequest switches = {
        {PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .context_switch = true}};
    TRY(sampler_watch_process(stage->sampler, &switches, stage->proc));
    FOR_EACH_THREAD (thread, waits) {
        TRY(watch_thread(waits, thread));
    }
    return NULL;
}

static void notice(void *self, const Record *record)
{
    Waits *waits = self;
    Followed *thread = find(waits, record->tid);
    if (!thread && record->channel == waits->stage->channel && !record->tag) {
        thread = add_thread(waits, record->tid);
        thread->run_delay_ns = 0;
        g_autoptr(Error) error = watch_thread(waits, thread);
        if (error && !waits->unwatched)
            waits->unwatched = g_strdup(error->message);
    }
    if (thread && thread->watch && record->kind == RECORD_EXIT)
        sampler_unwatch(waits->stage->sampler, g_steal_pointer(&thread->watch));
    if (!thread || record->channel != waits->stage->channel || record->tag)
        return;
    bool out = record->kind == RECORD_SWITCH_OUT || record->kind == RECORD_PREEMPTED;
    thread->lacks_stack = record->kind == RECORD_SWITCH_OUT && !thread->stack_came;
    thread->stack_came = record->kind == RECORD_SAMPLE;
    thread->stirred = true;
    thread->switches += out;
    waits->surge |= thread->switches > SURGE_SWITCHES * thread->period;
}

static void tick(void *self)
{
    Waits *waits = self;
    if (!waits->surge && monotonic_ms() < waits->window_ms + WINDOW_MS)
        return;
    FOR_EACH_THREAD (thread, waits) {
        if (thread->stirred)
            put_window_end(waits, thread);
        else if (thread->lacks_stack)
            put_stack_from_proc(waits, thread);
        thread->stirred = false;
    }
    set_periods(waits);
}

static void add_wait(Waits *waits, const Followed *thread, const Wait *wait, int64_t runnable_ns)
{
    const Stage *stage = waits->stage;
    size_t size = 0;
    UniversalEvent event = {universal_type(stage->file, &switch_shape),
                            tracee_thread(stage->tracee, thread->tid), wait->end_ns,
                            wait->stack ? g_bytes_get_data(wait->stack, &size) : NULL};
    event.depth = size / sizeof(uint64_t);
    append_varint(g_byte_array_set_size(waits->payload, 0), wait->length_ns);
    append_varint(waits->payload,
                  wait->preempted ? wait->length_ns : MIN(runnable_ns, wait->length_ns));
    tracee_add(stage->tracee, &event, cursor_over_array(waits->payload));
}

/* The time on the run queue that preemptions do not explain went by between waking and running. */
static void end_window(Waits *waits, Followed *thread, int64_t time_ns, int64_t run_delay_ns)
{
    int64_t with_stack_ns[2] = {0}, blockings = 0;
    for (uint32_t i = 0; i < thread->waits->len; i++) {
        const Wait *wait = &g_array_index(thread->waits, Wait, i);
        with_stack_ns[wait->preempted] += wait->length_ns;
        blockings += !wait->preempted;
    }
    int64_t waking_ns =
        run_delay_ns < 0 || thread->run_delay_ns < 0
            ? 0
            : run_delay_ns - thread->run_delay_ns - with_stack_ns[true] - thread->bare_ns[true];
    waking_ns = MAX(waking_ns, 0) / MAX(blockings, 1);
    for (uint32_t i = 0; i < thread->waits->len; i++) {
        Wait wait = g_array_index(thread->waits, Wait, i);
        wait.length_ns += (int64_t)((double)thread->bare_ns[wait.preempted] *
                                    (double)wait.length_ns / (double)with_stack_ns[wait.preempted]);
        add_wait(waits, thread, &wait, waking_ns);
    }
    for (int preempted = 0; preempted < 2; preempted++) {
        Wait rest = {time_ns, thread->bare_ns[preempted], preempted,
                     thread->last_stacks[preempted]};
        if (rest.length_ns && !with_stack_ns[preempted])
            add_wait(waits, thread, &rest, waking_ns);
        thread->bare_ns[preempted] = 0;
    }
    g_array_set_size(thread->waits, 0);
    thread->run_delay_ns = run_delay_ns;
}

static void end_wait(Followed *thread, int64_t time_ns)
{
    g_autoptr(GBytes) stack = g_steal_pointer(&thread->stack);
    Wait wait = {time_ns, time_ns - thread->out_ns, thread->preempted};
    bool was_waiting = thread->out_ns && wait.length_ns > 0;
    thread->out_ns = 0;
    if (was_waiting && !stack)
        thread->bare_ns[wait.preempted] += wait.length_ns;
    if (!was_waiting || !stack)
        return;
    wait.stack = g_bytes_ref(stack);
    g_array_append_val(thread->waits, wait);
    g_bytes_unref(thread->last_stacks[wait.preempted]);
    thread->last_stacks[wait.preempted] = g_steal_pointer(&stack);
}

static void find_blocked(Followed *thread, int64_t time_ns)
{
    if (thread->out_ns)
        return;
    thread->out_ns = time_ns;
    thread->preempted = false;
}

static void take_stack(Waits *waits, Followed *thread, const Record *record)
{
    if (record->tag == TAG_STOPPED && thread->stack)
        return;
    Unwound stack;
    tracee_unwind(waits->stage->tracee, record, &stack);
    g_bytes_unref(thread->stack);
    thread->stack = g_bytes_new(stack.addresses, stack.depth * sizeof(uint64_t));
    if (record->tag == TAG_STOPPED)
        find_blocked(thread, record->time_ns);
}

/* Its stacks need their names before the old program's code is forgotten. */
static void take_exec(Waits *waits, Followed *thread, int64_t time_ns)
{
    end_window(waits, thread, time_ns, -1);
    g_clear_pointer(&thread->last_stacks[0], g_bytes_unref);
    g_clear_pointer(&thread->last_stacks[1], g_bytes_unref);
}

static void take(void *self, const Record *record)
{
    Waits *waits = self;
    Followed *thread = find(waits, record->tid);
    if (!thread)
        return;
    if (record->kind == RECORD_SAMPLE) {
        take_stack(waits, thread, record);
    } else if (record->kind == RECORD_SWITCH_IN) {
        end_wait(thread, record->time_ns);
    } else if (record->kind == RECORD_EXEC) {
        take_exec(waits, thread, record->time_ns);
    } else if (record->kind == RECORD_NOTE && record->tag == TAG_STOPPED_UNSEEN) {
        find_blocked(thread, record->time_ns);
    } else if (record->kind == RECORD_NOTE) {
        end_window(waits, thread, record->time_ns, (int64_t)record->count);
    } else if (record->kind == RECORD_EXIT) {
        end_window(waits, thread, record->time_ns, -1);
        g_hash_table_remove(waits->threads, GINT_TO_POINTER(record->tid));
    } else {
        thread->out_ns = record->time_ns;
        thread->preempted = record->kind == RECORD_PREEMPTED;
    }
}

static void finish(void *self, int64_t end_ns)
{
    Waits *waits = self;
    FOR_EACH_THREAD (thread, waits) {
        GBytes *stack = thread->stack ? g_bytes_ref(thread->stack) : NULL;
        bool is_waiting = thread->out_ns;
        end_wait(thread, end_ns);
        end_window(waits, thread, end_ns, -1);
        thread->stack = stack;
        thread->out_ns = is_waiting ? end_ns : 0;
    }
    if (waits->overlaps)
        universal_warn(waits->stage->file,
                       "a thread switched over 10,000 times a second; switching counts both as "
                       "running and as waiting, so its total time is too high");
    waits->overlaps = false;
    if (waits->blind)
        universal_warn(waits->stage->file,
                       "waits that began before the capture have no stacks: reading them from "
                       "/proc needs root, or CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
    if (!waits->unwatched)
        return;
    g_autofree char *text =
        g_strdup_printf("the waits of some new threads have no stacks: %s", waits->unwatched);
    universal_warn(waits->stage->file, text);
}

static void free_waits(void *self)
{
    Waits *waits = self;
    g_hash_table_unref(waits->threads);
    g_byte_array_unref(waits->payload);
    g_free(waits->unwatched);
    g_free(waits);
}

const ProbeType wait_probe = {open_waits, begin, notice, tick, take, finish, free_waits};
