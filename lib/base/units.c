#include "lib/base/units.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>

typedef struct {
    const char *name;
    double factor;
} Unit;

static const Unit duration_units[] = {
    {"ns", 1},     {"us", 1e3},   {"ms", 1e6},    {"s", 1e9},         {"sec", 1e9}, {"m", 60e9},
    {"min", 60e9}, {"h", 3600e9}, {"d", 86400e9}, {"w", 7 * 86400e9}, {0},
};

static const Unit size_units[] = {
    {"", 1},         {"b", 1},     {"k", 0x1p10}, {"ki", 0x1p10},
    {"kib", 0x1p10}, {"kb", 1e3},  {"m", 0x1p20}, {"mi", 0x1p20},
    {"mib", 0x1p20}, {"mb", 1e6},  {"g", 0x1p30}, {"gi", 0x1p30},
    {"gib", 0x1p30}, {"gb", 1e9},  {"t", 0x1p40}, {"ti", 0x1p40},
    {"tib", 0x1p40}, {"tb", 1e12}, {0},
};

static const char *skip_spaces(const char *at)
{
    while (g_ascii_isspace(*at))
        at++;
    return at;
}

/* Reads "NUMBER UNIT" and moves past it. On failure *at is left at the fault. */
static bool take_quantity(const char **at, const Unit *units,
                          int (*compare)(const char *, const char *, size_t), double *ret)
{
    size_t length = strspn(*at, "0123456789");
    if (length == 0)
        return false;
    if ((*at)[length] == '.' && g_ascii_isdigit((*at)[length + 1]))
        length += 1 + strspn(*at + length + 1, "0123456789");
    g_autofree char *number = g_strndup(*at, length);

    *at = skip_spaces(*at + length);
    for (length = 0; g_ascii_isalpha((*at)[length]);)
        length++;
    for (const Unit *unit = units; unit->name; unit++) {
        if (strlen(unit->name) == length && compare(unit->name, *at, length) == 0) {
            *at = skip_spaces(*at + length);
            *ret = g_ascii_strtod(number, NULL) * unit->factor;
            return true;
        }
    }
    return false;
}

Error *duration_parse(const char *text, int64_t *ret_ns)
{
    const char *at = skip_spaces(text);
    double total = 0;
    bool zero = *at == '0' && !*skip_spaces(at + 1);
    for (bool more = !zero; more; more = *at) {
        /* Case matters here: 1M could mean a month. */
        double part;
        if (!take_quantity(&at, duration_units, strncmp, &part))
            return error_hint(
                error_new(ERROR_MISUSE,
                          "'%s' is not a duration: expected a number with a unit at position %td",
                          text, at - text + 1),
                "write it like 500ms, 90s, 1h30m or 7d");
        total += part;
    }
    if (total > 36525.0 * NS_PER_DAY)
        return error_new(ERROR_MISUSE, "the duration '%s' is over 100 years", text);
    *ret_ns = llround(total);
    return NULL;
}

Error *size_parse(const char *text, uint64_t *ret_bytes)
{
    const char *at = skip_spaces(text);
    double bytes;
    if (!take_quantity(&at, size_units, g_ascii_strncasecmp, &bytes) || *at)
        return error_hint(error_new(ERROR_MISUSE,
                                    "'%s' is not a size: unexpected text at position %td", text,
                                    at - text + 1),
                          "write it like 256M or 2GiB (binary), or 2GB (decimal)");
    if (bytes > 0x1p60)
        return error_new(ERROR_MISUSE, "the size '%s' is over 1 EiB", text);
    *ret_bytes = llround(bytes);
    return NULL;
}

static int64_t time_unix_us(GDateTime *moment)
{
    return g_date_time_to_unix(moment) * G_USEC_PER_SEC + g_date_time_get_microsecond(moment);
}

