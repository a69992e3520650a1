#include "agent/capture/counting/counting.h"

#include <poll.h>
#include <string.h>

#include "agent/capture/counting/harvest.h"
#include "agent/capture/counting/loader.h"
#include "lib/base/files.h"
#include "lib/dotnet/counts.h"

/* The library ends a capture by itself this long after the agent should have. */
enum { GRACE_MS = 10000 };
enum { MAX_PREPARATION_MS = 120000, MAX_START_UP_MS = 30000, LIFE_CHECK_MS = 2000 };
enum { MAX_LAST_MODULES = 64 };

#ifdef __x86_64__
#define HAS_HOOKS true
#define READ_TICKS() __builtin_ia32_rdtsc()
#else
#define HAS_HOOKS false
#define READ_TICKS() UINT64_C(0)
#endif

typedef struct {
    Capture *capture;
    char *library;
    Roster roster;
    TraceSink sink;
    bool started, prepared; /* the tracer has the capture; the methods found so far count */
    uint32_t applied;       /* how many of the roster's methods */
    int64_t started_at_us, started_ns, stopped_ns;
    uint64_t started_ticks, stopped_ticks, bytes;
    json_t *warnings;
} Counting;

static const struct {
    const char *name;
    const CountingKind *kind;
} kinds[] = {
    {"calls", &calls_counting},
    {"lines", &lines_counting},
};

/* Every answer is waited for here, so a tracer that never stops talking meets the deadline too. */
static Error *wait_for(void *context, int fd)
{
    Counting *self = context;
    poll(&(struct pollfd){fd, POLLIN}, 1, self->capture->patience_ms);
    const Channel *channel = self->roster.channel;
    if (channel->deadline_ms && monotonic_ms() > channel->deadline_ms + channel->patience_ms)
        return error_new(ERROR_TIMEOUT, "timed out choosing the methods to count");
    return capture_tick(self->capture);
}

static Error *attach(Capture *capture, void **ret_self)
{
    Counting *self = *ret_self = g_new0(Counting, 1);
    const CaptureSpec *spec = capture->spec;
    Roster *roster = &self->roster;
    self->capture = capture;
    self->warnings = json_array();
    roster_init(roster);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (strcmp(kinds[i].name, spec->kind->name) == 0)
            roster->kind = kinds[i].kind;
    if (!roster->kind)
        return error_new(ERROR_FAILED, "this agent cannot count %s", spec->kind->name);
    roster->kind_state = roster->kind->create ? roster->kind->create(capture) : NULL;
    roster->is_tree = HAS_HOOKS && spec->launched && roster->kind == &calls_counting;
    roster->limit = spec->launched ? MAX_METHODS_AT_LAUNCH : MAX_METHODS_WHEN_RUNNING;
    TRY(loader_find_library(&self->library));
    TRY(method_choice_new(spec->counting.methods, &roster->choice));
    return channel_new(capture->target, (Waiter){wait_for, self}, &roster->channel);
}

static Error *start(Counting *self)
{
    const Roster *roster = &self->roster;
    const CaptureSpec *spec = self->capture->spec;
    uint32_t flags = (spec->launched ? TRACER_HOLD_LOADS : 0) |
                     (roster->is_tree ? TRACER_TREE : 0) |
                     (spec->counting.sampled ? TRACER_SAMPLED : 0) |
                     (spec->counting.inlining ? TRACER_INLINING : 0) |
                     (method_choice_may_reach_core(roster->choice) ? TRACER_CORE : 0);
    TRY(channel_demand(roster->channel, (TracerRequest){.verb = TRACER_START, .flags = flags}));
    self->started = true;
    return NULL;
}

static Error *apply(Counting *self)
{
    if (self->applied == self->roster.methods->len)
        return NULL;
    self->applied = self->roster.methods->len;
    return channel_demand(self->roster.channel, (TracerRequest){.verb = TRACER_APPLY});
}

static Error *nothing_to_count(const Counting *self)
{
    const char *methods = self->capture->spec->counting.methods;
    g_autoptr(json_t) skipped = json_array();
    roster_warn(&self->roster, skipped);
    if (json_array_size(skipped))
        return error_new(ERROR_FAILED, "no method that matches '%s' can be counted; %s", methods,
                         json_nth_text(skipped, 0));
    return error_hint(error_new(ERROR_NOT_FOUND, "no method matches '%s'", methods),
                      "name methods as 'top' shows them; those of the framework need their "
                      "module, as in 'System.Text.Json!*Serialize*'");
}

