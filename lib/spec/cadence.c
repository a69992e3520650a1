#include "lib/spec/cadence.h"

#include "lib/base/units.h"

#define MAX_DEFAULT_JITTER_US (30 * G_TIME_SPAN_SECOND)
#define MAX_JITTER_US G_TIME_SPAN_HOUR
#define MAX_LATENESS_US G_TIME_SPAN_HOUR

enum { PROFILES_PER_ROUND = 5 };

void cadence_free(Cadence *cadence)
{
    if (cadence && cadence->zone)
        g_time_zone_unref(cadence->zone);
    g_free(cadence);
}

static Error *parse_span(const char *option, const char *text, int64_t *ret_us)
{
    int64_t ns = 0;
    TRY(error_wrap(duration_parse(text, &ns), "--%s", option));
    *ret_us = ns / NS_PER_MS * G_TIME_SPAN_MILLISECOND;
    return NULL;
}

static Error *parse_interval(const char *text, Cadence *cadence)
{
    TRY(parse_span("every", text, &cadence->every_us));
    if (cadence->every_us < G_TIME_SPAN_SECOND)
        return error_hint(error_new(ERROR_MISUSE, "--every must be at least 1s, not '%s'", text),
                          "write it like 10m or 1h30m");
    cadence->period_us = cadence->every_us;
    return NULL;
}

/* Between the times of day, as if it fired on every day. */
static int64_t shortest_gap_us(const Cron *cron)
{
    enum { DAY_MINUTES = 24 * 60 };
    int shortest = DAY_MINUTES, last = -DAY_MINUTES;
    for (int minute = 0; minute < 2 * DAY_MINUTES; minute++) {
        if ((cron->hours >> (minute / 60 % 24)) & (cron->minutes >> (minute % 60)) & 1) {
            shortest = MIN(shortest, minute - last);
            last = minute;
        }
    }
    return shortest * G_TIME_SPAN_MINUTE;
}

static Error *parse_jitter(const char *text, Cadence *cadence)
{
    cadence->jitter_us = MIN(cadence->period_us / 10, MAX_DEFAULT_JITTER_US);
    if (text)
        TRY(parse_span("jitter", text, &cadence->jitter_us));
    if (cadence->jitter_us > MAX_JITTER_US || cadence->jitter_us >= cadence->period_us)
        return error_new(
            ERROR_MISUSE,
            "--jitter must be at most 1h and less than the time between runs, not '%s'", text);
    return NULL;
}

static Error *parse_rounds(const json_t *settings, Cadence **ret)
{
    int64_t profile_us = 0;
    TRY(parse_span("duration", json_get_text_or(settings, "duration", "1m"), &profile_us));
    int64_t round_us = PROFILES_PER_ROUND * profile_us;
    *ret = g_memdup2(&(Cadence){round_us, .period_us = round_us, .profile_us = profile_us},
                     sizeof(Cadence));
    return NULL;
}

Error *cadence_parse(const json_t *settings, Cadence **ret)
{
    if (json_get_text(settings, "budget"))
        return parse_rounds(json_object_get(settings, "settings"), ret);
    const char *every = json_get_text(settings, "every"), *cron = json_get_text(settings, "cron"),
               *zone = json_get_text(settings, "timezone");
    if (!every == !cron)
        return error_hint(
            error_new(ERROR_MISUSE,
                      "a schedule needs either --every or --cron, or else --continuous"),
            "write it like --every 10m or --cron '0 3 * * *'");
    g_autoptr(Cadence) cadence = g_new0(Cadence, 1);
    TRY(time_zone_find(zone ?: "UTC", &cadence->zone));
    if (every) {
        TRY(parse_interval(every, cadence));
    } else {
        TRY(cron_parse(cron, &cadence->cron));
        cadence->period_us = shortest_gap_us(&cadence->cron);
    }
    TRY(parse_jitter(json_get_text(settings, "jitter"), cadence));
    *ret = g_steal_pointer(&cadence);
    return NULL;
}

int64_t cadence_first(const Cadence *cadence, int64_t now_us)
{
    return cadence->every_us ? now_us : cron_next(&cadence->cron, cadence->zone, now_us);
}

int64_t cadence_next(const Cadence *cadence, int64_t due_us, int64_t now_us)
{
    if (!cadence->every_us)
        return cron_next(&cadence->cron, cadence->zone, now_us);
    return now_us + cadence->every_us - (now_us - due_us) % cadence->every_us;
}

bool cadence_is_too_late(const Cadence *cadence, int64_t now_us)
{
    return !cadence->every_us &&
           cron_next(&cadence->cron, cadence->zone, now_us - MAX_LATENESS_US) > now_us;
}
