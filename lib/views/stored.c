#include "lib/views/stored.h"

#include <string.h>

#include "lib/base/units.h"

const OptionSpec range_options[] = {
    {"since", "TIME", "start of the history that a selector reads (default 24h, meaning ago)"},
    {"until", "TIME", "end of that history (default now)"},
    {0},
};

static const char *const prefixes[] = {
    [STORED_CAPTURE] = "capture:", [STORED_JOB] = "job:", [STORED_BASELINE] = "baseline:"};

static StoredType type_of(const char *source)
{
    for (size_t type = 0; type < G_N_ELEMENTS(prefixes); type++)
        if (g_str_has_prefix(source, prefixes[type]))
            return type;
    return STORED_SELECTION;
}

bool source_is_stored(const char *source)
{
    return type_of(source) != STORED_SELECTION || selector_is_likely(source);
}

void stored_source_free(StoredSource *source)
{
    if (!source)
        return;
    g_free(source->name);
    selector_free(source->selector);
    g_free(source->since);
    g_free(source->until);
    g_free(source);
}

/* An '@' also occurs in values, as in unit=worker@3.service; only "@TIME..TIME" is a range. */
static Error *split_range(StoredSource *source)
{
    char *at = strrchr(source->name, '@');
    char *dots = at ? strstr(at, "..") : NULL;
    if (!dots || strpbrk(at, "\"'`},="))
        return NULL;
    source->since = g_strndup(at + 1, dots - at - 1);
    source->until = g_strdup(dots + 2);
    *at = '\0';
    int64_t unused;
    return error_wrap(time_parse(source->since, 0, &unused)
                          ?: time_parse(source->until, 0, &unused),
                      "in the range after '@'");
}

Error *stored_source_parse(const char *text, StoredSource **ret)
{
    g_autoptr(StoredSource) source = g_new0(StoredSource, 1);
    source->type = type_of(text);
    if (source->type == STORED_SELECTION) {
        source->name = g_strdup(text);
        TRY(split_range(source));
        TRY(selector_parse(source->name, &source->selector));
    } else {
        source->name = g_strstrip(g_strdup(text + strlen(prefixes[source->type])));
        if (!*source->name)
            return error_new(ERROR_MISUSE, "nothing follows '%s' (an unset shell variable?)", text);
    }
    *ret = g_steal_pointer(&source);
    return NULL;
}

Error *stored_source_pin(const char *text, char **ret)
{
    g_autoptr(StoredSource) source = NULL;
    TRY(stored_source_parse(text, &source));
    if (!source->since) {
        *ret = g_strdup(text);
        return NULL;
    }
    g_autofree char *since = NULL;
    g_autofree char *until = NULL;
    TRY(time_pin(source->since, &since));
    TRY(time_pin(source->until, &until));
    *ret = g_strdup_printf("%s@%s..%s", source->name, since, until);
    return NULL;
}
