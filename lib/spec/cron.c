#include "lib/spec/cron.h"

#include <string.h>
#include <time.h>

#include "lib/base/text.h"

enum { MINUTE_S = 60, HOUR_S = 3600, DAY_S = 86400, SUNDAY_AGAIN = 7 };
#define EVERY_HOUR ((UINT64_C(1) << 24) - 1)

typedef struct {
    const char *name;
    int min, max;
    const char *const *words; /* for the values from `min` on; or NULL */
} Field;

enum { MINUTE, HOUR, DAY, MONTH, WEEKDAY, FIELD_COUNT };

static const Field fields[FIELD_COUNT] = {
    {"minute", 0, 59},
    {"hour", 0, 23},
    {"day of the month", 1, 31},
    {"month", 1, 12,
     (const char *const[]){"january", "february", "march", "april", "may", "june", "july", "august",
                           "september", "october", "november", "december", NULL}},
    {"day of the week", 0, SUNDAY_AGAIN,
     (const char *const[]){"sunday", "monday", "tuesday", "wednesday", "thursday", "friday",
                           "saturday", NULL}},
};

static const struct {
    const char *name, *meaning;
} shorthands[] = {
    {"@hourly", "0 * * * *"},   {"@daily", "0 0 * * *"},   {"@midnight", "0 0 * * *"},
    {"@weekly", "0 0 * * 0"},   {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"},
    {"@annually", "0 0 1 1 *"},
};

typedef struct {
    const char *text, *at;
} Parser;

static bool has(uint64_t set, int value)
{
    return (set >> value) & 1;
}

G_GNUC_PRINTF(3, 4)
static Error *fault(const Parser *parser, const char *at, const char *format, ...)
{
    g_autofree char *problem = TEXT_FORMATTED(format);
    return error_hint(error_new(ERROR_MISUSE, "bad cron expression '%s' at position %td: %s",
                                parser->text, at - parser->text + 1, problem),
                      "write minute, hour, day, month and weekday in single quotes, like "
                      "'*/15 9-17 * * mon-fri', or one of @hourly, @daily, @weekly and @monthly");
}

static void skip_spaces(Parser *parser)
{
    while (g_ascii_isspace(*parser->at))
        parser->at++;
}

static bool take(Parser *parser, char wanted)
{
    bool found = *parser->at == wanted;
    parser->at += found;
    return found;
}

/* 0 when there is none. A huge number stays huge without overflowing. */
static int take_number(Parser *parser)
{
    int number = 0;
    for (; g_ascii_isdigit(*parser->at); parser->at++)
        number = MIN(number, 1000) * 10 + (*parser->at - '0');
    return number;
}

static int take_word(Parser *parser, const Field *field)
{
    size_t length = strspn(parser->at, G_CSET_a_2_z G_CSET_A_2_Z);
    for (int i = 0; length >= 3 && field->words && field->words[i]; i++) {
        if (g_ascii_strncasecmp(parser->at, field->words[i], length) == 0) {
            parser->at += length;
            return field->min + i;
        }
    }
    return -1;
}

static Error *parse_value(Parser *parser, const Field *field, int *ret)
{
    const char *start = parser->at;
    *ret = g_ascii_isdigit(*start) ? take_number(parser) : take_word(parser, field);
    if (*ret < field->min || *ret > field->max)
        return fault(parser, start, "the %s must be from %d to %d%s", field->name, field->min,
                     field->max, field->words ? ", or its English name" : "");
    return NULL;
}

/* *, N or N-M, with an optional /STEP. N/STEP runs to the field's end. */
static Error *parse_item(Parser *parser, const Field *field, uint64_t *set)
{
    const char *start = parser->at;
    int first = field->min, last = field->max, step = 1;
    if (!take(parser, '*')) {
        TRY(parse_value(parser, field, &first));
        if (take(parser, '-'))
            TRY(parse_value(parser, field, &last));
        else if (*parser->at != '/')
            last = first;
    }
    if (field == &fields[WEEKDAY] && first > 0 && last == 0)
        last = SUNDAY_AGAIN;
    if (first > last)
        return fault(parser, start, "this range runs backwards; write it as two, with a comma");
    if (take(parser, '/')) {
        const char *number = parser->at;
        int most = field->max - field->min + 1;
        step = take_number(parser);
        if (step < 1 || step > most)
            return fault(parser, number, "a step of the %s must be from 1 to %d", field->name,
                         most);
    }
    for (int value = 0; value <= last; value++)
        if (value >= first && (value - first) % step == 0)
            *set |= UINT64_C(1) << value;
    return NULL;
}

static Error *parse_field(Parser *parser, const Field *field, uint64_t *set)
{
    if (!*parser->at)
        return fault(parser, parser->at, "the %s is missing; there are five fields", field->name);
    do
        TRY(parse_item(parser, field, set));
    while (take(parser, ','));
    if (*parser->at && !g_ascii_isspace(*parser->at))
        return fault(parser, parser->at, "expected a comma or a space");
    skip_spaces(parser);
    return NULL;
}

/* Every date that exists falls on every weekday in some year. */
static bool names_a_date(const Cron *cron)
{
    enum { A_LEAP_YEAR = 2000 };
    int earliest = __builtin_ctzll(cron->days);
    for (int month = 1; month <= 12; month++)
        if (has(cron->months, month) && earliest <= g_date_get_days_in_month(month, A_LEAP_YEAR))
            return true;
    return false;
}

static Error *expand_shorthand(Parser *parser)
{
    g_autofree char *name = g_strchomp(g_strdup(parser->at));
    for (size_t i = 0; i < G_N_ELEMENTS(shorthands); i++) {
        if (g_ascii_strcasecmp(name, shorthands[i].name) == 0) {
            parser->text = parser->at = shorthands[i].meaning;
            return NULL;
        }
    }
    return fault(parser, parser->at, "there is no such shorthand");
}

Error *cron_parse(const char *text, Cron *ret)
{
    if (strlen(text) > MAX_CRON_BYTES)
        return error_new(ERROR_MISUSE, "the cron expression is longer than %d bytes",
                         MAX_CRON_BYTES);
    Parser parser = {text, text};
    skip_spaces(&parser);
    if (*parser.at == '@')
        TRY(expand_shorthand(&parser));

    uint64_t sets[FIELD_COUNT] = {0};
    const char *starts[FIELD_COUNT];
    for (int i = 0; i < FIELD_COUNT; i++) {
        starts[i] = parser.at;
        TRY(parse_field(&parser, &fields[i], &sets[i]));
    }
    if (*parser.at)
        return fault(&parser, parser.at, "there are only five fields, and none for seconds");

    Cron cron = {sets[MINUTE],
                 sets[HOUR],
                 sets[DAY],
                 sets[MONTH],
                 (sets[WEEKDAY] | has(sets[WEEKDAY], SUNDAY_AGAIN)) & 0x7f,
                 *starts[DAY] != '*' && *starts[WEEKDAY] != '*'};
    if (!cron.either_day && !names_a_date(&cron))
        return fault(&parser, starts[DAY], "it never fires, as none of its months has such a day");
    *ret = cron;
    return NULL;
}

/* Below, a "wall" time is what the zone's clocks show, counted like Unix time. */

static int64_t next_wall_match(const Cron *cron, int64_t wall_s)
{
    for (;;) {
        struct tm shown;
        gmtime_r(&(time_t){wall_s}, &shown);
        bool day = has(cron->days, shown.tm_mday), weekday = has(cron->weekdays, shown.tm_wday);
        int unit_s = MINUTE_S;
        if (!has(cron->months, shown.tm_mon + 1) ||
            !(cron->either_day ? day || weekday : day && weekday))
            unit_s = DAY_S;
        else if (!has(cron->hours, shown.tm_hour))
            unit_s = HOUR_S;
        else if (has(cron->minutes, shown.tm_min) && shown.tm_sec == 0)
            return wall_s;
        wall_s += unit_s - wall_s % unit_s;
    }
}

static int offset_at(GTimeZone *zone, int64_t unix_s)
{
    return g_time_zone_get_offset(zone,
                                  g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, unix_s));
}

