#include "lib/spec/preset.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/spec/spec.h"

static const struct {
    const char *name, *kind, *duration, *description;
} built_in[] = {
    {"memory-growing", "heap", NULL,
     "Memory keeps growing. Pauses the process for a snapshot of its objects. Take two some "
     "minutes apart: 'diff' names the types that grew, and 'roots' what holds them"},
    {"core-pinned", "cpu", "30s",
     "One core is pinned. Shows the methods that burn it; 'top --by thread' names the thread"},
    {"slow-requests", "timeline", "30s",
     "Requests are slow though the CPU is not full. Shows the longest stalls, and whether a lock, "
     "a collection or a wait caused each"},
    {"long-gc-pauses", "gc", "5m",
     "Collections pause the process for long. Lists each with its generation, reason and pause"},
    {"frequent-gc", "alloc", "30s",
     "Collections come all the time. Shows which methods allocate, and which types"},
    {"threads-stuck", "contention", "30s",
     "More threads bring no more throughput. Shows where they wait for locks"},
    {"exception-storm", "exceptions", "30s",
     "Errors or CPU jump with no change in load. Counts exceptions, caught ones too"},
};

json_t *presets_built_in(void)
{
    json_t *presets = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(built_in); i++)
        json_array_append_new(presets, json_pack("{ss ss s{ss*} ss sb}", "name", built_in[i].name,
                                                 "kind", built_in[i].kind, "options", "duration",
                                                 built_in[i].duration, "description",
                                                 built_in[i].description, "built_in", true));
    return presets;
}

json_t *preset_find_built_in(const char *name)
{
    g_autoptr(json_t) presets = presets_built_in();
    for (size_t i = 0; i < G_N_ELEMENTS(built_in); i++)
        if (strcmp(built_in[i].name, name) == 0)
            return json_incref(json_array_get(presets, i));
    return NULL;
}

Error *preset_check(const char *name, const char *kind, const Options *options)
{
    g_autoptr(json_t) taken = preset_find_built_in(name);
    if (taken || kind_find(name))
        return error_hint(error_new(ERROR_MISUSE, "'%s' is the name of a %s", name,
                                    taken ? "built-in preset" : "kind"),
                          "choose another name");
    g_autoptr(CaptureSpec) spec = NULL;
    g_autoptr(Error) for_running = spec_parse(kind, options, &spec);
    return for_running ? spec_parse_launch(kind, options, &spec) : NULL;
}

Error *preset_apply(const json_t *preset, Options *options)
{
    g_autoptr(Options) own = options_new();
    TRY(error_wrap(
        options_add_json(own, OPTION_GROUPS(spec_options), json_object_get(preset, "options")),
        "preset %s", json_get_text_or(preset, "name", "")));
    FOR_EACH_SPEC (option, OPTION_GROUPS(spec_options)) {
        json_t *values = json_object_get(own->values, option->name);
        if (values && option->repeats) /* the given ones last, since later arguments win */
            json_array_extend(values, json_object_get(options->values, option->name));
        if (values && (option->repeats || !options_has(options, option->name)))
            json_object_set(options->values, option->name, values);
    }
    return NULL;
}

Error *preset_unknown(const char *name)
{
    Error *error = error_new(ERROR_MISUSE, "unknown capture kind or preset '%.300s'", name);
    for (size_t i = 0; i < G_N_ELEMENTS(built_in); i++)
        if (text_resembles(name, built_in[i].name))
            return error_hint(error, "did you mean '%s'?", built_in[i].name);
    g_autoptr(GString) kinds = g_string_new(NULL);
    for (const CaptureKind *kind = capture_kinds; kind->name; kind++)
        text_list_add(kinds, kind->name);
    return error_hint(error, "the kinds are: %s; 'fleetprof preset list' shows the presets",
                      kinds->str);
}
