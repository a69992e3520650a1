/* The pilot alone. The flight, the lookout and the clock that it links to are the ones below. */
#include "agent/capture/triggered.h"

#include <math.h>

#include "agent/capture/conditions/lookout.h"
#include "agent/capture/manual.h"
#include "lib/base/units.h"
#include "tests/unit/spec/specs.h"

enum { STEP_MS = 100, CLOSING_MS = 1000, PAUSE_MS = 2000 };
#define BOOT_MS INT64_C(5000000)
#define EPOCH_MS INT64_C(1700000000000)

/* Times count from the start of the run. A lookout sees only the conditions that it was given. */
typedef struct {
    int64_t at_ms;
    const char *condition;
} Happening;

static struct World {
    Happening happenings[8];
    int64_t dies_ms, stop_ms, abort_ms, snapshot_ms, blind_ms; /* 0 for never */
    int64_t leave_ms; /* may_fire answers LEAVE_PENDING until then, */
    int refusals;     /* and then refuses so often */
    bool count_is_lost;

    int64_t now_ms;
    size_t taken;
    const Conditions *watched;
    CaptureControl control;
    GString *log;
} world;

gint64 g_get_monotonic_time(void)
{
    return 1000 * (BOOT_MS + world.now_ms);
}

gint64 g_get_real_time(void)
{
    return 1000 * (EPOCH_MS + world.now_ms);
}

static bool has_come(int64_t at_ms)
{
    return at_ms && world.now_ms >= at_ms;
}

static void advance(int64_t ms)
{
    world.now_ms += ms;
    assert_true(world.now_ms < INT64_C(3) * 86400 * 1000);
    world.control.stop = has_come(world.stop_ms);
    world.control.abort = has_come(world.abort_ms);
    world.control.commands = (ManualCommands){.snapshots = has_come(world.snapshot_ms)};
}

void g_usleep(gulong microseconds)
{
    advance((int64_t)microseconds / 1000);
}

static void note(const char *what)
{
    g_string_append_printf(world.log, "%s%s@%g", world.log->len ? " " : "", what,
                           (double)world.now_ms / 1000);
}

bool target_is_alive(const Target *target)
{
    return !has_come(world.dies_ms);
}

ManualCommands manual_signalled(void)
{
    return (ManualCommands){0};
}

Error *capture_tick(Capture *capture)
{
    return world.control.abort ? error_new(ERROR_FAILED, "aborted") : NULL;
}

Error *flight_wait(Flight *flight)
{
    advance(STEP_MS);
    return has_come(world.dies_ms) ? error_new(ERROR_NOT_FOUND, "exited") : capture_tick(NULL);
}

Error *flight_arm(Flight *flight)
{
    if (flight->capture.spec->ring_bytes)
        note("ring");
    return NULL;
}

void flight_mark(Flight *flight, json_t *trigger, int64_t at_monotonic_ns)
{
    flight->trigger = json_incref(trigger);
}

Error *flight_record(Flight *flight, int64_t limit_ms, FileIsDue is_due, void *context)
{
    g_autoptr(json_t) trigger = g_steal_pointer(&flight->trigger);
    int64_t end_ms = world.now_ms + (flight->capture.spec->kind->pauses ? PAUSE_MS : limit_ms);
    for (bool due = false; !due && world.now_ms < end_ms && target_is_alive(NULL);) {
        advance(STEP_MS);
        if (is_due)
            TRY(is_due(flight, context, &due));
    }
    g_autofree char *file = g_strdup_printf("file(%s)", json_get_text_or(trigger, "condition", ""));
    note(file);
    flight->cut = !target_is_alive(NULL);
    flight->files++;
    advance(CLOSING_MS);
    return NULL;
}

Error *lookout_start(const Target *target, const Conditions *conditions, int64_t sustained_ms,
                     Lookout **ret)
{
    world.watched = conditions;
    *ret = (Lookout *)&world;
    return NULL;
}

Error *lookout_admits(const Lookout *lookout, const ProviderList *providers)
{
    return NULL;
}

