#include "lib/base/units.h"
#include "lib/spec/cadence.h"
#include "tests/unit/check.h"

/* The next `count` firings after `start`, as "MM-DD HH:MM" in UTC. */
static char *firings(const char *text, const char *zone_name, const char *start, int count)
{
    Cron cron;
    g_autoptr(GTimeZone) zone = NULL;
    assert_ok(cron_parse(text, &cron));
    assert_ok(time_zone_find(zone_name, &zone));
    GString *shown = g_string_new(NULL);
    int64_t at_us = time_from_rfc3339(start);
    for (int i = 0; i < count; i++) {
        at_us = cron_next(&cron, zone, at_us);
        g_autofree char *utc = time_format(at_us);
        g_string_append_printf(shown, "%s%.5s %.5s", i ? ", " : "", utc + 5, utc + 11);
    }
    return g_string_free(shown, false);
}

#define NEW_YEAR "2026-01-01T00:00:00Z" /* a Thursday */

static void test_ranges_steps_lists_and_names(void **state)
{
    assert_text(firings("*/20 9-10 * * *", "UTC", "2026-01-01T10:20:00Z", 3),
                "01-01 10:40, 01-02 09:00, 01-02 09:20");
    assert_text(firings("5,10-30/15,50/5 0 1 FEB *", "UTC", NEW_YEAR, 5),
                "02-01 00:05, 02-01 00:10, 02-01 00:25, 02-01 00:50, 02-01 00:55");
    assert_text(firings(" 0\t0  * * Saturday-sun\r\n", "UTC", NEW_YEAR, 3),
                "01-03 00:00, 01-04 00:00, 01-10 00:00");
    assert_text(firings("0 0 * * 7", "UTC", NEW_YEAR, 1), "01-04 00:00");
    assert_text(firings("0 0 31 * *", "UTC", NEW_YEAR, 2), "01-31 00:00, 03-31 00:00");
    assert_text(firings("@weekly", "UTC", NEW_YEAR, 1), "01-04 00:00");
    assert_text(firings("@Daily ", "Asia/Kolkata", NEW_YEAR, 1), "01-01 18:30");
}

static void test_either_day_field_is_enough_unless_one_is_a_star(void **state)
{
    assert_text(firings("0 0 13 * fri", "UTC", NEW_YEAR, 4),
                "01-02 00:00, 01-09 00:00, 01-13 00:00, 01-16 00:00");
    assert_text(firings("0 0 */2 * fri", "UTC", NEW_YEAR, 2), "01-09 00:00, 01-23 00:00");
    assert_text(firings("0 0 30 feb mon", "UTC", NEW_YEAR, 1), "02-02 00:00");
}

static void test_the_rarest_date_is_found(void **state)
{
    Cron cron;
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    assert_ok(cron_parse("0 0 29 2 */7", &cron));
    assert_text(time_format(cron_next(&cron, utc, time_from_rfc3339("2088-03-01T00:00:00Z"))),
                "2128-02-29T00:00:00.000Z");
}

/* Berlin goes from 02:00 to 03:00 at 01:00 UTC on 29 March, and back at 01:00 UTC on 25 October. */
static void test_a_skipped_time_fires_once_at_the_end_of_the_gap(void **state)
{
    assert_text(firings("30 2 * * *", "Europe/Berlin", "2026-03-28T00:00:00Z", 3),
                "03-28 01:30, 03-29 01:00, 03-30 00:30");
    assert_text(firings("*/30 2,3 * * *", "Europe/Berlin", "2026-03-29T00:00:00Z", 3),
                "03-29 01:00, 03-29 01:30, 03-30 00:00");
    assert_text(firings("@daily", "America/Santiago", "2026-09-05T12:00:00Z", 2),
                "09-06 04:00, 09-07 03:00");
}

static void test_a_repeated_time_fires_once(void **state)
{
    assert_text(firings("30 2 * * *", "Europe/Berlin", "2026-10-24T12:00:00Z", 2),
                "10-25 00:30, 10-26 01:30");
    assert_text(firings("30 2 * * *", "Europe/Berlin", "2026-10-25T01:10:00Z", 1), "10-26 01:30");
}

static void test_every_hour_keeps_its_pace_through_both_changes(void **state)
{
    assert_text(firings("30 * * * *", "Europe/Berlin", "2026-03-29T00:00:00Z", 3),
                "03-29 00:30, 03-29 01:30, 03-29 02:30");
    assert_text(firings("*/30 * * * *", "Europe/Berlin", "2026-10-25T00:10:00Z", 4),
                "10-25 00:30, 10-25 01:00, 10-25 01:30, 10-25 02:00");
}

static int64_t wall_minute(GTimeZone *zone, int64_t minute)
{
    g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc(minute * 60);
    g_autoptr(GDateTime) local = g_date_time_to_timezone(utc, zone);
    return minute + g_date_time_get_utc_offset(local) / G_TIME_SPAN_MINUTE;
}

static bool names_time(const Cron *cron, int64_t wall)
{
    return (cron->minutes >> (wall % 60)) & (cron->hours >> (wall / 60 % 24)) & 1;
}

/* The model looks at the wall clock every minute, and remembers the latest time that it has seen.
 */
static void check_against_model(const char *text, GTimeZone *zone, int64_t first_minute)
{
    Cron cron;
    assert_ok(cron_parse(text, &cron));
    int64_t latest = wall_minute(zone, first_minute), quiet_since = first_minute;
    for (int64_t minute = first_minute + 1; minute < first_minute + INT64_C(3) * 24 * 60;
         minute++) {
        int64_t wall = wall_minute(zone, minute);
        bool fires = false;
        while (latest < wall)
            fires |= names_time(&cron, ++latest);
        if (cron.hours == 0xffffff)
            fires = names_time(&cron, wall);
        for (; fires && quiet_since < minute; quiet_since = MIN(quiet_since + 17, minute))
            assert_int_equal(cron_next(&cron, zone, quiet_since * G_TIME_SPAN_MINUTE),
                             minute * G_TIME_SPAN_MINUTE);
    }
}

