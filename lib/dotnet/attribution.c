#include "lib/dotnet/attribution.h"

#include <string.h>

#define MS 1e6

enum {
    MAX_LEANING = 16,
    BRIEF_SAMPLES = 2,     /* a thread that stays at one address for longer may be blocked */
    MAX_PENDING = 1000000, /* samples; more between two polls are settled without the kernel */
    SETTLE_EVERY_NS = 100000000, /* where there are no polls */
};

/* Short bursts are sampled only now and then, so this much CPU time may wait for its sample. */
#define MAX_CARRIED_NS (20 * MS)
#define MAX_CARRIED_WHEN_ACTIVE_NS (100 * MS) /* for a thread lately seen running */
#define LATELY_NS (500 * MS)

/*
 * The sampler tends to get the CPU just when a thread gives it up, and so misses short runs. Unless
 * the thread's other samples must be mostly busy too, running ones stand for up to this many each.
 */
#define MAX_STRETCH 10

/* A thread with no more other samples than this never waits; and the most it gets from the sampler.
 */
#define MAX_IDLE_SHARE 0.05
#define MAX_HELD_UP_SHARE 0.5

/* A longer gap between ticks is a pause or lost events, and says nothing about one stack. */
#define MAX_TICK_NS (1000 * MS)
#define MAX_GUESSED_NS (20 * MS)

/* The order in which samples get a thread's CPU time. */
typedef enum { TIER_RUNNING, TIER_BRIEF, TIER_PARKED, TIER_BLOCKING, TIER_COUNT } Tier;

typedef struct {
    int64_t time_ns;
    ThreadId thread;
    StackId stack;
    uint32_t wall_ns;
    Tier tier;
    uint32_t earlier; /* the previous pending sample of its stay, plus one; or 0 */
} Pending;

typedef struct {
    /* The stay: consecutive samples with the same addresses. */
    uint32_t identity, stay_length, latest; /* `latest` is a pending sample plus one, or 0 */
    uint64_t methods;

    uint64_t tick;
    bool active, polled, sampled, is_sampler;
    double wall_ns[TIER_COUNT], share[TIER_COUNT]; /* of the pending samples */
    double owed_ns;   /* counted by the kernel, and given to no sample yet */
    double credit_ns; /* granted, but too little so far to make a sample a running one */
    int64_t active_until_ns;
} ThreadState;

struct Attribution {
    Profile *profile;
    const CpuLog *log;
    bool type_works;
    double max_guessed_ns;

    ThreadState *threads;
    uint32_t thread_count;
    GArray *leanings; /* by the identity of a stack; positive for managed code */
    GArray *active;   /* ids of the threads that have pending samples or a reading */
    Pending *pending;
    uint32_t pending_count, pending_capacity;

    uint64_t tick;
    int64_t tick_start_ns;
    uint32_t tick_ns;

    uint32_t next_poll;
    int64_t settled_ns, due_ns;
    double exited_ns; /* the process's CPU time that no polled thread had */
    double sampled_ns, kernel_ns, profiler_ns;
};

Attribution *attribution_new(Profile *profile, const CpuLog *log, int64_t interval_ns,
                             bool type_works)
{
    Attribution attribution = {
        profile,
        log,
        type_works,
        /* Beside measured time, the unmeasured ends of a capture must not stand out. */
        .max_guessed_ns = log->polls->len > 1 ? (double)interval_ns : MAX_GUESSED_NS,
        .leanings = g_array_new(false, true, sizeof(int8_t)),
        .active = g_array_new(false, false, sizeof(ThreadId)),
        .tick = 1,
        .tick_start_ns = NO_TIME,
        .tick_ns = (uint32_t)MIN(interval_ns, MAX_TICK_NS),
        .due_ns = INT64_MIN,
    };
    return g_memdup2(&attribution, sizeof(attribution));
}