bool lookout_is_ready(Lookout *lookout)
{
    return true;
}

Error *lookout_check(Lookout *lookout)
{
    return has_come(world.blind_ms) ? error_new(ERROR_FAILED, "blind") : NULL;
}

bool lookout_take(Lookout *lookout, Firing *ret)
{
    while (has_come(world.happenings[world.taken].at_ms)) {
        const Happening *next = &world.happenings[world.taken++];
        for (size_t i = 0; i < world.watched->count; i++) {
            if (strcmp(world.watched->rows[i].text, next->condition) != 0)
                continue;
            *ret = (Firing){world.watched->rows[i].kind,
                            .at_ns = (BOOT_MS + next->at_ms) * NS_PER_MS, .value = NAN};
            g_strlcpy(ret->condition, next->condition, sizeof(ret->condition));
            return true;
        }
    }
    return false;
}

char *lookout_take_warning(Lookout *lookout)
{
    return NULL;
}

void lookout_settle(Lookout *lookout)
{
    advance(STEP_MS);
}

void lookout_free(Lookout *lookout)
{
}

static Leave may_fire(void *context, const json_t *trigger)
{
    if (world.now_ms < world.leave_ms)
        return LEAVE_PENDING;
    return world.refusals-- > 0 ? LEAVE_REFUSED : LEAVE_GRANTED;
}

static Error *fired(void *context, const json_t *trigger)
{
    note("fired");
    return world.count_is_lost ? error_new(ERROR_NO_SPACE, "the count is lost") : NULL;
}

static void released(void *context)
{
    note("released");
}

static void armed(void *context)
{
    note("armed");
}

static Error *fly(const char *command, TriggerHooks *hooks)
{
    g_autoptr(CaptureSpec) spec = NULL;
    assert_ok(parse_spec(command, &spec));
    Flight flight = {{spec}, &(CaptureRequest){spec, .control = &world.control}};
    Pilot pilot = triggered_pilot(hooks);
    return pilot.fly(&flight, pilot.context);
}

static void check(const char *command, TriggerHooks *hooks, const char *log, TriggerEnd end)
{
    world.log = g_string_new(NULL);
    assert_ok(fly(command, hooks));
    assert_text(g_string_free(world.log, false), log);
    assert_int_equal(hooks->end, end);
}

static void check_failure(const char *command, TriggerHooks *hooks, const char *message)
{
    g_autoptr(GString) log = world.log = g_string_new(NULL);
    assert_error(fly(command, hooks), ERROR_FAILED, message);
    assert_null(strstr(log->str, "file"));
}

#define GC "gen2-gc"
#define PLAIN (&(TriggerHooks){0})
#define RULE(...) (&(TriggerHooks){.standing = true, __VA_ARGS__})
#define ASKING .may_fire = may_fire, .fired = fired, .released = released

static void test_a_file_ends_after_the_firing(void **state)
{
    world = (struct World){{{60000, GC}, {90000, GC}}};
    check("cpu --stop-on " GC, &(TriggerHooks){.armed = armed}, "ring@0 armed@0.1 file(" GC ")@65",
          TRIGGER_USED_UP);
    world = (struct World){{{60000, GC}}};
    check("cpu --start-on " GC " --after 20s", PLAIN, "file(" GC ")@80", TRIGGER_USED_UP);
}

static void test_it_waits_for_a_day_or_its_duration_and_a_rule_for_ever(void **state)
{
    world = (struct World){0};
    check("cpu --stop-on " GC, PLAIN, "ring@0", TRIGGER_TIMED_OUT);
    assert_int_equal(world.now_ms, 86400 * 1000);
    world = (struct World){{{9900, GC}}};
    check("cpu --start-on " GC " --duration 10s", PLAIN, "file(" GC ")@14.9", TRIGGER_USED_UP);
    world = (struct World){{{20000, GC}}};
    check("cpu --start-on " GC " --duration 10s", RULE(), "file(" GC ")@25", TRIGGER_USED_UP);
}