static void test_changes_of_every_size_agree_with_a_model(void **state)
{
    static const char *const changes[][2] = {
        {"America/New_York", "2026-03-07"},    {"America/New_York", "2026-10-31"},
        {"Australia/Lord_Howe", "2026-04-03"}, {"Australia/Lord_Howe", "2026-10-02"},
        {"America/Santiago", "2026-04-04"},    {"Antarctica/Troll", "2026-10-24"},
        {"Europe/Dublin", "2026-03-28"},       {"Europe/Berlin", "2050-10-29"},
    };
    static const char *const hours[] = {"*", "0", "1", "2", "23", "1-3", "*/2"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; i < G_N_ELEMENTS(changes) * G_N_ELEMENTS(hours); i++) {
        const char *const *change = changes[i / G_N_ELEMENTS(hours)];
        g_autoptr(GTimeZone) zone = NULL;
        assert_ok(time_zone_find(change[0], &zone));
        int first = g_rand_int_range(random, 0, 30), step = g_rand_int_range(random, 10, 60);
        g_autofree char *text =
            g_strdup_printf("%d/%d %s * * *", first, step, hours[i % G_N_ELEMENTS(hours)]);
        g_autofree char *start = g_strconcat(change[1], "T00:00:00Z", NULL);
        check_against_model(text, zone, time_from_rfc3339(start) / G_TIME_SPAN_MINUTE);
    }
}

static void test_a_fault_is_named_with_its_position(void **state)
{
    static const char *const cases[][2] = {
        {"", "position 1: the minute is missing"},
        {"* * * *", "position 8: the day of the week is missing"},
        {"0 0 0 * * *", "position 5: the day of the month must be from 1 to 31"},
        {"0 * * * * *", "position 11: there are only five fields"},
        {"60 * * * *", "position 1: the minute must be from 0 to 59"},
        {"0 99999999999999 * * *", "position 3: the hour must be from 0 to 23"},
        {"*/0 * * * *", "position 3: a step of the minute must be from 1 to 60"},
        {"*/90 * * * *", "position 3: a step of the minute"},
        {"0 22-2 * * *", "position 3: this range runs backwards"},
        {"1, * * * *", "position 3: the minute"},
        {"0 0 * * mo", "position 9: the day of the week must be from 0 to 7, or its English name"},
        {"0 0 * * 5#2", "position 10: expected a comma or a space"},
        {"0 0 30,31 2 *", "position 5: it never fires"},
        {"0 0 31 4,6 */2", "position 5: it never fires"},
        {"@reboot", "position 1: there is no such shorthand"},
    };
    Cron cron;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_error(cron_parse(cases[i][0], &cron), ERROR_MISUSE, cases[i][1]);
}

static void test_only_zones_of_the_database_are_known(void **state)
{
    static const char *const names[] = {"",       "Mars/Olympus", "UTC+2",     "+02:00",
                                        "Europe", "zone.tab",     "localtime", "Etc/../UTC"};
    GTimeZone *zone = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        assert_error(time_zone_find(names[i], &zone), ERROR_MISUSE, "unknown time zone");
}

static Error *cadence_of(const char *json, Cadence **ret)
{
    g_autoptr(json_t) settings = json_loads(json, 0, NULL);
    return cadence_parse(settings, ret);
}

static void test_an_interval_stays_in_step_however_late(void **state)
{
    g_autoptr(Cadence) cadence = NULL;
    assert_ok(cadence_of("{\"every\": \"1m\"}", &cadence));
    assert_int_equal(cadence_next(cadence, 7, 7), G_TIME_SPAN_MINUTE + 7);
    assert_int_equal(cadence_next(cadence, 7, G_TIME_SPAN_DAY), G_TIME_SPAN_DAY + 7);
    assert_int_equal(cadence->jitter_us, 6 * G_TIME_SPAN_SECOND);
}

static void test_jitter_must_fit_between_runs(void **state)
{
    Cadence *cadence = NULL;
    assert_error(cadence_of("{\"cron\": \"2,58 0,23 * * *\", \"jitter\": \"4m\"}", &cadence),
                 ERROR_MISUSE, "less than the time between runs");
    assert_error(cadence_of("{\"every\": \"0\"}", &cadence), ERROR_MISUSE, "at least 1s");
    assert_error(cadence_of("{\"every\": \"1m\", \"cron\": \"@daily\"}", &cadence), ERROR_MISUSE,
                 "either --every or --cron");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_ranges_steps_lists_and_names),
        cmocka_unit_test(test_either_day_field_is_enough_unless_one_is_a_star),
        cmocka_unit_test(test_the_rarest_date_is_found),
        cmocka_unit_test(test_a_skipped_time_fires_once_at_the_end_of_the_gap),
        cmocka_unit_test(test_a_repeated_time_fires_once),
        cmocka_unit_test(test_every_hour_keeps_its_pace_through_both_changes),
        cmocka_unit_test(test_changes_of_every_size_agree_with_a_model),
        cmocka_unit_test(test_a_fault_is_named_with_its_position),
        cmocka_unit_test(test_only_zones_of_the_database_are_known),
        cmocka_unit_test(test_an_interval_stays_in_step_however_late),
        cmocka_unit_test(test_jitter_must_fit_between_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