void attribution_free(Attribution *self)
{
    if (!self)
        return;
    g_free(self->threads);
    g_free(self->pending);
    g_array_unref(self->leanings);
    g_array_unref(self->active);
    g_free(self);
}

static inline ThreadState *state_of(Attribution *self, ThreadId id)
{
    if (G_UNLIKELY(id >= self->thread_count)) {
        uint32_t count = id * 2 + 1;
        self->threads = g_renew(ThreadState, self->threads, count);
        memset(self->threads + self->thread_count, 0,
               (count - self->thread_count) * sizeof(ThreadState));
        self->thread_count = count;
    }
    return &self->threads[id];
}

static inline ThreadState *activate(Attribution *self, ThreadId id)
{
    ThreadState *thread = state_of(self, id);
    if (G_UNLIKELY(!thread->active))
        g_array_append_val(self->active, id);
    thread->active = true;
    return thread;
}

void attribution_mark_sampler(Attribution *self, ThreadId thread)
{
    state_of(self, thread)->is_sampler = true;
}

static inline double whole_microseconds(double ns)
{
    return (double)(int64_t)(ns * 1e-3 + 0.5) * 1000;
}

static const char *marker_for(const char *thread_name)
{
    if (g_str_has_prefix(thread_name, ".NET Server GC") ||
        g_str_has_prefix(thread_name, ".NET BGC"))
        return GC_THREADS_MARKER;
    return g_str_has_prefix(thread_name, ".NET Tiered") ? JIT_THREADS_MARKER : UNSAMPLED_MARKER;
}

/* The threads that take the samples, send them, and run the commands that start and stop it all. */
static bool is_profiler(Attribution *self, ThreadId id)
{
    return state_of(self, id)->is_sampler ||
           strcmp(self->profile->threads[id].name, ".NET EventPipe") == 0;
}

/* Shows CPU time for which the thread has no sample, over the interval that ends at `end_ns`. */
static void add_unsampled(Attribution *self, ThreadId id, double *cpu_ns, int64_t end_ns)
{
    Profile *profile = self->profile;
    double values[MAX_METRICS] = {0, whole_microseconds(MAX(*cpu_ns, 0))};
    *cpu_ns -= values[1];
    if (is_profiler(self, id)) {
        self->profiler_ns += values[1];
    } else if (values[1] > 0) {
        const char *marker = marker_for(profile->threads[id].name);
        /* The runtime's own threads are never sampled, so their time is not missing. */
        self->sampled_ns += strcmp(marker, UNSAMPLED_MARKER) != 0 ? values[1] : 0;
        FrameId frame = frames_intern(profile->frames, NULL, marker, FRAME_MARKER);
        int64_t start_ns = MAX(self->settled_ns, 0);
        profile_add(profile, &(Sample){profile_stack(profile, 0, frame), id, false, start_ns,
                                       end_ns - start_ns, values});
    }
}

static void grant(ThreadState *thread, Tier tier, double most, double *cpu_ns)
{
    double granted_ns = CLAMP(*cpu_ns, 0, thread->wall_ns[tier] * most);
    thread->share[tier] = granted_ns > 0 ? granted_ns / thread->wall_ns[tier] : 0;
    *cpu_ns -= granted_ns;
}

