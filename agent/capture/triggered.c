#include "agent/capture/triggered.h"

#include "agent/capture/conditions/lookout.h"
#include "agent/capture/manual.h"
#include "lib/base/log.h"
#include "lib/base/units.h"

enum { NAP_MS = 10 };

#define CRASH "crash"

typedef struct {
    Flight *flight;
    const CaptureSpec *spec;
    TriggerHooks *hooks;
    Conditions *conditions;
    Lookout *lookout;
    bool adds_crash; /* to the conditions that were given */
    bool has_ring;   /* and it is being filled */
    int64_t deadline_ms;
    int64_t ready_ms;   /* what fires before this moment is dropped */
    unsigned snapshots; /* commands that have been taken */
    Error *lost;        /* why waiting has failed, after which only a ring's content is left */
} Vigil;

/* A reason to record. */
typedef struct {
    json_t *trigger; /* NULL when none came */
    int64_t at_ns;
    bool by_hand;
} Cause;

static void cause_clear(Cause *cause)
{
    json_decref(cause->trigger);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Cause, cause_clear)

static void stop_watching(Vigil *vigil)
{
    g_clear_pointer(&vigil->lookout, lookout_free);
    g_clear_pointer(&vigil->conditions, conditions_free);
}

static void vigil_clear(Vigil *vigil)
{
    stop_watching(vigil);
    error_free(vigil->lost);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Vigil, vigil_clear)

static bool is_alive(const Vigil *vigil)
{
    return target_is_alive(vigil->flight->capture.target);
}

/* Whether a snapshot, a stop and a crash cut the ring too. */
static bool keeps_unasked(const Vigil *vigil)
{
    return vigil->has_ring && !vigil->hooks->standing;
}

static bool watches_exit(const Conditions *conditions)
{
    for (size_t i = 0; i < conditions->count; i++)
        if (conditions->rows[i].kind == CONDITION_EXIT ||
            conditions->rows[i].kind == CONDITION_CRASH)
            return true;
    return false;
}

static Error *parse_conditions(Vigil *vigil, char **texts, bool may_add_crash)
{
    TRY(conditions_parse(texts, &vigil->conditions));
    vigil->adds_crash = may_add_crash && !watches_exit(vigil->conditions) &&
                        vigil->conditions->count < MAX_CONDITIONS;
    if (!vigil->adds_crash)
        return NULL;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)texts);
    g_strv_builder_add(builder, CRASH);
    g_auto(GStrv) all = g_strv_builder_end(builder);
    g_clear_pointer(&vigil->conditions, conditions_free);
    return conditions_parse(all, &vigil->conditions);
}

/* The phase must not say that it waits, and so let a launched command run, before it can see. */
static Error *start_watching(Vigil *vigil, char **texts, bool may_add_crash)
{
    Capture *capture = &vigil->flight->capture;
    stop_watching(vigil);
    TRY(parse_conditions(vigil, texts, may_add_crash));
    TRY(lookout_start(capture->target, vigil->conditions, vigil->spec->trigger.sustained_ms,
                      &vigil->lookout));
    TRY(lookout_admits(vigil->lookout, vigil->spec->providers));
    while (!lookout_is_ready(vigil->lookout)) {
        TRY(lookout_check(vigil->lookout) ?: capture_tick(capture));
        g_usleep(NAP_MS * 1000UL);
    }
    return NULL;
}

static void pass_on_warnings(const Vigil *vigil)
{
    const TriggerHooks *hooks = vigil->hooks;
    for (char *text; (text = lookout_take_warning(vigil->lookout)); g_free(text)) {
        if (vigil->adds_crash && strstr(text, "'" CRASH "'")) /* which the user did not ask for */
            continue;
        if (hooks->warn)
            hooks->warn(hooks->context, text);
        else
            log_warn("a condition is not fully watched", "pid",
                     LOG_NUMBER(vigil->flight->request->pid), "reason", text);
    }
}

static void pass_a_moment(Vigil *vigil)
{
    if (vigil->lost)
        g_usleep(NAP_MS * 1000UL);
    else
        vigil->lost = flight_wait(vigil->flight);
}

static bool is_called_off(const Vigil *vigil)
{
    return flight_is_over(vigil->flight) || vigil->flight->request->control->abort;
}

static bool take_firing(Vigil *vigil, Cause *ret)
{
    for (Firing firing; lookout_take(vigil->lookout, &firing);) {
        if (firing.at_ns / NS_PER_MS >= vigil->ready_ms ||
            (firing_is_exit(&firing) && keeps_unasked(vigil))) {
            *ret = (Cause){firing_to_json(&firing), firing.at_ns};
            return true;
        }
    }
    return false;
}

