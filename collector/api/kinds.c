/* The route that says what can be captured, so that no client needs a list of its own. */
#include "collector/api/route.h"
#include "lib/base/describe.h"
#include "lib/spec/spec.h"

/* A job launches nothing, and --all-allocations needs a launch. */
static json_t *options_of(const CaptureKind *kind)
{
    json_t *options = json_array();
    FOR_EACH_SPEC (option, OPTION_GROUPS(spec_options))
        if (kind_takes(kind, option->name) && !g_str_equal(option->name, "all-allocations"))
            json_array_append_new(options, describe_option(option));
    return options;
}

static Error *list_kinds(Request *request)
{
    json_t *kinds = json_array();
    for (const CaptureKind *kind = capture_kinds; kind->name; kind++)
        json_array_append_new(kinds, json_pack("{ss ss sb so}", "name", kind->name, "summary",
                                               kind->summary, "pauses", kind->pauses, "options",
                                               options_of(kind)));
    request->answer = json_pack("{so}", "kinds", kinds);
    return NULL;
}

const Route kind_routes[] = {
    {"GET", API_ROOT "/kinds", READERS, list_kinds,
     "List the kinds of capture, each with the options that it takes"},
    {0},
};