int64_t time_from_rfc3339(const char *text)
{
    g_autoptr(GDateTime) moment = text ? g_date_time_new_from_iso8601(text, NULL) : NULL;
    return moment ? time_unix_us(moment) : 0;
}

/* GLib wants the seconds, so fill in what people leave out. */
static char *complete_timestamp(const char *text)
{
    static const size_t date = sizeof("2026-03-01") - 1, minutes = sizeof("2026-03-01 14:00") - 1;
    GString *full = g_string_new(text);
    g_string_ascii_up(full);
    if (full->len == date)
        g_string_append(full, "T00:00");
    if (full->len >= minutes && full->str[minutes] != ':')
        g_string_insert(full, minutes, ":00");
    return g_string_free(full, false);
}

Error *time_parse(const char *text, int64_t now_us, int64_t *ret_unix_us)
{
    g_autofree char *trimmed = g_strstrip(g_strdup(text));
    int64_t ago_ns = 0;
    g_autoptr(Error) not_a_duration =
        g_ascii_strcasecmp(trimmed, "now") == 0 ? NULL : duration_parse(trimmed, &ago_ns);
    if (!not_a_duration) {
        *ret_unix_us = now_us - ago_ns / NS_PER_US;
        return NULL;
    }

    g_autofree char *full = complete_timestamp(trimmed);
    g_autoptr(GTimeZone) local = g_time_zone_new_local();
    g_autoptr(GDateTime) moment = g_date_time_new_from_iso8601(full, local);
    if (!moment)
        return error_hint(error_new(ERROR_MISUSE, "'%s' is not a time", text),
                          "write it like 2026-03-01, '2026-03-01 14:00', 2026-03-01T14:00:00Z, "
                          "now, or 90m for 90 minutes ago");
    *ret_unix_us = time_unix_us(moment);
    return NULL;
}

Error *time_pin(const char *text, char **ret)
{
    int64_t unix_us = 0, later_us = 0;
    TRY(time_parse(text, 0, &unix_us) ?: time_parse(text, 1, &later_us));
    *ret = unix_us == later_us ? time_format(unix_us) : g_strdup(text);
    return NULL;
}

char *duration_format(int64_t ns)
{
    static const Unit large[] = {{"d", 86400e9}, {"h", 3600e9}, {"m", 60e9}};
    if (ns > 0 && ns < NS_PER_S)
        return g_strdup_printf("%.10gms", round(ns / 1e3) / 1e3);

    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(large); i++) {
        int64_t unit_ns = (int64_t)large[i].factor;
        if (ns >= unit_ns)
            g_string_append_printf(text, "%" PRId64 "%s", ns / unit_ns, large[i].name);
        ns %= unit_ns;
    }
    if (ns >= NS_PER_MS || text->len == 0)
        g_string_append_printf(text, "%.10gs", round(ns / 1e6) / 1e3);
    return g_string_free(text, false);
}

char *size_format(uint64_t bytes)
{
    /* g_format_size separates with a no-break space, which nobody can type into grep. */
    static const char *const names[] = {"KiB", "MiB", "GiB", "TiB"};
    if (bytes < KIB)
        return g_strdup_printf("%" PRIu64 " B", bytes);
    double amount = bytes / 1024.0;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < G_N_ELEMENTS(names); unit++)
        amount /= 1024;
    return g_strdup_printf("%.1f %s", amount, names[unit]);
}

char *time_format(int64_t unix_us)
{
    int64_t within_us = (unix_us % G_USEC_PER_SEC + G_USEC_PER_SEC) % G_USEC_PER_SEC;
    time_t seconds = unix_us / G_USEC_PER_SEC - (unix_us < 0 && within_us);
    struct tm utc = {0};
    gmtime_r(&seconds, &utc);
    return g_strdup_printf("%04d-%02d-%02dT%02d:%02d:%02d.%03dZ", utc.tm_year + 1900,
                           utc.tm_mon + 1, utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec,
                           (int)(within_us / 1000));
}