static unsigned count_snapshots(const Vigil *vigil)
{
    ManualCommands commands = vigil->flight->request->control->commands;
    return commands.snapshots + manual_signalled().snapshots;
}

static void confirm_snapshots(const Vigil *vigil)
{
    vigil->flight->request->control->obeyed = vigil->snapshots;
}

static bool take_snapshot(Vigil *vigil, Cause *ret)
{
    unsigned given = count_snapshots(vigil);
    bool is_new = given != vigil->snapshots;
    vigil->snapshots = given;
    if (!is_new || !keeps_unasked(vigil)) {
        confirm_snapshots(vigil);
        return false;
    }
    g_autofree char *now = time_format(g_get_real_time());
    *ret = (Cause){json_pack("{ss ss}", "condition", "snapshot", "at", now),
                   monotonic_ms() * NS_PER_MS, .by_hand = true};
    return true;
}

/* What killed the process, or was its last word, is known only a moment after its end. */
static void take_last_firing(Vigil *vigil, Cause *ret)
{
    bool is_dying = vigil->lost || !is_alive(vigil); /* a runtime hangs up before it exits */
    if (is_dying && vigil->has_ring && !vigil->flight->request->control->abort) {
        lookout_settle(vigil->lookout);
        take_firing(vigil, ret);
    }
    if (!is_alive(vigil))
        vigil->hooks->end = TRIGGER_TARGET_EXITED;
}

static Error *await_cause(Vigil *vigil, Cause *ret)
{
    TriggerHooks *hooks = vigil->hooks;
    for (bool announced = false;;) {
        pass_a_moment(vigil);
        if (vigil->lost || is_called_off(vigil)) {
            take_last_firing(vigil, ret);
            return NULL;
        }
        if (!announced && monotonic_ms() >= vigil->ready_ms) {
            announced = true;
            if (hooks->armed)
                hooks->armed(hooks->context);
        }
        pass_on_warnings(vigil);
        if (take_firing(vigil, ret) || take_snapshot(vigil, ret))
            return NULL;
        TRY(lookout_check(vigil->lookout));
        if (monotonic_ms() >= vigil->deadline_ms) {
            hooks->end = TRIGGER_TIMED_OUT;
            return NULL;
        }
    }
}

static Leave await_leave(Vigil *vigil, const Cause *cause)
{
    const TriggerHooks *hooks = vigil->hooks;
    bool pauses = vigil->spec->kind->pauses;
    int64_t due_ms = pauses ? cause->at_ns / NS_PER_MS + vigil->spec->trigger.after_ms : 0;
    for (;; pass_a_moment(vigil)) {
        if (!vigil->has_ring && (vigil->lost || is_called_off(vigil)))
            return LEAVE_REFUSED;
        Leave leave = LEAVE_PENDING;
        if (monotonic_ms() >= due_ms)
            leave =
                hooks->may_fire ? hooks->may_fire(hooks->context, cause->trigger) : LEAVE_GRANTED;
        if (leave != LEAVE_PENDING)
            return leave;
        if (is_called_off(vigil))
            return LEAVE_REFUSED;
    }
}

/* Without a ring nothing has been recorded since the firing, so all of --after is still to come. */
static int64_t time_to_record_ms(const Vigil *vigil, const Cause *cause)
{
    const CaptureSpec *spec = vigil->spec;
    if (spec->kind->pauses)
        return spec->snapshot_limit_ms;
    if (!vigil->has_ring)
        return MAX(spec->trigger.after_ms, 1);
    if (cause->by_hand || vigil->lost)
        return 0;
    return MAX(cause->at_ns / NS_PER_MS + spec->trigger.after_ms - monotonic_ms(), 0);
}

/* A snapshot command ends the open file, which has all that it asks for. */
static Error *is_cut_by_hand(Flight *flight, void *context, bool *ret_due)
{
    Vigil *vigil = context;
    unsigned given = count_snapshots(vigil);
    *ret_due = given != vigil->snapshots;
    vigil->snapshots = given;
    return NULL;
}