static void share_out(Attribution *self, ThreadId id, int64_t end_ns)
{
    ThreadState *thread = &self->threads[id];
    const double *wall_ns = thread->wall_ns;
    memset(thread->share, 0, sizeof(thread->share));
    if (is_profiler(self, id) || !thread->sampled) {
        add_unsampled(self, id, &thread->owed_ns, end_ns);
        return;
    }

    /* A thread that ran, and yet is missing from the poll, has exited since the previous one. */
    double *cpu_ns = thread->polled ? &thread->owed_ns : &self->exited_ns;
    double other_ns = wall_ns[TIER_BRIEF] + wall_ns[TIER_PARKED] + wall_ns[TIER_BLOCKING];
    bool others_busy = *cpu_ns - wall_ns[TIER_RUNNING] > other_ns / 2;
    grant(thread, TIER_RUNNING, others_busy && other_ns > 0 ? 1 : MAX_STRETCH, cpu_ns);
    grant(thread, TIER_BRIEF, 1, cpu_ns);
    if (wall_ns[TIER_RUNNING] > 0)
        thread->active_until_ns = end_ns + (int64_t)LATELY_NS;

    bool lately = end_ns < thread->active_until_ns && !others_busy;
    double most_ns = lately ? MAX_CARRIED_WHEN_ACTIVE_NS : MAX_CARRIED_NS;
    if (thread->owed_ns > most_ns) {
        grant(thread, TIER_PARKED, 1, &thread->owed_ns);
        grant(thread, TIER_BLOCKING, 1, &thread->owed_ns);
    }
    if (thread->owed_ns > most_ns)
        add_unsampled(self, id, &thread->owed_ns, end_ns);
}

/* Without the kernel's figures. */
static void guess_shares(Attribution *self, ThreadId id)
{
    ThreadState *thread = &self->threads[id];
    bool has_polls = self->log->polls->len > 1;
    thread->share[TIER_RUNNING] = !is_profiler(self, id);
    thread->share[TIER_BRIEF] = !has_polls;
    thread->share[TIER_PARKED] = !has_polls && !self->type_works;
    thread->share[TIER_BLOCKING] = 0;
}

static inline void emit(Attribution *self, const Pending *sample, bool measured)
{
    ThreadState *thread = &self->threads[sample->thread];
    double wall_ns = sample->wall_ns, share = thread->share[sample->tier], cpu_ns = 0;
    if (share > 0) {
        double usable_ns = measured ? wall_ns : MIN(wall_ns, self->max_guessed_ns);
        thread->credit_ns += usable_ns * share;
        if (sample->tier == TIER_RUNNING)
            cpu_ns = whole_microseconds(MAX(thread->credit_ns, 0));
        else if (thread->credit_ns >= usable_ns / 2)
            cpu_ns = whole_microseconds(MIN(thread->credit_ns, usable_ns));
        thread->credit_ns -= cpu_ns;
        self->sampled_ns += measured || self->log->polls->len < 2 ? cpu_ns : 0;
    }
    bool waiting = cpu_ns == 0;
    double values[MAX_METRICS] = {1, waiting ? whole_microseconds(wall_ns) : cpu_ns};
    profile_add(self->profile, &(Sample){sample->stack, sample->thread, waiting, sample->time_ns,
                                         sample->wall_ns, values});
}

/* What the sampler can have cost a thread that wanted to run all through the interval. */
static double time_held_up(Attribution *self, ThreadId id)
{
    const ThreadState *thread = &self->threads[id];
    const double *wall_ns = thread->wall_ns;
    double other_ns = wall_ns[TIER_BRIEF] + wall_ns[TIER_PARKED] + wall_ns[TIER_BLOCKING];
    if (!thread->polled || is_profiler(self, id) ||
        other_ns > wall_ns[TIER_RUNNING] * MAX_IDLE_SHARE)
        return 0;
    return MAX(MIN(wall_ns[TIER_RUNNING] - thread->owed_ns, thread->owed_ns * MAX_HELD_UP_SHARE),
               0);
}

/*
 * The sampler runs in place of the threads that it stops. One that never waits would have used that
 * time itself, so it gets it back: a pinned core then shows as a whole core. Others only run later.
 */
static void return_held_up_time(Attribution *self)
{
    const ThreadId *ids = (const ThreadId *)self->active->data;
    double spent_ns = 0, held_up_ns = 0;
    for (uint32_t i = 0; i < self->active->len; i++) {
        spent_ns += is_profiler(self, ids[i]) ? MAX(self->threads[ids[i]].owed_ns, 0) : 0;
        held_up_ns += time_held_up(self, ids[i]);
    }
    double returned_ns = MIN(spent_ns, held_up_ns);
    for (uint32_t i = 0; returned_ns > 0 && i < self->active->len; i++) {
        ThreadState *thread = &self->threads[ids[i]];
        if (is_profiler(self, ids[i]))
            thread->owed_ns -= MAX(thread->owed_ns, 0) * returned_ns / spent_ns;
        else
            thread->owed_ns += time_held_up(self, ids[i]) * returned_ns / held_up_ns;
    }
}

