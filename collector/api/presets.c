/* Routes for presets. */
#include "collector/store/presets.h"

#include <string.h>

#include "collector/api/jobs.h"
#include "lib/spec/preset.h"
#include "lib/spec/spec.h"

enum { MAX_DESCRIPTION_BYTES = 1000 };

static Error *list_presets(Request *request)
{
    Page page;
    return request_page(request, &page)
               ?: store_list_presets(request->api->store, &page, &request->answer);
}

static Error *show_preset(Request *request)
{
    return store_get_preset(request->api->store, request_name(request, 0), &request->answer);
}

static Error *set_preset(Request *request)
{
    const char *name = request_name(request, 0), *kind = NULL, *description = NULL;
    g_autoptr(Options) options = options_new();
    TRY(check_name("preset", name));
    TRY(request_check_members(request, (const char *[]){"kind", "options", "description", NULL}));
    TRY(request_text(request, "description", false, &description));
    if (description && strlen(description) > MAX_DESCRIPTION_BYTES)
        return error_new(ERROR_MISUSE, "a description has at most %d bytes", MAX_DESCRIPTION_BYTES);
    TRY(request_kind(request, options, &kind));
    TRY(preset_check(name, kind, options));

    g_autoptr(json_t) preset =
        json_pack("{ss ss so ss? ss}", "name", name, "kind", kind, "options",
                  options_to_json(options, OPTION_GROUPS(spec_options)), "description", description,
                  "set_by", request->principal->name);
    TRY(store_set_preset(request->api->store, preset));
    return request_audit(request, "preset.set", name, json_copy(request->body))
               ?: show_preset(request);
}

static Error *remove_preset(Request *request)
{
    const char *name = request_name(request, 0);
    TRY(store_remove_preset(request->api->store, name));
    request->answer = json_pack("{ss}", "removed", name);
    return request_audit(request, "preset.rm", name, NULL);
}

const Route preset_routes[] = {
    {"GET", API_ROOT "/presets", READERS, list_presets, "List presets, the built-in ones first",
     OPTION_GROUPS(page_options)},
    {"GET", API_ROOT "/presets/{name}", READERS, show_preset,
     "A preset, whose name can stand for the kind of a job or schedule"},
    {"PUT", API_ROOT "/presets/{name}", ROLE_ADMIN, set_preset, "Create or replace a preset",
     .body = "{kind, options?, description?}"},
    {"DELETE", API_ROOT "/presets/{name}", ROLE_ADMIN, remove_preset, "Remove a preset"},
    {0},
};