static Error *record_file(Vigil *vigil, const Cause *cause)
{
    int64_t limit_ms = time_to_record_ms(vigil, cause), begun_ms = monotonic_ms();
    flight_mark(vigil->flight, cause->trigger, cause->at_ns);
    TRY(flight_record(vigil->flight, limit_ms, keeps_unasked(vigil) ? is_cut_by_hand : NULL,
                      vigil));
    confirm_snapshots(vigil);
    /* A ring goes on while its file is closed. A heap's own collection must not fire the next. */
    int64_t covered_ms = monotonic_ms();
    if (vigil->has_ring)
        covered_ms = MIN(covered_ms, begun_ms + limit_ms);
    vigil->ready_ms = MAX(vigil->ready_ms, covered_ms);
    return NULL;
}

static Error *fire(Vigil *vigil, const Cause *cause)
{
    TriggerHooks *hooks = vigil->hooks;
    int64_t at_ms = vigil->spec->kind->pauses ? monotonic_ms() : cause->at_ns / NS_PER_MS;
    hooks->used++;
    hooks->last_fired_at_us = g_get_real_time() - 1000 * (monotonic_ms() - at_ms);
    vigil->ready_ms = at_ms + vigil->spec->trigger.cooldown_ms;
    if (hooks->fired)
        TRY(hooks->fired(hooks->context, cause->trigger));
    return record_file(vigil, cause);
}

static Error *answer(Vigil *vigil, const Cause *cause)
{
    if (cause->by_hand)
        return record_file(vigil, cause);
    Error *error = NULL;
    if (await_leave(vigil, cause) == LEAVE_GRANTED)
        error = fire(vigil, cause);
    else
        vigil->ready_ms = monotonic_ms();
    if (vigil->hooks->released)
        vigil->hooks->released(vigil->hooks->context);
    return error;
}

static Error *conclude(Vigil *vigil)
{
    if (vigil->hooks->end == TRIGGER_TARGET_EXITED && !vigil->flight->request->control->abort)
        return NULL;
    if (vigil->lost)
        return g_steal_pointer(&vigil->lost);
    bool stopped = vigil->hooks->end == TRIGGER_STOPPED && vigil->flight->files == 0;
    return stopped && keeps_unasked(vigil) ? flight_record(vigil->flight, 0, NULL, NULL) : NULL;
}

static Error *keep_watch(Vigil *vigil)
{
    const TriggerSpec *trigger = &vigil->spec->trigger;
    Flight *flight = vigil->flight;
    if (trigger->start_on && trigger->stop_on) {
        g_auto(Cause) start = {0};
        TRY(start_watching(vigil, trigger->start_on, false) ?: await_cause(vigil, &start));
        if (!start.trigger)
            return conclude(vigil);
    }
    bool has_ring = vigil->spec->ring_bytes > 0;
    TRY(start_watching(vigil, trigger->stop_on ?: trigger->start_on,
                       has_ring && !vigil->hooks->standing));
    TRY(flight_arm(flight));
    vigil->has_ring = has_ring;
    while (vigil->hooks->used < trigger->count && flight->files < MAX_SNAPSHOTS) {
        g_auto(Cause) cause = {0};
        TRY(await_cause(vigil, &cause));
        if (!cause.trigger)
            return conclude(vigil);
        TRY(answer(vigil, &cause));
        if (flight->cut) {
            vigil->hooks->end = is_alive(vigil) ? TRIGGER_STOPPED : TRIGGER_TARGET_EXITED;
            return NULL;
        }
    }
    vigil->hooks->end = TRIGGER_USED_UP;
    return NULL;
}

/* A clock that was set back must not make the cooldown longer. */
static int64_t cooldown_left_ms(const TriggerSpec *trigger, const TriggerHooks *hooks)
{
    if (!hooks->last_fired_at_us)
        return 0;
    int64_t since_ms = (g_get_real_time() - hooks->last_fired_at_us) / 1000;
    return CLAMP(trigger->cooldown_ms - since_ms, 0, trigger->cooldown_ms);
}

static Error *fly(Flight *flight, void *context)
{
    const CaptureSpec *spec = flight->capture.spec;
    TriggerHooks *hooks = context;
    hooks->end = hooks->used < spec->trigger.count ? TRIGGER_STOPPED : TRIGGER_USED_UP;
    if (hooks->end == TRIGGER_USED_UP)
        return NULL;
    g_auto(Vigil) vigil = {
        flight,
        spec,
        hooks,
        .deadline_ms = hooks->standing ? INT64_MAX : monotonic_ms() + spec->duration_ms,
        .ready_ms = monotonic_ms() + cooldown_left_ms(&spec->trigger, hooks),
    };
    return keep_watch(&vigil);
}

Pilot triggered_pilot(TriggerHooks *hooks)
{
    return (Pilot){fly, hooks};
}
