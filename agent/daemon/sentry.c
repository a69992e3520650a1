#include "agent/daemon/sentry.h"

#include "agent/capture/triggered.h"
#include "lib/base/log.h"
#include "lib/base/units.h"
#include "lib/wire/secret.h"

enum {
    VERDICT_PATIENCE_MS = 15000, /* longer than the link takes to notice a silent collector */
    MIN_REST_MS = 1000,
    MAX_REST_MS = 60000, /* so an incident is one suppressed firing a minute for each process */
};

struct Sentry {
    SentryPost post;
    char *rule, *tally;
    TallyKey key;
    bool is_limited; /* across the fleet */
    json_t *labels;
    OutboxSink sink;
    SentryNews *news;
    void *context;

    const CaptureRequest *request; /* while it watches */
    TriggerHooks hooks;
    bool has_armed, spent; /* the first, since its last file */
    char *warning;         /* the latest about its conditions, or NULL */
    json_t *firing;        /* the one that is neither suppressed nor in a file yet; or NULL */
    bool asking;
    int64_t asks_until_ms;
    int64_t rests_until_ms; /* firings are dropped until then; 0 when it does not rest */
    bool rests_for_link;
};

Tally sentry_tally(const Sentry *sentry)
{
    return tallies_get(sentry->post.tallies, sentry->key);
}

bool sentry_is_spent(const Sentry *sentry)
{
    return sentry->spent;
}

static bool pauses(const Sentry *sentry)
{
    return spec_pauses(sentry->request->spec);
}

static void tell(const Sentry *sentry, Pb__Firing__State state, const char *reason)
{
    firings_tell(sentry->post.firings, sentry->firing, state, reason);
}

static void close_firing(Sentry *sentry)
{
    sentry->sink.note.id = NULL;
    sentry->asking = false;
    g_clear_pointer(&sentry->firing, json_decref);
}

static void open_firing(Sentry *sentry, const json_t *cause)
{
    g_autofree char *id = id_new();
    json_decref(sentry->firing);
    sentry->firing =
        json_pack("{ss ss si sI sO so sI}", "id", id, "rule", sentry->rule, "pid", sentry->key.pid,
                  "start_ticks", (json_int_t)sentry->key.start_ticks, "labels", sentry->labels,
                  "cause", json_deep_copy(cause), "at_us", (json_int_t)g_get_real_time());
    sentry->sink.note.id = json_get_text(sentry->firing, "id");
}

/* Says that a firing which was under way will yield nothing. */
static void abandon_firing(Sentry *sentry, const char *why)
{
    if (sentry->firing)
        tell(sentry, sentry->asking ? PB__FIRING__STATE__SUPPRESSED : PB__FIRING__STATE__TAKEN,
             why);
    close_firing(sentry);
}

static Leave suppress(Sentry *sentry, const char *why, int64_t rest_ms)
{
    tallies_suppress(sentry->post.tallies, sentry->key);
    close_firing(sentry);
    sentry->rests_until_ms = monotonic_ms() + CLAMP(rest_ms, MIN_REST_MS, MAX_REST_MS);
    sentry->news(sentry->context, "suppressed", why);
    return LEAVE_REFUSED;
}

static bool announce_if_spent(Sentry *sentry)
{
    sentry->spent = sentry_tally(sentry).used >= sentry->request->spec->trigger.count;
    if (sentry->spent)
        sentry->news(sentry->context, "fired", NULL);
    return sentry->spent;
}

static Error *use_count(const Sentry *sentry)
{
    return tallies_use(sentry->post.tallies, sentry->key, sentry->request->spec->trigger.count);
}

/* The collector has queued the heap or dump, and keeps to the count by itself too. */
static Leave hand_over(Sentry *sentry)
{
    log_failure("could not count a firing", use_count(sentry));
    close_firing(sentry);
    sentry->rests_until_ms =
        monotonic_ms() + MAX(sentry->request->spec->trigger.cooldown_ms, MIN_REST_MS);
    if (announce_if_spent(sentry))
        capture_control_stop(sentry->request->control);
    else
        sentry->news(sentry->context, "cooling", NULL);
    return LEAVE_REFUSED;
}

static Leave do_without_verdict(Sentry *sentry)
{
    static const char why[] = "the collector did not answer, and only it lets a process be paused";
    sentry->asking = false;
    if (!pauses(sentry))
        return LEAVE_GRANTED;
    tell(sentry, PB__FIRING__STATE__SUPPRESSED, why);
    sentry->rests_for_link = !firings_can_be_heard(sentry->post.firings);
    return suppress(sentry, why, sentry->rests_for_link ? MAX_REST_MS : 0);
}

