#include "lib/spec/pause.h"

#include <inttypes.h>
#include <string.h>

enum { KEYWORD_HEAP_DUMP = 0x100000, KEYWORD_HEAP_COLLECT = 0x800000 };

/* In the order of DumpType. */
static const char *const dump_type_names[] = {"mini", "with-heap", "triage", "full", NULL};

Error *pause_spec_parse(const Options *options, PauseSpec *ret)
{
    PauseSpec pause = {.force = options_has(options, "force"),
                       .size_buffer = !options_has(options, "buffer")};
    int index = DUMP_WITH_HEAP - DUMP_MINI;
    TRY(options_integer(options, "max-nodes", 1, INT32_MAX, &pause.max_nodes));
    TRY(options_choice(options, "dump-type", dump_type_names, &index));
    pause.dump_type = DUMP_MINI + index;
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
    if (pause->force)
        json_object_set_new(settings, "force", json_string("true"));
    if (pause->size_buffer)
        json_object_del(settings, "buffer");
}

bool keywords_walk_heap(const char *provider, uint64_t keywords)
{
    return g_ascii_strcasecmp(provider, "Microsoft-Windows-DotNETRuntime") == 0 &&
           (keywords & (KEYWORD_HEAP_DUMP | KEYWORD_HEAP_COLLECT));
}
