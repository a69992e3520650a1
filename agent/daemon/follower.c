#include "agent/daemon/follower.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "agent/capture/continuous.h"
#include "lib/base/log.h"
#include "lib/base/loop.h"
#include "lib/base/units.h"
#include "lib/wire/messages.h"

/* Attaching costs the target, so retries begin some steps into the backoff. */
enum { BACKOFF_HEAD_START = 4, MAX_BACKOFF_MS = 5 * 60 * 1000, NAP_MS = 250 };

struct Follower {
    char *rule, *kind;
    Options *options;
    json_t *process_labels;
    Continuous continuous;
    OutboxSink sink;
    CaptureRequest request;
    GThread *thread;
    atomic_bool stopping, ended, has_news;
    unsigned failures; /* the thread's own */

    GMutex lock; /* guards the rest */
    const char *state;
    char *reason;
    ContinuousState figures;
    unsigned profiles;
};

static void set_state(Follower *follower, const char *state, const char *reason,
                      const ContinuousState *figures)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&follower->lock);
    follower->state = state;
    g_free(follower->reason);
    follower->reason = g_strdup(reason);
    follower->figures = figures ? *figures : (ContinuousState){.engine = "", .cost_ppm = -1};
    follower->has_news = true;
}

static void note_period(void *follower, const ContinuousState *state)
{
    g_autofree char *why_bursts = g_strjoin(
        ", and the kernel engine cannot run: ", state->why_bursts ?: "", state->fallback, NULL);
    if (state->resting)
        set_state(follower, "resting", "it went over its budget, and is making up for that", state);
    else if (state->why_bursts)
        set_state(follower, "bursts", why_bursts, state);
    else
        set_state(follower, "sampling",
                  state->backed_off ? "the rate is lowered to stay within the budget" : NULL,
                  state);
}

static void note_file(void *context, const CaptureOutcome *outcome)
{
    Follower *follower = context;
    if (outcome->complete)
        follower->failures = 0;
    else
        set_state(follower, "failed", outcome->reason, NULL);
    g_mutex_lock(&follower->lock);
    follower->profiles++;
    g_mutex_unlock(&follower->lock);
    follower->has_news = true;
#ifdef __GLIBC__
    malloc_trim(0); /* each thread's arena would keep the peak that closing a file takes */
#endif
}

static Error *attempt(Follower *follower)
{
    g_autoptr(CaptureSpec) spec = NULL;
    TRY(error_hint(spec_parse(follower->kind, follower->options, &spec),
                   "upgrade the agent on this host"));
    Pilot pilot = continuous_pilot(&follower->continuous);
    CaptureRequest request = follower->request;
    request.spec = spec;
    request.pilot = &pilot;
    return capture_run(&request);
}

static void note_failure(Follower *follower, const Error *error)
{
    g_autofree char *reason = g_strjoin("; ", error->message, error->hint, NULL);
    set_state(follower, "failed", reason, NULL);
    if (error->code != ERROR_NOT_FOUND && backoff_is_worth_logging(follower->failures))
        log_warn("continuous profiling failed, will retry", "error", reason);
}

static void *follow(void *context)
{
    Follower *follower = context;
    while (!follower->stopping) {
        g_autoptr(Error) error = attempt(follower);
        follower->failures++;
        if (error && !follower->stopping)
            note_failure(follower, error);
        int64_t until_ms =
            monotonic_ms() + backoff_ms(follower->failures + BACKOFF_HEAD_START, MAX_BACKOFF_MS);
        while (!follower->stopping && monotonic_ms() < until_ms)
            g_usleep(NAP_MS * 1000);
    }
    follower->ended = true;
    return NULL;
}

static Follower *follower_new(const Pb__Rule *rule, const Process *process, const json_t *labels)
{
    Follower *follower = g_new0(Follower, 1);
    follower->rule = g_strdup(rule->id);
    follower->process_labels = json_deep_copy(labels);
    follower->request = (CaptureRequest){
        .pid = process->pid, .start_ticks = process->start_ticks, .control = capture_control_new()};
    g_mutex_init(&follower->lock);
    return follower;
}

Follower *follower_refuse(const Pb__Rule *rule, const Process *process, const json_t *labels,
                          const char *why)
{
    Follower *follower = follower_new(rule, process, labels);
    follower->ended = true;
    set_state(follower, "failed", why, NULL);
    return follower;
}

Follower *follower_start(const Pb__Rule *rule, const Process *process, const json_t *labels,
                         Outbox *outbox)
{
    Follower *follower = follower_new(rule, process, labels);
    g_autoptr(Options) options = options_new();
    for (size_t i = 0; i < rule->n_options; i++) {
        g_autoptr(Error) unknown = options_add(options, OPTION_GROUPS(spec_options),
                                               rule->options[i]->name, rule->options[i]->value);
        if (unknown) {
            note_failure(follower, unknown);
            return follower;
        }
    }
    set_state(follower, "starting", NULL, NULL);
    follower->kind = g_strdup(rule->kind);
    follower->options = g_steal_pointer(&options);
    follower->continuous = (Continuous){MAX(rule->budget_ppm, 1), note_period, follower};
    SpoolNote note = {follower->rule, (int64_t)rule->keep_ms, follower->process_labels};
    follower->sink = (OutboxSink){outbox, note, note_file, follower};
    follower->request.sink = outbox_sink(&follower->sink);
    follower->request.labels = json_deep_copy(labels);
    json_object_update_new(follower->request.labels, pairs_to_labels(rule->labels, rule->n_labels));
    follower->thread = g_thread_new("continuous", follow, follower);
    return follower;
}

void follower_stop(Follower *follower)
{
    follower->stopping = true;
    if (!follower->thread)
        follower->ended = true;
    capture_control_stop(follower->request.control);
}

bool follower_has_ended(const Follower *follower)
{
    return follower->ended;
}

void follower_free(Follower *follower)
{
    follower_stop(follower);
    if (follower->thread)
        g_thread_join(follower->thread);
    g_free(follower->rule);
    g_free(follower->kind);
    options_free(follower->options);
    json_decref(follower->process_labels);
    json_decref(follower->request.labels);
    capture_control_free(follower->request.control);
    g_mutex_clear(&follower->lock);
    g_free(follower->reason);
    g_free(follower);
}

bool follower_take_news(Follower *follower)
{
    return atomic_exchange(&follower->has_news, false);
}

Pb__RuleTarget *follower_report(Follower *follower, GPtrArray *owned)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&follower->lock);
    Pb__RuleTarget *target = message_new(&pb__rule_target__descriptor, owned);
    target->rule = message_text(follower->rule, owned);
    target->pid = follower->request.pid;
    target->state = (char *)follower->state;
    target->reason = message_text(follower->reason, owned);
    target->engine = (char *)follower->figures.engine;
    target->rate_hz = follower->figures.rate_hz;
    target->burst_ms = follower->figures.burst_ms;
    target->cost_ppm = follower->figures.cost_ppm;
    target->profiles = follower->profiles;
    return target;
}