/* The moment of the one change of offset between two others. */
static int64_t find_change(GTimeZone *zone, int64_t before_s, int64_t after_s)
{
    int old = offset_at(zone, before_s);
    while (after_s - before_s > 1) {
        int64_t middle_s = before_s + (after_s - before_s) / 2;
        *(offset_at(zone, middle_s) == old ? &before_s : &after_s) = middle_s;
    }
    return after_s;
}

/* When a wall time fires later than `after_s`; INT64_MAX if it does not. */
static int64_t firing_of(const Cron *cron, GTimeZone *zone, int64_t wall_s, int64_t after_s)
{
    int old = offset_at(zone, wall_s - DAY_S), new = offset_at(zone, wall_s + DAY_S);
    bool shown_before = offset_at(zone, wall_s - old) == old,
         shown_after = offset_at(zone, wall_s - new) == new, paced = cron->hours == EVERY_HOUR;
    int64_t firing_s = after_s;
    if (shown_before && (!paced || wall_s - old > after_s))
        firing_s = wall_s - old;
    else if (shown_after)
        firing_s = wall_s - new;
    else if (!paced)
        firing_s = find_change(zone, wall_s - new, wall_s - old);
    return firing_s > after_s ? firing_s : INT64_MAX;
}

int64_t cron_next(const Cron *cron, GTimeZone *zone, int64_t after_us)
{
    /* Around a change, wall times are out of order, so the search starts early and ends late. */
    int64_t after_s = after_us / G_USEC_PER_SEC, best_s = INT64_MAX, end_wall_s = INT64_MAX;
    int64_t wall_s = after_s + MIN(offset_at(zone, after_s), offset_at(zone, after_s + DAY_S));
    while ((wall_s = next_wall_match(cron, wall_s + 1)) < end_wall_s) {
        int64_t firing_s = firing_of(cron, zone, wall_s, after_s);
        if (firing_s < best_s) {
            best_s = firing_s;
            end_wall_s = best_s + MAX(offset_at(zone, best_s - DAY_S), offset_at(zone, best_s));
        }
    }
    return best_s * G_USEC_PER_SEC;
}

/* GLib alone would also take any path, and read UTC+2 by POSIX's rule, as two hours behind. */
static bool is_in_database(const char *name)
{
    if (!g_ascii_isupper(*name) ||
        name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "/_+-")])
        return false;
    g_autofree char *path =
        g_build_filename(g_getenv("TZDIR") ?: "/usr/share/zoneinfo", name, NULL);
    return g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

Error *time_zone_find(const char *name, GTimeZone **ret)
{
    GTimeZone *zone = NULL;
    if (g_ascii_strcasecmp(name, "UTC") == 0)
        zone = g_time_zone_new_utc();
    else if (is_in_database(name))
        zone = g_time_zone_new_identifier(name);
    if (!zone)
        return error_hint(
            error_new(ERROR_MISUSE, "unknown time zone '%.100s'", name),
            is_in_database("Etc/UTC")
                ? "write it like Europe/Berlin, America/New_York or UTC"
                : "install tzdata where the collector runs; until then there is only UTC");
    *ret = zone;
    return NULL;
}