static void test_what_a_file_holds_fires_no_other_but_what_it_missed_does(void **state)
{
    world = (struct World){{{10000, GC}, {14000, GC}, {15500, GC}}};
    check("cpu --stop-on " GC " --count 2", PLAIN, "ring@0 file(" GC ")@15 file(" GC ")@20.5",
          TRIGGER_USED_UP);
}

static void test_the_cooldown_drops_firings(void **state)
{
    world = (struct World){{{10000, GC}, {69900, GC}, {70000, GC}}};
    TriggerHooks hooks = {.armed = armed};
    check("cpu --start-on " GC " --count 2 --cooldown 1m", &hooks,
          "armed@0.1 file(" GC ")@15 armed@70 file(" GC ")@75", TRIGGER_USED_UP);
    assert_int_equal(hooks.used, 2);
    assert_int_equal(hooks.last_fired_at_us, 1000 * (EPOCH_MS + 70000));
}

static void test_a_rule_goes_on_from_its_count_and_cooldown(void **state)
{
    static const char command[] = "cpu --start-on " GC " --count 2 --cooldown 1m";
    world = (struct World){{{1000, GC}}};
    check(command, RULE(.used = 2), "", TRIGGER_USED_UP);
    world = (struct World){{{19000, GC}, {21000, GC}, {200000, GC}}};
    check(command, RULE(.used = 1, .last_fired_at_us = 1000 * (EPOCH_MS - 40000)),
          "file(" GC ")@26", TRIGGER_USED_UP);
    world = (struct World){{{61000, GC}}}; /* the clock has been set back by a year */
    check(command, RULE(.used = 1, .last_fired_at_us = 1000 * EPOCH_MS + 365 * G_TIME_SPAN_DAY),
          "file(" GC ")@66", TRIGGER_USED_UP);
}

static void test_a_refused_firing_does_not_count(void **state)
{
    world = (struct World){{{1000, GC}, {2000, GC}, {9000, GC}}, .leave_ms = 3000, .refusals = 1};
    check("cpu --stop-on " GC, RULE(ASKING),
          "ring@0 released@3 fired@9 file(" GC ")@14 released@15", TRIGGER_USED_UP);
}

static void test_there_is_no_file_unless_the_count_is_kept(void **state)
{
    world = (struct World){{{1000, GC}}, .count_is_lost = true, .log = g_string_new(NULL)};
    assert_error(fly("cpu --start-on " GC, RULE(ASKING)), ERROR_NO_SPACE, "count is lost");
    assert_text(g_string_free(world.log, false), "fired@1 released@1");
}

static void test_a_pause_waits_for_leave_and_does_not_fire_itself(void **state)
{
    world = (struct World){{{1000, GC}, {31000, GC}, {50000, GC}}, .leave_ms = 30000};
    check("heap --start-on " GC " --count 2 --cooldown 0", &(TriggerHooks){ASKING},
          "fired@30 file(" GC ")@32 released@33 fired@50 file(" GC ")@52 released@53",
          TRIGGER_USED_UP);
    world = (struct World){{{1000, GC}}};
    check("dump --start-on " GC " --after 4s", &(TriggerHooks){ASKING},
          "fired@5 file(" GC ")@7 released@8", TRIGGER_USED_UP);
    world = (struct World){{{1000, GC}}, .leave_ms = 30000, .stop_ms = 10000};
    check("heap --start-on " GC, &(TriggerHooks){ASKING}, "released@10", TRIGGER_STOPPED);
    world = (struct World){{{1000, GC}}, .leave_ms = 30000, .dies_ms = 10000};
    check("heap --start-on " GC, &(TriggerHooks){ASKING}, "released@10", TRIGGER_TARGET_EXITED);
}

static void test_start_on_opens_the_watch_for_stop_on(void **state)
{
    world = (struct World){{{1000, GC}, {2000, "rss>1G"}, {3000, "rss>1G"}, {4000, GC}}};
    check("cpu --start-on rss>1G --stop-on " GC, PLAIN, "ring@2 file(" GC ")@9", TRIGGER_USED_UP);
}