static void start_clocks(Counting *self)
{
    const CaptureSpec *spec = self->capture->spec;
    self->roster.channel->deadline_ms =
        spec->until_exit ? 0 : monotonic_ms() + spec->duration_ms + GRACE_MS;
    self->started_at_us = g_get_real_time();
    self->started_ns = monotonic_ns();
    self->started_ticks = READ_TICKS();
}

static void stop_clocks(Counting *self)
{
    self->stopped_ns = monotonic_ns();
    self->stopped_ticks = READ_TICKS();
}

/* No code changes until all modules have been looked through, so a refusal leaves none changed. */
static Error *prepare_running(Counting *self)
{
    Channel *channel = self->roster.channel;
    channel->deadline_ms = monotonic_ms() + MAX_PREPARATION_MS;
    g_autoptr(Error) absent = channel_connect(channel);
    if (absent) {
        /* Another capture may be loading it at this moment. */
        g_autoptr(Error) unloaded = loader_attach(channel->target, channel->waiter, self->library);
        g_autoptr(Error) still_absent = channel_connect(channel);
        if (still_absent)
            return g_steal_pointer(&unloaded) ?: g_steal_pointer(&still_absent);
    }
    TRY(start(self));
    for (bool found = true; found;)
        TRY(roster_take_module(&self->roster, &found));
    if (self->roster.methods->len == 0)
        return nothing_to_count(self);
    return apply(self);
}

static Error *begin(void *recorder, TraceSink sink)
{
    Counting *self = recorder;
    Channel *channel = self->roster.channel;
    self->sink = sink;
    TRY(self->capture->spec->launched
            ? loader_arrange(channel->target, channel->waiter, self->library)
            : prepare_running(self));
    start_clocks(self);
    self->prepared = true;
    return NULL;
}

static Error *await_launch(Counting *self)
{
    g_autoptr(Error) absent = channel_connect(self->roster.channel);
    if (!absent)
        return start(self);
    if (!target_is_alive(self->capture->target) ||
        monotonic_ns() - self->started_ns > MAX_START_UP_MS * NS_PER_MS)
        return error_new(ERROR_FAILED, "the runtime did not load the tracer");
    poll(NULL, 0, 2);
    return capture_tick(self->capture);
}

static Error *take_new_module(Counting *self, bool *ret_found)
{
    TRY(roster_take_module(&self->roster, ret_found));
    if (self->roster.methods->len > self->applied && !self->capture->spec->launched)
        json_append_once(self->warnings, "an assembly with chosen methods was loaded during the "
                                         "capture: its first calls may be missing");
    return NULL;
}

static Error *follow_modules(Counting *self)
{
    bool found = false;
    TRY(take_new_module(self, &found));
    return apply(self);
}

/* Those of a running process have run uncounted while they waited for the agent. */
static Error *take_last_modules(Counting *self)
{
    bool found = !self->capture->spec->launched;
    for (int i = 0; found && i < MAX_LAST_MODULES; i++)
        TRY(take_new_module(self, &found));
    if (found)
        json_append_once(self->warnings, "the process loaded assemblies faster than they could be "
                                         "looked through: their calls may be missing");
    return NULL;
}

/* Its descriptors close a moment before it shows as gone. */
static bool has_exited(const Counting *self)
{
    int64_t deadline_ms = monotonic_ms() + LIFE_CHECK_MS;
    while (target_is_alive(self->capture->target) && monotonic_ms() < deadline_ms)
        poll(NULL, 0, 5);
    return !target_is_alive(self->capture->target);
}

/* Takes `error`. The counts of a launched command are whole however it ends. */
static Error *unless_command_ended(Counting *self, Error *error)
{
    if (!error || !self->roster.channel->closed || !has_exited(self) ||
        !self->capture->spec->launched)
        return error;
    error_free(error);
    self->capture->done = true;
    return NULL;
}

static Error *pump(void *recorder)
{
    Counting *self = recorder;
    return self->started ? unless_command_ended(self, follow_modules(self)) : await_launch(self);
}

