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
enum { HEALTHY_ATTEMPT_MS = 10 * 60 * 1000 };

struct Follower {
    char *rule, *kind;
    Options *options;
    json_t *process_labels;
    Sentry *sentry; /* of a trigger, in place of the next two */
    Continuous continuous;
    OutboxSink sink;
    CaptureRequest request;
    GThread *thread;
    atomic_bool stopping, retiring, ended, has_news;
    bool refused;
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

static void note_sentry(void *follower, const char *state, const char *reason)
{
    set_state(follower, state, reason, NULL);
}

static Error *attempt(Follower *follower)
{
    g_autoptr(CaptureSpec) spec = NULL;
    TRY(error_hint(spec_parse(follower->kind, follower->options, &spec),
                   "upgrade the agent on this host"));
    Pilot pilot = continuous_pilot(&follower->continuous);
    CaptureRequest request = follower->request;
    request.spec = spec;
    if (follower->sentry)
        return sentry_watch(follower->sentry, &request);
    request.pilot = &pilot;
    return capture_run(&request);
}

static void note_failure(Follower *follower, const Error *error)
{
    g_autofree char *reason = g_strjoin("; ", error->message, error->hint, NULL);
    set_state(follower, "failed", reason, NULL);
    if (error->code != ERROR_NOT_FOUND && backoff_is_worth_logging(follower->failures))
        log_warn(follower->sentry ? "a trigger failed, will retry"
                                  : "continuous profiling failed, will retry",
                 "error", reason);
}

static bool goes_on(const Follower *follower)
{
    return !follower->stopping && !follower->retiring &&
           !(follower->sentry && sentry_is_spent(follower->sentry));
}

static void *follow(void *context)
{
    Follower *follower = context;
    while (goes_on(follower)) {
        int64_t began_ms = monotonic_ms();
        g_autoptr(Error) error = attempt(follower);
        follower->failures =
            monotonic_ms() - began_ms > HEALTHY_ATTEMPT_MS ? 1 : follower->failures + 1;
        if (error && goes_on(follower))
            note_failure(follower, error);
        int64_t until_ms =
            monotonic_ms() + backoff_ms(follower->failures + BACKOFF_HEAD_START, MAX_BACKOFF_MS);
        while (goes_on(follower) && monotonic_ms() < until_ms)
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
    follower->ended = follower->refused = true;
    set_state(follower, "failed", why, NULL);
    return follower;
}

static Follower *launch(Follower *follower, const Pb__Rule *rule)
{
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
    follower->request.labels = json_deep_copy(follower->process_labels);
    json_object_update_new(follower->request.labels, pairs_to_labels(rule->labels, rule->n_labels));
    follower->thread = g_thread_new(follower->sentry ? "trigger" : "continuous", follow, follower);
    return follower;
}

Follower *follower_start(const Pb__Rule *rule, const Process *process, const json_t *labels,
                         Outbox *outbox)
{
    Follower *follower = follower_new(rule, process, labels);
    follower->continuous = (Continuous){MAX(rule->budget_ppm, 1), note_period, follower};
    SpoolNote note = {follower->rule, (int64_t)rule->keep_ms, follower->process_labels};
    follower->sink = (OutboxSink){outbox, note, note_file, follower};
    follower->request.sink = outbox_sink(&follower->sink);
    return launch(follower, rule);
}

Follower *follower_arm(const Pb__Trigger *trigger, const Process *process, const json_t *labels,
                       SentryPost post)
{
    Follower *follower = follower_new(trigger->rule, process, labels);
    follower->sentry = sentry_new(trigger, process, labels, post, note_sentry, follower);
    return launch(follower, trigger->rule);
}

bool follower_was_refused(const Follower *follower)
{
    return follower->refused;
}

bool follower_is_armed(const Follower *follower)
{
    return follower->sentry != NULL;
}

bool follower_retire(Follower *follower)
{
    if (!follower->sentry || !follower->thread)
        return false;
    g_autoptr(Proc) proc = NULL;
    g_autoptr(Error) error = proc_open(follower->request.pid, &proc);
    follower->retiring =
        error ? error->code == ERROR_NOT_FOUND
              : proc->stat.start_ticks != follower->request.start_ticks || proc->stat.is_exiting;
    return follower->retiring;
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
    sentry_free(follower->sentry);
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
    Tally tally = follower->sentry ? sentry_tally(follower->sentry) : (Tally){follower->profiles};
    target->profiles = tally.used;
    target->suppressed = tally.suppressed;
    return target;
}