static void apply_poll(Attribution *self, const CpuPoll *poll)
{
    self->kernel_ns += poll->used_ns;
    self->exited_ns += poll->used_ns;
    for (uint32_t i = poll[-1].readings_end; i < poll->readings_end; i++) {
        const CpuReading *reading = &g_array_index(self->log->readings, CpuReading, i);
        ThreadState *thread = activate(self, reading->thread);
        thread->polled = true;
        thread->owed_ns += reading->used_ns;
        self->exited_ns -= reading->used_ns;
    }
    return_held_up_time(self);
    for (uint32_t i = 0; i < self->active->len; i++)
        share_out(self, g_array_index(self->active, ThreadId, i), poll->time_ns);
    if (self->exited_ns > MAX_CARRIED_NS)
        add_unsampled(self, 0, &self->exited_ns, poll->time_ns);
}

/* Moves the pending samples into the profile. `poll` ends their interval, or is NULL. */
static void settle(Attribution *self, const CpuPoll *poll)
{
    if (poll)
        apply_poll(self, poll);
    for (uint32_t i = 0; !poll && i < self->active->len; i++)
        guess_shares(self, g_array_index(self->active, ThreadId, i));

    for (uint32_t i = 0; i < self->pending_count; i++)
        emit(self, &self->pending[i], poll);
    self->pending_count = 0;

    for (uint32_t i = 0; i < self->active->len; i++) {
        ThreadState *thread = &self->threads[g_array_index(self->active, ThreadId, i)];
        thread->owed_ns += poll ? thread->credit_ns : 0;
        thread->credit_ns = thread->latest = 0;
        thread->active = thread->polled = false;
        memset(thread->wall_ns, 0, sizeof(thread->wall_ns));
    }
    g_array_set_size(self->active, 0);
}

/* Settles every interval that has ended by `time_ns`. */
static void advance(Attribution *self, int64_t time_ns)
{
    const GArray *polls = self->log->polls;
    if (self->next_poll == polls->len)
        settle(self, NULL);
    for (; self->next_poll < polls->len; self->next_poll++) {
        const CpuPoll *poll = &g_array_index(polls, CpuPoll, self->next_poll);
        if (poll->time_ns > time_ns) {
            self->due_ns = poll->time_ns;
            return;
        }
        settle(self, self->next_poll > 0 ? poll : NULL);
        self->settled_ns = poll->time_ns;
    }
    self->due_ns = time_ns + SETTLE_EVERY_NS;
}

/* Samples carry no tick number, but a new tick has begun when a thread comes round again. */
static inline uint32_t wall_time(Attribution *self, ThreadState *thread, int64_t time_ns)
{
    if (thread->tick == self->tick) {
        self->tick_ns = (uint32_t)CLAMP(time_ns - self->tick_start_ns, 0, (int64_t)MAX_TICK_NS);
        self->tick_start_ns = time_ns;
        self->tick++;
    } else if (G_UNLIKELY(self->tick_start_ns == NO_TIME)) {
        self->tick_start_ns = time_ns;
    }
    thread->tick = self->tick;
    return self->tick_ns;
}

/* Gives the pending samples of the thread's stay the tier that it turned out to have. */
static void reconsider_stay(Attribution *self, ThreadState *thread, Tier tier)
{
    for (uint32_t at = thread->latest; at; at = self->pending[at - 1].earlier) {
        Pending *sample = &self->pending[at - 1];
        if (sample->tier == TIER_BLOCKING)
            return;
        thread->wall_ns[sample->tier] -= sample->wall_ns;
        thread->wall_ns[sample->tier = tier] += sample->wall_ns;
    }
}