static Leave await_verdict(Sentry *sentry)
{
    Firings *firings = sentry->post.firings;
    g_autoptr(json_t) verdict = firings_take_verdict(firings, json_get_text(sentry->firing, "id"));
    if (!verdict)
        return firings_can_be_heard(firings) && monotonic_ms() < sentry->asks_until_ms
                   ? LEAVE_PENDING
                   : do_without_verdict(sentry);
    sentry->asking = false;
    if (!json_get_flag(verdict, "taken"))
        return suppress(sentry, json_get_text(verdict, "reason"),
                        json_get_integer(verdict, "retry_ms"));
    return pauses(sentry) ? hand_over(sentry) : LEAVE_GRANTED;
}

static void end_rest_if_due(Sentry *sentry)
{
    bool link_is_back = sentry->rests_for_link && firings_can_be_heard(sentry->post.firings);
    if (!sentry->rests_until_ms || sentry->spent ||
        (monotonic_ms() < sentry->rests_until_ms && !link_is_back))
        return;
    sentry->rests_until_ms = 0;
    sentry->rests_for_link = false;
    sentry->news(sentry->context, "armed", sentry->warning);
}

static Leave may_fire(void *context, const json_t *cause)
{
    Sentry *sentry = context;
    if (sentry->asking)
        return await_verdict(sentry);
    end_rest_if_due(sentry);
    if (sentry->rests_until_ms)
        return LEAVE_REFUSED;
    open_firing(sentry, cause);
    if (!pauses(sentry) && !sentry->is_limited)
        return LEAVE_GRANTED;
    sentry->asking = true;
    sentry->asks_until_ms = monotonic_ms() + VERDICT_PATIENCE_MS;
    tell(sentry, PB__FIRING__STATE__ASKS, NULL);
    return await_verdict(sentry);
}

static Error *fired(void *context, const json_t *cause)
{
    Sentry *sentry = context;
    TRY(use_count(sentry));
    tell(sentry, PB__FIRING__STATE__TAKEN, NULL);
    sentry->news(sentry->context, "recording", NULL);
    return NULL;
}

static void released(void *context)
{
    Sentry *sentry = context;
    if (sentry->asking)
        abandon_firing(sentry, "the watch ended before the collector had answered");
}

static void armed(void *context)
{
    Sentry *sentry = context;
    sentry->has_armed = true;
    if (!sentry->rests_until_ms)
        sentry->news(sentry->context, "armed", sentry->warning);
}

static void warn(void *context, const char *text)
{
    Sentry *sentry = context;
    g_free(sentry->warning);
    sentry->warning = g_strdup(text);
    if (sentry->has_armed)
        armed(sentry);
}

static void note_progress(void *sentry, CapturePhase phase, int64_t elapsed_ms, uint64_t bytes)
{
    if (phase == CAPTURE_WAITING)
        end_rest_if_due(sentry);
}

static void note_file(void *context, const CaptureOutcome *outcome)
{
    Sentry *sentry = context;
    close_firing(sentry);
    sentry->has_armed = false;
    if (!announce_if_spent(sentry))
        sentry->news(sentry->context, "cooling", NULL);
}

Error *sentry_watch(Sentry *sentry, const CaptureRequest *request)
{
    Tally tally = sentry_tally(sentry);
    sentry->hooks = (TriggerHooks){
        .used = tally.used,
        .last_fired_at_us = tally.last_fired_at_us,
        .standing = true,
        .armed = armed,
        .may_fire = may_fire,
        .fired = fired,
        .released = released,
        .warn = warn,
        .context = sentry,
    };
    Pilot pilot = triggered_pilot(&sentry->hooks);
    CaptureRequest own = *request;
    own.pilot = &pilot;
    own.sink = outbox_sink(&sentry->sink);
    own.progress = note_progress;
    own.context = sentry;
    sentry->request = &own;
    sentry->rests_until_ms = 0;
    sentry->has_armed = false;
    Error *error = announce_if_spent(sentry) ? NULL : capture_run(&own);
    abandon_firing(sentry, error ? error->message : "the watch ended before the capture was made");
    announce_if_spent(sentry);
    sentry->request = NULL;
    g_clear_pointer(&sentry->warning, g_free);
    return error;
}

Sentry *sentry_new(const Pb__Trigger *trigger, const Process *process, const json_t *labels,
                   SentryPost post, SentryNews *news, void *context)
{
    Sentry *sentry = g_new0(Sentry, 1);
    sentry->post = post;
    sentry->rule = g_strdup(trigger->rule->id);
    sentry->tally = g_strdup(trigger->tally);
    sentry->key = (TallyKey){sentry->tally, process->pid, process->start_ticks};
    sentry->is_limited = trigger->fleet_limit > 0;
    sentry->labels = json_deep_copy(labels);
    SpoolNote note = {sentry->rule, (int64_t)trigger->rule->keep_ms, sentry->labels,
                      .triggered = true};
    sentry->sink = (OutboxSink){post.outbox, note, note_file, sentry};
    sentry->news = news;
    sentry->context = context;
    return sentry;
}

void sentry_free(Sentry *sentry)
{
    if (!sentry)
        return;
    json_decref(sentry->labels);
    g_free(sentry->rule);
    g_free(sentry->tally);
    g_free(sentry);
}
