#include "lib/spec/standing.h"

#include "lib/base/units.h"

const OptionSpec standing_options[] = {
    {"when", "CONDITION", "what fires it; of several, any one does", .repeats = true},
    {0},
};

static const struct {
    const char *option, *instead;
} unfit[] = {
    {"duration", "--before and --after say how long a capture is, and --expires a trigger"},
    {"manual", "drive a capture by hand with 'fleetprof capture --manual'"},
    {"start-on", "name its conditions with --when"},
};

bool standing_offers(const char *option)
{
    for (size_t i = 0; i < G_N_ELEMENTS(unfit); i++)
        if (g_str_equal(option, unfit[i].option))
            return false;
    return !g_strv_contains((const char *[]){"stop-on", "malloc", "all-allocations", NULL}, option);
}

static Error *refuse_unfit_options(const Options *options)
{
    for (size_t i = 0; i < G_N_ELEMENTS(unfit); i++)
        if (options_has(options, unfit[i].option))
            return error_hint(error_new(ERROR_MISUSE, "a trigger takes no --%s", unfit[i].option),
                              "%s", unfit[i].instead);
    return NULL;
}

Error *standing_spec_parse(const char *kind, Options *options, CaptureSpec **ret)
{
    TRY(refuse_unfit_options(options));
    if (!options_has(options, "when") && !options_has(options, "stop-on"))
        return error_hint(error_new(ERROR_MISUSE, "a trigger needs a condition"),
                          "add one like --when 'cpu>80%%'");
    for (size_t i = 0; i < options_count(options, "when"); i++)
        TRY(options_add(options, OPTION_GROUPS(spec_options), "stop-on",
                        options_nth(options, "when", i)));
    return spec_parse(kind, options, ret);
}

json_t *standing_settings(const CaptureSpec *spec)
{
    json_t *settings = spec_settings(spec);
    json_object_del(settings, "duration");
    return settings;
}

json_t *standing_plain_settings(const json_t *settings)
{
    json_t *plain = json_copy((json_t *)settings);
    g_auto(GStrv) names = g_strsplit(TRIGGER_OPTIONS, " ", 0);
    for (char **name = names; *name; name++)
        json_object_del(plain, *name);
    return plain;
}

static Error *parse_span(const json_t *body, const char *member, const char *option,
                         const char *fallback, int64_t *ret_ms)
{
    const json_t *given = json_object_get(body, member);
    if (given && !json_is_null(given) && !json_is_string(given))
        return error_new(ERROR_MISUSE, "'%s' must be a duration, as text", member);
    const char *text = json_string_value(given) ?: fallback;
    int64_t ns = 0;
    if (text)
        TRY(error_wrap(duration_parse(text, &ns), "--%s", option));
    if (text && ns < NS_PER_S)
        return error_new(ERROR_MISUSE, "--%s must be at least 1s, not '%s'", option, text);
    *ret_ms = ns / NS_PER_MS;
    return NULL;
}

Error *standing_limits_parse(const json_t *body, StandingLimits *ret)
{
    const json_t *limit = json_object_get(body, "fleet_limit");
    StandingLimits limits = {json_integer_value(limit)};
    if (limit && !json_is_null(limit) &&
        (limits.fleet_limit < 1 || limits.fleet_limit > MAX_FLEET_LIMIT))
        return error_new(ERROR_MISUSE, "--fleet-limit must be a whole number from 1 to %d",
                         MAX_FLEET_LIMIT);
    TRY(parse_span(body, "fleet_window", "fleet-window",
                   limits.fleet_limit ? DEFAULT_FLEET_WINDOW : NULL, &limits.fleet_window_ms));
    if (limits.fleet_window_ms && !limits.fleet_limit)
        return error_new(ERROR_MISUSE, "--fleet-window needs --fleet-limit");
    limits.expires_at_us = time_from_rfc3339(json_get_text(body, "expires"));
    if (!limits.expires_at_us)
        TRY(parse_span(body, "expires", "expires", NULL, &limits.expires_ms));
    *ret = limits;
    return NULL;
}