static Error *ask_to_stop(Counting *self)
{
    Channel *channel = self->roster.channel;
    TRY(channel_demand(channel, (TracerRequest){.verb = TRACER_STOP}));
    while (cursor_more(&channel->data)) {
        CountedMethod *method = roster_find(&self->roster, cursor_u32(&channel->data));
        if (method)
            roster_drop(&self->roster, method, "the runtime would not compile it again");
    }
    return NULL;
}

static Error *stop(void *recorder)
{
    Counting *self = recorder;
    capture_finishing(self->capture);
    if (!self->started || self->roster.channel->closed)
        return NULL;
    TRY(take_last_modules(self));
    stop_clocks(self);
    return unless_command_ended(self, ask_to_stop(self));
}

static void warn_of_method(const Counting *self, json_t *warnings)
{
    const CaptureSpec *spec = self->capture->spec;
    if (self->roster.is_tree)
        json_append_once(warnings,
                         "times are %s by the tracing, and include waiting: rely on the "
                         "counts, and on a cpu capture for time",
                         spec->counting.sampled ? "sampled, inflated" : "inflated");
    else if (!spec->launched)
        json_append_once(warnings, "calls that were under way when counting began kept their old "
                                   "code: they, and what was inlined into them, are not counted");
    else if (self->roster.kind == &calls_counting)
        json_append_once(warnings, "there is no call tree on this processor, only counts");
    if (self->roster.is_tree && spec->counting.inlining)
        json_append_once(warnings, "inlining was on: calls that the JIT inlined are not counted, "
                                   "nor those that it made loops of");
}

static void describe(const Counting *self, const char *reason, Origin *origin)
{
    const Capture *capture = self->capture;
    g_autoptr(json_t) about = capture_describe(capture, NULL);
    origin->kind = g_strdup(capture->spec->kind->name);
    origin->started_at_us = self->started_at_us;
    origin->duration_ns = self->stopped_ns - self->started_ns;
    origin->quality.complete = !reason;
    json_object_update(origin->labels, json_object_get(about, "labels"));
    json_object_update(origin->settings, json_object_get(about, "settings"));
    json_array_append_new(origin->processes,
                          json_pack("{si so}", "pid", capture->target->proc->pid, "name",
                                    json_text(capture->target->proc->stat.name)));
    if (reason)
        json_append_once(origin->warnings, "%s", reason);
    warn_of_method(self, origin->warnings);
    json_array_extend(origin->warnings, self->warnings);
    roster_warn(&self->roster, origin->warnings);
}

static Error *close_file(void *recorder, const char *reason)
{
    Counting *self = recorder;
    const Roster *roster = &self->roster;
    channel_hang_up(roster->channel);
    if (!self->started || !self->prepared)
        return error_new(ERROR_FAILED, "the capture ended before the tracer was loaded");
    if (roster->methods->len == 0)
        return nothing_to_count(self);
    if (!self->stopped_ns)
        stop_clocks(self);
    g_autoptr(Profile) profile = profile_new(NULL, &(ReadOptions){.homes = true, .lines = true});
    describe(self, reason, &profile->origin);
    double ns_per_tick = (double)(self->stopped_ns - self->started_ns) /
                         (double)MAX(self->stopped_ticks - self->started_ticks, 1);
    TRY(roster->is_tree ? harvest_tree(roster, ns_per_tick, profile)
                        : harvest_counters(roster, profile));
    if (profile->origin.quality.samples == 0)
        json_append_once(profile->origin.warnings, "no chosen method was called (%u chosen)",
                         roster->methods->len);

    g_autoptr(GBytes) file = counts_encode(profile);
    self->bytes = g_bytes_get_size(file);
    if (self->sink.reserve)
        TRY(self->sink.reserve(self->sink.context, self->bytes));
    return fd_write_all(self->sink.fd, g_bytes_get_data(file, NULL), self->bytes, "the capture");
}

static uint64_t count_bytes(const void *recorder)
{
    return ((const Counting *)recorder)->bytes;
}

static void free_counting(void *recorder)
{
    Counting *self = recorder;
    channel_free(self->roster.channel);
    if (self->roster.kind_state)
        self->roster.kind->free(self->roster.kind_state);
    method_choice_free(self->roster.choice);
    roster_clear(&self->roster);
    json_decref(self->warnings);
    g_free(self->library);
    g_free(self);
}

const RecorderType counting_recorder = {attach,     begin,       pump,         stop,
                                        close_file, count_bytes, free_counting};
