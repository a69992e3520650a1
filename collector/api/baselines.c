/* Routes that set, list and remove baselines. */
#include "collector/store/baselines.h"
#include "collector/api/route.h"
#include "collector/ingest/selection.h"
#include "lib/views/stored.h"

/* `captures` gets each capture once, as NewBaseline has them, under its id. */
static Error *add_source(const Request *request, const char *source, json_t *report,
                         json_t *captures)
{
    g_autoptr(json_t) rows = NULL;
    TRY(selection_find(request->api->store, source, "cpu", request->options, report, &rows));
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        const char *id = json_get_text(row, "id");
        json_object_set_new(captures, id,
                            json_pack("{ss ss*}", "id", id, "part", json_get_text(row, "part")));
    }
    return NULL;
}

static Error *find_captures(const Request *request, json_t *report, json_t *list)
{
    const json_t *sources = json_object_get(request->body, "source");
    g_autoptr(json_t) captures = json_object();
    for (size_t i = 0; i < MAX(json_array_size(sources), 1); i++) {
        if (!json_nth_text(sources, i))
            return error_new(ERROR_MISUSE, "the body needs 'source' as a string, or several");
        TRY(add_source(request, json_nth_text(sources, i), report, captures));
    }
    const char *id;
    json_t *capture;
    json_object_foreach (captures, id, capture)
        json_array_append(list, capture);
    return NULL;
}

static Error *set_baseline(Request *request)
{
    g_autoptr(json_t) report = json_pack("{s[]}", "warnings");
    g_autoptr(json_t) captures = json_array();
    NewBaseline baseline = {
        request_name(request, 0), json_nth_text(json_object_get(request->body, "source"), 0),
        request->principal->name, captures, json_get_flag(request->body, "replace")};
    TRY(check_name("baseline", baseline.name));
    TRY(request_check_members(request, (const char *[]){"source", "title", "replace", NULL}));
    TRY(request_text(request, "title", false, &baseline.source));
    TRY(find_captures(request, report, captures));
    TRY(store_set_baseline(request->api->store, &baseline, &request->answer));

    json_t *warnings = json_object_get(report, "warnings");
    json_object_set(request->answer, "warnings", warnings);
    if (json_get_text(request->answer, "expires_at"))
        json_append_once(warnings, "a ceiling applies: its captures expire from %s on",
                         json_get_text(request->answer, "expires_at"));
    g_autofree char *subject = g_strconcat("baseline:", baseline.name, NULL);
    return request_audit(request, "baseline.set", subject,
                         json_pack("{ss sO sO}", "source", baseline.source, "captures",
                                   json_object_get(request->answer, "captures"), "replaced",
                                   json_object_get(request->answer, "replaced")));
}

static Error *list_baselines(Request *request)
{
    Page page;
    return request_page(request, &page)
               ?: store_list_baselines(request->api->store, &page, &request->answer);
}

static Error *show_baseline(Request *request)
{
    return store_get_baseline(request->api->store, request_name(request, 0), &request->answer);
}

static Error *remove_baseline(Request *request)
{
    const char *name = request_name(request, 0);
    g_autofree char *subject = g_strconcat("baseline:", name, NULL);
    return store_remove_baseline(request->api->store, name, request_consent(request),
                                 &request->answer)
               ?: request_audit_change(request, "baseline.rm", subject);
}

const Route baseline_routes[] = {
    {"GET", API_ROOT "/baselines", READERS, list_baselines, "List baselines",
     OPTION_GROUPS(page_options)},
    {"GET", API_ROOT "/baselines/{name}", READERS, show_baseline,
     "A baseline, with the SHA-256 of each file that it was made from"},
    {"PUT", API_ROOT "/baselines/{name}", IMPORTERS, set_baseline,
     "Freeze the profiles of a source, or of an array of sources, under a name",
     OPTION_GROUPS(range_options), "{source, title?, replace?}"},
    {"DELETE", API_ROOT "/baselines/{name}", ROLE_ADMIN, remove_baseline, "Remove a baseline",
     OPTION_GROUPS(consent_options)},
    {0},
};
