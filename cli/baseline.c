/* baseline set, list and rm. */
#include <inttypes.h>

#include "cli/consent.h"
#include "cli/history.h"
#include "cli/remote.h"
#include "lib/base/text.h"
#include "lib/views/stored.h"

static Error *import_source(HttpClient *client, const char *path, json_t *sources, json_t *report)
{
    g_autoptr(json_t) details = json_object();
    TRY(history_import(client, path, details, report));
    const json_t *captures = json_object_get(report, "captures");
    const json_t *capture = json_array_get(captures, json_array_size(captures) - 1);
    if (g_strcmp0(json_get_text(capture, "state"), "expired") == 0)
        return error_hint(error_new(ERROR_CONFLICT, "%s is already past retention", path),
                          "import it with --ttl or --time, and set the baseline from the capture");
    json_array_append_new(sources, json_sprintf("capture:%s", json_get_text_or(capture, "id", "")));
    return NULL;
}

static Error *ignore_part(const Profile *part, void *context)
{
    return NULL;
}

/* A directory means the same files as it does to a view, and its other files are not sent. */
static Error *import_entry(HttpClient *client, const char *path, json_t *sources, json_t *report)
{
    g_autoptr(Error) error =
        file_resolver()->read(file_resolver(), path, &(ReadOptions){0}, ignore_part, NULL, report);
    if (!error || error->code != ERROR_BAD_DATA)
        return import_source(client, path, sources, report);
    json_append_once(json_object_get(report, "warnings"), "skipped a file: %s", error->message);
    return NULL;
}

static Error *find_sources(HttpClient *client, const char *source, json_t *sources, json_t *report)
{
    if (is_remote_source(source)) {
        g_autofree char *pinned = NULL;
        TRY(stored_source_pin(source, &pinned));
        json_array_append_new(sources, json_text(pinned));
        return NULL;
    }
    if (!g_file_test(source, G_FILE_TEST_IS_DIR))
        return import_source(client, source, sources, report);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    TRY(source_list_directory(source, paths));
    for (unsigned i = 0; i < paths->len; i++)
        if (g_file_test(paths->pdata[i], G_FILE_TEST_IS_REGULAR))
            TRY(import_entry(client, paths->pdata[i], sources, report));
    return json_array_size(sources) ? NULL
                                    : error_new(ERROR_NOT_FOUND, "%s holds no profile", source);
}

static Error *set_baseline(Invocation *invocation)
{
    const Options *options = invocation->options;
    const char *source = options_argument(options, 1);
    g_autofree char *path = NULL;
    g_autoptr(HttpClient) client = NULL;
    g_autoptr(json_t) query = json_object();
    TRY(command_path(invocation, "baselines", "baseline:", "", &path));
    TRY(query_add_time(query, options, "since") ?: query_add_time(query, options, "until"));
    TRY(connection_open(invocation, &client));

    g_autoptr(json_t) body = json_pack("{s[] so sb}", "source", "title", json_text(source),
                                       "replace", options_has(options, "replace"));
    g_autoptr(json_t) imported = json_pack("{s[] s[]}", "captures", "warnings");
    TRY(find_sources(client, source, json_object_get(body, "source"), imported));
    g_autoptr(json_t) baseline = NULL;
    TRY(http_send(client,
                  &(HttpRequest){"PUT", path, query, body, .patience_s = RETENTION_PATIENCE_S},
                  &baseline));
    json_array_extend(json_object_get(baseline, "warnings"), json_object_get(imported, "warnings"));
    int64_t count = json_get_integer(baseline, "captures");
    command_confirm(invocation, baseline, "baseline:%s holds %" PRId64 " capture%s.",
                    json_get_text_or(baseline, "name", ""), count, text_plural(count));
    return NULL;
}

static Error *list_baselines(Invocation *invocation)
{
    g_autoptr(json_t) query = json_object();
    return connection_print_list(invocation, "/baselines", query, 0);
}

static Error *remove_baseline(Invocation *invocation)
{
    g_autofree char *path = NULL;
    TRY(command_path(invocation, "baselines", "baseline:", "", &path));
    return consent_call(invocation, (HttpRequest){"DELETE", path}, "The baseline is removed");
}

static const OptionSpec set_options[] = {
    {"replace", NULL, "replace a baseline of that name that has other captures"},
    {0},
};

static const Column baseline_columns[] = {
    {"NAME", "name"},
    {"KIND", "kind"},
    {"CAPTURES", "captures", CELL_NUMBER},
    {"FROM", "since", CELL_TIME},
    {"TO", "until", CELL_TIME},
    {"SIZE", "bytes", CELL_BYTES},
    {"EXPIRES", "expires_at", CELL_TIME, .optional = true},
    {"SET BY", "created_by"},
    {"SOURCE", "source"},
    {NULL, "created_at", CELL_TIME},
    {NULL, "expired", CELL_NUMBER},
    {0},
};

static const Table baseline_table = {"baselines", baseline_columns, "There are no baselines."};

const Command baseline_commands[] = {
    {"baseline set", "NAME SOURCE", 2, 2, "Freeze the profiles of a source under a name",
     .details =
         "Any view then reads it as baseline:NAME. It has its own copy of the profiles, which\n"
         "only a retention ceiling expires. Files are imported first.\n",
     .examples = "fleetprof baseline set orders-1.4 service=orders,version=1.4 --since 7d",
     .options = OPTION_GROUPS(set_options, range_options), .run = set_baseline},
    {"baseline list", "", 0, 0, "List baselines", .table = &baseline_table, .run = list_baselines},
    {"baseline rm", "NAME", 1, 1, "Remove a baseline", .options = OPTION_GROUPS(consent_options),
     .run = remove_baseline},
    {0},
};
