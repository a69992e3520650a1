#include "lib/spec/kernel.h"

#include <string.h>

static bool is_event_name(const char *name)
{
    return strcmp(name, KERNEL_EVENT_FAULTS) == 0 || strcmp(name, KERNEL_EVENT_SWITCHES) == 0 ||
           g_regex_match_simple("^[\\w-]{1,64}:\\w{1,64}\\z", name, G_REGEX_RAW, 0);
}

static Error *parse_events(const Options *options, KernelSpec *spec)
{
    g_autoptr(GPtrArray) events = g_ptr_array_new_null_terminated(1, g_free, true);
    for (size_t i = 0; i < options_count(options, "kernel-events"); i++) {
        const char *list = options_nth(options, "kernel-events", i);
        g_auto(GStrv) names = g_strsplit(*list ? list : " ", ",", 0);
        for (char **name = names; *name; name++) {
            if (!is_event_name(g_strstrip(*name)))
                return error_hint(
                    error_new(ERROR_MISUSE, "--kernel-events: '%s' is no event", *name),
                    "give " KERNEL_EVENT_FAULTS ", " KERNEL_EVENT_SWITCHES
                    " or tracepoints such as block:block_rq_issue, between commas");
            if (!g_ptr_array_find_with_equal_func(events, *name, g_str_equal, NULL))
                g_ptr_array_add(events, g_strdup(*name));
            if (events->len > MAX_KERNEL_EVENTS)
                return error_new(ERROR_MISUSE, "--kernel-events takes at most %d events",
                                 MAX_KERNEL_EVENTS);
        }
    }
    spec->events = events->len ? g_strdupv((char **)events->pdata) : NULL;
    return NULL;
}

Error *kernel_spec_parse(const Options *options, KernelSpec *spec)
{
    spec->malloc = options_has(options, "malloc");
    spec->host_wide = options_has(options, "host-wide");
    spec->only_text = g_strdup(options_text(options, "only"));
    if (spec->only_text && !spec->host_wide)
        return error_new(ERROR_MISUSE, "--only chooses among the processes of --host-wide");
    if (spec->only_text)
        TRY(error_wrap(selector_parse(spec->only_text, &spec->only), "--only"));
    return parse_events(options, spec);
}

void kernel_spec_clear(KernelSpec *spec)
{
    g_strfreev(spec->events);
    selector_free(spec->only);
    g_free(spec->only_text);
}

void kernel_spec_settings(const KernelSpec *spec, json_t *settings)
{
    g_autofree char *events = spec->events ? g_strjoinv(",", spec->events) : NULL;
    if (events)
        json_object_set_new(settings, "kernel-events", json_text(events));
    if (spec->malloc)
        json_object_set_new(settings, "malloc", json_text("true"));
    if (spec->host_wide)
        json_object_set_new(settings, "host-wide", json_text("true"));
    if (spec->only_text)
        json_object_set_new(settings, "only", json_text(spec->only_text));
}
