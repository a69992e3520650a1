/* baseline set, list and rm. */
#include <inttypes.h>

#include "cli/consent.h"
#include "cli/history.h"
#include "cli/remote.h"
#include "lib/base/text.h"
#include "lib/formats/unpack.h"
#include "lib/views/stored.h"
#include "lib/wire/secret.h"

/* The files that a baseline is to be made from. */
typedef struct {
    GPtrArray *paths;
    Input *only; /* a source that is no directory stays open, since a pipe reads only once */
} Files;

static void files_clear(Files *files)
{
    g_ptr_array_unref(files->paths);
    input_free(files->only);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Files, files_clear)

static Error *ignore_part(const Profile *part, void *context)
{
    return NULL;
}

/* A directory means the same files as it does to a view, and its other files are not sent. */
static Error *find_files(const char *source, Files *files, json_t *report)
{
    if (!g_file_test(source, G_FILE_TEST_IS_DIR)) {
        g_ptr_array_add(files->paths, g_strdup(source));
        return input_open(source, &files->only);
    }
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(g_free);
    TRY(source_list_directory(source, entries));
    for (unsigned i = 0; i < entries->len; i++) {
        const char *path = entries->pdata[i];
        if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
            continue;
        g_autoptr(Error) error = file_resolver()->read(file_resolver(), path, &(ReadOptions){0},
                                                       ignore_part, NULL, report);
        if (error && error->code == ERROR_BAD_DATA)
            json_append_once(json_object_get(report, "warnings"), "skipped a file: %s",
                             error->message);
        else
            g_ptr_array_add(files->paths, g_strdup(path));
    }
    return files->paths->len ? NULL : error_new(ERROR_NOT_FOUND, "%s holds no profile", source);
}

static void count_digest(json_t *counts, const char *digest, int change)
{
    int64_t count = json_get_integer(counts, digest) + change;
    if (count)
        json_object_set_new(counts, digest, json_integer(count));
    else
        json_object_del(counts, digest);
}

static Error *for_each_trace(const Files *files, MemberVisitor *visit, void *context)
{
    for (unsigned i = 0; i < files->paths->len; i++) {
        g_autoptr(Input) opened = NULL;
        if (!files->only)
            TRY(input_open(files->paths->pdata[i], &opened));
        TRY(bundle_for_each(files->only ?: opened, files->paths->pdata[i], visit, context));
    }
    return NULL;
}

static Error *match_trace(const Input *trace, const char *name, void *unmatched)
{
    g_autofree char *digest = NULL;
    TRY(sha256_of_file(trace->fd, &digest, &(uint64_t){0}));
    count_digest(unmatched, digest, -1);
    return NULL;
}

static Error *holds_just(const json_t *baseline, const Files *files, bool *ret)
{
    g_autoptr(json_t) unmatched = json_object();
    const json_t *held = json_object_get(baseline, "sha256");
    for (size_t i = 0; i < json_array_size(held); i++)
        count_digest(unmatched, json_nth_text(held, i) ?: "", 1);
    TRY(for_each_trace(files, match_trace, unmatched));
    *ret = json_object_size(unmatched) == 0;
    return NULL;
}

typedef struct {
    HttpClient *client;
    json_t *sources, *report;
} Batch;

static Error *import_trace(const Input *trace, const char *name, void *context)
{
    const Batch *batch = context;
    g_autoptr(json_t) details = json_object();
    TRY(history_import(batch->client, name, trace, details, batch->report));
    const json_t *captures = json_object_get(batch->report, "captures");
    const json_t *capture = json_array_get(captures, json_array_size(captures) - 1);
    if (g_strcmp0(json_get_text(capture, "state"), "expired") == 0)
        return error_hint(error_new(ERROR_CONFLICT, "%s is already past retention", name),
                          "import it with --ttl or --time, and set the baseline from the capture");
    json_array_append_new(batch->sources,
                          json_sprintf("capture:%s", json_get_text_or(capture, "id", "")));
    return NULL;
}

/* Nothing is imported for a baseline that has these files already, or that will be refused. */
static Error *add_files(HttpClient *client, const char *path, const char *source, json_t *body,
                        json_t *report)
{
    g_auto(Files) files = {g_ptr_array_new_with_free_func(g_free)};
    TRY(find_files(source, &files, report));
    g_autoptr(json_t) old = NULL;
    g_autoptr(Error) absent = http_call(client, "GET", path, NULL, &old);
    if (absent && absent->code != ERROR_NOT_FOUND)
        return g_steal_pointer(&absent);
    bool same = false;
    if (!absent)
        TRY(holds_just(old, &files, &same));

    json_t *sources = json_object_get(body, "source");
    const char *name = json_get_text_or(old, "name", "");
    if (same) {
        json_array_append_new(sources, json_sprintf("baseline:%s", name));
        return NULL;
    }
    if (!absent && !json_get_flag(body, "replace"))
        return error_hint(
            error_new(ERROR_CONFLICT, "the baseline '%s' exists, with other captures", name),
            "--replace replaces it");
    return for_each_trace(&files, import_trace, &(Batch){client, sources, report});
}

static Error *add_stored(const char *source, json_t *body)
{
    g_autofree char *pinned = NULL;
    TRY(stored_source_pin(source, &pinned));
    json_array_append_new(json_object_get(body, "source"), json_text(pinned));
    return NULL;
}

static Error *set_baseline(Invocation *invocation)
{
    const Options *options = invocation->options;
    const char *source = options_argument(options, 1);
    g_autofree char *path = NULL;
    g_autoptr(HttpClient) client = NULL;
    g_autoptr(json_t) query = json_object();
    TRY(command_path(invocation, "baselines", "baseline:", "", &path));
    TRY(query_add_range(query, options));
    TRY(connection_open(invocation, &client));

    g_autoptr(json_t) body = json_pack("{s[] so sb}", "source", "title", json_text(source),
                                       "replace", options_has(options, "replace"));
    g_autoptr(json_t) imported = json_pack("{s[] s[]}", "captures", "warnings");
    TRY(is_remote_source(source) ? add_stored(source, body)
                                 : add_files(client, path, source, body, imported));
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
     .details = "Any view then reads it as baseline:NAME. It has its own copy of the profiles,\n"
                "which only a retention ceiling expires. Files are imported first.\n",
     .examples = "fleetprof baseline set orders-1.4 service=orders,version=1.4 --since 7d",
     .options = OPTION_GROUPS(set_options, range_options), .run = set_baseline},
    {"baseline list", "", 0, 0, "List baselines", .table = &baseline_table, .run = list_baselines},
    {"baseline rm", "NAME", 1, 1, "Remove a baseline", .options = OPTION_GROUPS(consent_options),
     .run = remove_baseline},
    {0},
};
