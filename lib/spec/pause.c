#include "lib/spec/pause.h"

#include <inttypes.h>
#include <string.h>

#include "lib/spec/spec.h"

const OptionSpec pause_host_options[] = {
    {"drain-hook", "COMMAND", "a shell command to run before a heap or dump pauses a process"},
    {"resume-hook", "COMMAND", "one to run afterwards, whatever happened"},
    {"hook-timeout", "D", "how long a hook may take (default 1m)"},
    {"dump-directory", "DIR", "where a process writes its dump, as it sees it (default: TMPDIR)"},
    {0},
};

const OptionSpec pause_dry_options[] = {
    {"dry-run", NULL, "heap, dump: only estimate the pause and the size"},
    {0},
};

const char *const dump_type_names[] = {"mini", "with-heap", "triage", "full", NULL};

Error *pause_spec_parse(const Options *options, PauseSpec *ret)
{
    PauseSpec pause = {.force = options_has(options, "force"),
                       .size_buffer = !options_has(options, "buffer")};
    int index = DUMP_WITH_HEAP - DUMP_MINI;
    TRY(options_integer(options, "max-nodes", 1, INT32_MAX, &pause.max_nodes));
    TRY(options_choice(options, "dump-type", dump_type_names, &index));
    pause.dump_type = DUMP_MINI + index;
    pause.heap_graph = options_has(options, "heap-graph");
    if (pause.heap_graph && pause.dump_type != DUMP_WITH_HEAP && pause.dump_type != DUMP_FULL)
        return error_hint(error_new(ERROR_MISUSE, "a %s dump has no heap to make a graph of",
                                    dump_type_names[index]),
                          "leave out --dump-type, or --heap-graph");
    *ret = pause;
    return NULL;
}

void pause_spec_settings(const PauseSpec *pause, const char *kind, json_t *settings)
{
    if (strcmp(kind, "dump") == 0)
        json_object_set_new(settings, "dump-type",
                            json_string(dump_type_names[pause->dump_type - DUMP_MINI]));
    if (pause->max_nodes)
        json_object_set_new(settings, "max-nodes", json_sprintf("%" PRId64, pause->max_nodes));
    if (pause->heap_graph)
        json_object_set_new(settings, "heap-graph", json_string("true"));
    if (pause->force)
        json_object_set_new(settings, "force", json_string("true"));
    if (pause->size_buffer)
        json_object_del(settings, "buffer");
}

bool settings_pause_target(const char *kind, const json_t *settings)
{
    g_autoptr(Options) options = options_new();
    g_autoptr(CaptureSpec) spec = NULL;
    g_autoptr(Error) invalid = options_add_json(options, OPTION_GROUPS(spec_options), settings)
                                   ?: spec_parse(kind, options, &spec);
    return !invalid && spec_pauses(spec);
}
