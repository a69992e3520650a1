#include "lib/spec/continuous.h"

#include <string.h>

#include "lib/spec/spec.h"

#define DEFAULT_RATE "19" /* prime, so in step with no timer */
#define DEFAULT_PERIOD "1m"
#define MIN_BUDGET_PERCENT 0.01

Error *continuous_complete(const char *kind, Options *options)
{
    if (!g_strv_contains((const char *[]){"cpu", "wall", NULL}, kind))
        return error_hint(
            error_new(ERROR_MISUSE, "--continuous takes the kind cpu or wall, not %s", kind),
            "repeat other kinds with --every");
    FOR_EACH_SPEC (option, OPTION_GROUPS(spec_options))
        if (options_has(options, option->name) &&
            !g_strv_contains((const char *[]){"duration", "buffer", "engine", "rate", NULL},
                             option->name))
            return error_new(ERROR_MISUSE, "--continuous keeps only stacks, and takes no --%s",
                             option->name);
    if (!options_has(options, "duration"))
        TRY(options_add(options, OPTION_GROUPS(spec_options), "duration", DEFAULT_PERIOD));
    if (!options_has(options, "rate") && g_strcmp0(options_text(options, "engine"), "runtime") != 0)
        TRY(options_add(options, OPTION_GROUPS(spec_options), "rate", DEFAULT_RATE));
    return NULL;
}

Error *budget_parse(const char *text, uint32_t *ret_ppm)
{
    char *end;
    double percent = g_ascii_strtod(text, &end);
    if (end != text + strspn(text, "0123456789.") || strcmp(end, "%") != 0 ||
        percent < MIN_BUDGET_PERCENT || percent > 100)
        return error_new(ERROR_MISUSE, "--budget must be from %g%% to 100%%, not '%.100s'",
                         MIN_BUDGET_PERCENT, text);
    *ret_ppm = (uint32_t)(percent * 1e4 + 0.5);
    return NULL;
}

Error *continuous_check_schedule(const json_t *request, bool *ret_continuous)
{
    static const char *const timed[] = {"every",  "cron",        "timezone",
                                        "jitter", "max_targets", "parallel"};
    const json_t *flag = json_object_get(request, "continuous");
    const char *budget = json_get_text(request, "budget");
    if (flag && !json_is_boolean(flag) && !json_is_null(flag))
        return error_new(ERROR_MISUSE, "'continuous' must be true or false");
    *ret_continuous = json_is_true(flag);
    if (!*ret_continuous)
        return budget ? error_new(ERROR_MISUSE, "--budget needs --continuous") : NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(timed); i++) {
        g_autofree char *option = g_strdelimit(g_strdup(timed[i]), "_", '-');
        if (json_get_text(request, timed[i]) || json_get_integer(request, timed[i]))
            return error_new(ERROR_MISUSE,
                             "--continuous profiles every match all the time, and takes no --%s",
                             option);
    }
    return budget_parse(budget ?: DEFAULT_BUDGET, &(uint32_t){0});
}