static void test_a_snapshot_cuts_at_once_and_does_not_count(void **state)
{
    world = (struct World){{{9000, GC}}, .snapshot_ms = 2000};
    check("cpu --stop-on " GC, PLAIN, "ring@0 file(snapshot)@2 file(" GC ")@14", TRIGGER_USED_UP);
    assert_int_equal(world.control.obeyed, 1);
    world = (struct World){{{1000, GC}}, .snapshot_ms = 2000};
    check("cpu --stop-on " GC, PLAIN, "ring@0 file(" GC ")@2", TRIGGER_USED_UP);
    assert_int_equal(world.control.obeyed, 1);
}

static void test_a_stop_keeps_the_ring_only_where_there_is_nothing_else(void **state)
{
    world = (struct World){.stop_ms = 2000};
    check("cpu --stop-on " GC, PLAIN, "ring@0 file()@2", TRIGGER_STOPPED);
    world = (struct World){.stop_ms = 2000};
    check("cpu --stop-on " GC, RULE(), "ring@0", TRIGGER_STOPPED);
    world = (struct World){{{1000, GC}}, .stop_ms = 20000};
    check("cpu --stop-on " GC " --count 2", PLAIN, "ring@0 file(" GC ")@6", TRIGGER_STOPPED);
}

static void test_the_end_of_the_process(void **state)
{
    world = (struct World){{{2100, "crash"}}, .dies_ms = 2000};
    check("cpu --stop-on " GC, PLAIN, "ring@0 file(crash)@2.1", TRIGGER_TARGET_EXITED);
    world = (struct World){{{2100, "crash"}}, .dies_ms = 2000};
    check("cpu --stop-on " GC, RULE(), "ring@0", TRIGGER_TARGET_EXITED);
    world = (struct World){.dies_ms = 2000, .stop_ms = 2000}; /* as when a command ends well */
    check("cpu --stop-on exit!=0", PLAIN, "ring@0", TRIGGER_TARGET_EXITED);
    world = (struct World){{{2100, "exit!=0"}}, .dies_ms = 2000, .leave_ms = 3000};
    check("cpu --stop-on exit!=0", RULE(ASKING), "ring@0 fired@3 file(exit!=0)@3 released@4",
          TRIGGER_TARGET_EXITED);
}

static void test_an_abort_or_a_blind_lookout_is_a_failure(void **state)
{
    world = (struct World){.abort_ms = 2000};
    check_failure("cpu --stop-on " GC, PLAIN, "aborted");
    world = (struct World){{{1000, GC}}, .leave_ms = 9000, .abort_ms = 2000};
    check_failure("cpu --stop-on " GC, &(TriggerHooks){ASKING}, "aborted");
    world = (struct World){.blind_ms = 2000};
    check_failure("cpu --stop-on " GC, PLAIN, "blind");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_file_ends_after_the_firing),
        cmocka_unit_test(test_it_waits_for_a_day_or_its_duration_and_a_rule_for_ever),
        cmocka_unit_test(test_what_a_file_holds_fires_no_other_but_what_it_missed_does),
        cmocka_unit_test(test_the_cooldown_drops_firings),
        cmocka_unit_test(test_a_rule_goes_on_from_its_count_and_cooldown),
        cmocka_unit_test(test_a_refused_firing_does_not_count),
        cmocka_unit_test(test_there_is_no_file_unless_the_count_is_kept),
        cmocka_unit_test(test_a_pause_waits_for_leave_and_does_not_fire_itself),
        cmocka_unit_test(test_start_on_opens_the_watch_for_stop_on),
        cmocka_unit_test(test_a_snapshot_cuts_at_once_and_does_not_count),
        cmocka_unit_test(test_a_stop_keeps_the_ring_only_where_there_is_nothing_else),
        cmocka_unit_test(test_the_end_of_the_process),
        cmocka_unit_test(test_an_abort_or_a_blind_lookout_is_a_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