static inline int8_t *leaning_of(Attribution *self, uint32_t identity)
{
    if (G_UNLIKELY(identity >= self->leanings->len))
        g_array_set_size(self->leanings, identity * 2);
    return &g_array_index(self->leanings, int8_t, identity);
}

/*
 * One sample's type can be wrong either way: .NET 10 calls a thread managed that wakes while the
 * runtime is suspended, and 8 calls one external that has not run since the previous tick. So each
 * address is judged by the majority of its recent samples.
 */
static inline bool is_managed(Attribution *self, const NamedStack *stack, bool said_managed)
{
    int8_t *leaning = leaning_of(self, stack->identity);
    if (self->type_works)
        *leaning = (int8_t)CLAMP(*leaning + (said_managed ? 1 : -1), -MAX_LEANING, MAX_LEANING);
    return *leaning > 0;
}

static inline Tier follow_stay(Attribution *self, ThreadState *thread, const NamedStack *stack,
                               bool managed)
{
    if (stack->identity != thread->identity) {
        /* Where the type is broken, a loop shows by the address moving within one method. */
        if (!self->type_works && stack->methods == thread->methods && thread->sampled) {
            *leaning_of(self, thread->identity) = 1;
            *leaning_of(self, stack->identity) = 1;
            reconsider_stay(self, thread, TIER_RUNNING);
        }
        thread->stay_length = thread->sampled ? 0 : BRIEF_SAMPLES + 1;
        thread->identity = stack->identity;
        thread->methods = stack->methods;
        thread->latest = 0;
        thread->sampled = true;
    }
    if (stack->leaf == LEAF_BLOCKING)
        return TIER_BLOCKING;
    if (is_managed(self, stack, managed) || stack->leaf == LEAF_BUSY)
        return TIER_RUNNING;
    if (thread->stay_length > BRIEF_SAMPLES)
        return TIER_PARKED;
    if (thread->stay_length++ < BRIEF_SAMPLES)
        return !self->type_works || stack->leaf == LEAF_FRAMEWORK ? TIER_RUNNING : TIER_BRIEF;
    reconsider_stay(self, thread, TIER_PARKED);
    return TIER_PARKED;
}

void attribution_add(Attribution *self, ThreadId id, int64_t time_ns, const NamedStack *stack,
                     bool managed)
{
    if (G_UNLIKELY(time_ns >= self->due_ns))
        advance(self, time_ns);
    if (G_UNLIKELY(self->pending_count == MAX_PENDING))
        settle(self, NULL);
    if (G_UNLIKELY(self->pending_count == self->pending_capacity)) {
        self->pending_capacity = MAX(self->pending_capacity * 2, 1024);
        self->pending = g_renew(Pending, self->pending, self->pending_capacity);
    }
    ThreadState *thread = activate(self, id);
    uint32_t wall_ns = wall_time(self, thread, time_ns);
    Tier tier = follow_stay(self, thread, stack, managed);
    thread->wall_ns[tier] += wall_ns;
    self->pending[self->pending_count++] =
        (Pending){time_ns, id, stack->stack, wall_ns, tier, thread->latest};
    thread->latest = self->pending_count;
}

double attribution_finish(Attribution *self)
{
    advance(self, MAX_EVENT_TIME_NS);
    settle(self, NULL);
    for (ThreadId id = 0; id < MIN(self->thread_count, self->profile->thread_count); id++)
        add_unsampled(self, id, &self->threads[id].owed_ns, self->settled_ns);
    add_unsampled(self, 0, &self->exited_ns, self->settled_ns);

    Quality *quality = &self->profile->origin.quality;
    quality->sampled_cpu_ns = self->sampled_ns + self->profiler_ns;
    quality->kernel_cpu_ns = self->kernel_ns;
    return self->profiler_ns;
}
