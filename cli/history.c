/* captures, import, link and note. */
#include "cli/history.h"

#include <string.h>

#include "cli/get.h"
#include "lib/base/input.h"
#include "lib/base/log.h"
#include "lib/base/loop.h"
#include "lib/base/text.h"
#include "lib/dotnet/dump.h"
#include "lib/formats/unpack.h"
#include "lib/wire/secret.h"
#include "lib/wire/upload.h"

enum { UPLOAD_ATTEMPTS = 4, MAX_POLL_MS = 500 };

static Error *list_captures(Invocation *invocation)
{
    const Options *options = invocation->options;
    int64_t limit = 25;
    g_autoptr(json_t) query = json_object();
    TRY(options_integer(options, "limit", 0, INT32_MAX, &limit));
    TRY(query_add_selector(query, options));
    TRY(query_add_range(query, options));
    if (options_has(options, "contains"))
        json_object_set_new(query, "contains", json_text(options_text(options, "contains")));
    return connection_print_list(invocation, "/captures", query, limit);
}

static Error *send_file(HttpClient *client, const char *path, const Input *input, const char *id,
                        json_t *stated)
{
    g_autoptr(json_t) details = json_copy(stated);
    if (input->size == 0)
        return error_new(ERROR_BAD_DATA, "%s is empty", path);
    g_autofree char *name = g_path_get_basename(strcmp(path, "-") == 0 ? "stdin" : path);
    json_object_set_new(details, "file_name", json_text(name));
    /* Unreadable, but kept, and so in need of the ceiling for dumps. */
    if (dump_is_core(input) || dump_is_packed_core(input))
        json_object_set_new(details, "kind", json_string("dump"));

    for (unsigned attempt = 1;; attempt++) {
        g_autoptr(Error) error = upload_file(client, id, input->fd, details);
        if (!error || error->code != ERROR_UNAVAILABLE || attempt == UPLOAD_ATTEMPTS)
            return error_wrap(g_steal_pointer(&error), "importing %s", path);
        int64_t asked_ms = http_retry_after_ms(client);
        if (asked_ms)
            log_warn("the collector cannot take the file yet, will retry", "error", error->message);
        g_usleep((asked_ms ?: backoff_ms(attempt, 2000)) * 1000);
    }
}

static Error *await_ingest(HttpClient *client, const char *id, json_t **ret)
{
    g_autofree char *path = http_path("captures", id, "");
    for (int64_t pause_ms = 5;; pause_ms = MIN(2 * pause_ms, MAX_POLL_MS)) {
        g_autoptr(json_t) capture = NULL;
        g_autoptr(Error) error = http_call(client, "GET", path, NULL, &capture);
        if (error && error->code == ERROR_NOT_FOUND)
            capture =
                json_pack("{ss ss ss}", "id", id, "state", "expired", "error", error->message);
        else if (error)
            return error_wrap(g_steal_pointer(&error), "waiting for capture %s, which is uploaded",
                              id);
        if (g_strcmp0(json_get_text(capture, "state"), "ingesting") != 0) {
            *ret = g_steal_pointer(&capture);
            return NULL;
        }
        g_usleep(pause_ms * 1000);
    }
}

Error *history_import(HttpClient *client, const char *path, const Input *input, json_t *details,
                      json_t *report)
{
    g_autofree char *id = id_new();
    TRY(send_file(client, path, input, id, details));
    json_t *capture = NULL;
    TRY(await_ingest(client, id, &capture));
    json_array_append_new(json_object_get(report, "captures"), capture);

    const char *why = json_get_text(capture, "error");
    if (g_strcmp0(json_get_text(capture, "state"), "failed") == 0)
        return error_hint(error_new(ERROR_BAD_DATA, "%s could not be read: %s", path, why),
                          "it is kept as capture %s, which 'fleetprof get' downloads", id);
    json_t *warnings = json_object_get(report, "warnings");
    if (g_strcmp0(json_get_text(capture, "state"), "expired") == 0) {
        json_append_once(
            warnings,
            "%s is already past retention, and is not kept: %s; --ttl keeps it, up to any ceiling",
            path, why);
        return NULL;
    }
    if (json_get_text(capture, "note"))
        json_append_once(warnings, "%s was %s", path, json_get_text(capture, "note"));
    if (why)
        json_append_once(warnings, "%s is incomplete: %s", path, why);
    if (json_is_false(json_object_get(capture, "has_artefact")))
        json_append_once(
            warnings,
            "%s is already past retention for artefacts (%s), so only its profile is kept", path,
            json_get_text_or(capture, "artefact_why", ""));
    return NULL;
}

typedef struct {
    HttpClient *client;
    json_t *details, *report;
    int status;
} Batch;

static bool is_hopeless(const Error *error)
{
    return error && (error->code == ERROR_UNAVAILABLE || error->code == ERROR_UNAUTHENTICATED ||
                     error->code == ERROR_MISUSE);
}

static void report_failure(Batch *batch, Error *error)
{
    int status = error_report(error);
    batch->status = MAX(batch->status, status);
}

static Error *import_trace(const Input *trace, const char *name, void *context)
{
    Batch *batch = context;
    Error *error = history_import(batch->client, name, trace, batch->details, batch->report);
    if (is_hopeless(error))
        return error;
    report_failure(batch, error);
    return NULL;
}

static Error *import(Invocation *invocation)
{
    const Options *options = invocation->options;
    g_autoptr(json_t) details =
        json_pack("{s{} so}", "labels", "kind", json_text(options_text(options, "kind")));
    TRY(options_labels(options, "label", json_object_get(details, "labels")));
    TRY(query_add_time(details, options, "time") ?: body_add_lifetime(details, options, "ttl"));
    g_autoptr(HttpClient) client = NULL;
    TRY(connection_open(invocation, &client));

    /* A bad file does not hold up the others; trouble with the collector does. */
    g_autoptr(json_t) report = json_pack("{s[] s[]}", "captures", "warnings");
    Batch batch = {client, details, report};
    for (size_t i = 0; options_argument(options, i); i++) {
        const char *path = options_argument(options, i);
        g_autoptr(Input) input = NULL;
        Error *error =
            input_open(path, &input) ?: bundle_for_each(input, path, import_trace, &batch);
        bool hopeless = is_hopeless(error);
        report_failure(&batch, error);
        if (hopeless)
            break;
    }
    invocation->status = batch.status;
    if (wants_json(invocation) || json_array_size(json_object_get(report, "captures")) > 0)
        command_print(invocation, report);
    return NULL;
}

static Error *create_link(Invocation *invocation)
{
    g_autofree char *path = NULL;
    g_autoptr(HttpClient) client = NULL;
    g_autoptr(json_t) link = NULL;
    TRY(command_path(invocation, "captures", "capture:", "/links", &path));
    TRY(connection_open(invocation, &client));
    TRY(http_call(client, "POST", path, NULL, &link));
    /* Behind a proxy, only the client knows the address. */
    json_object_set_new(
        link, "url",
        json_sprintf("%s%s", http_client_url(client), json_get_text_or(link, "path", "")));
    command_confirm(invocation, link, "%s", json_get_text(link, "url"));
    return NULL;
}

static Error *set_note(Invocation *invocation)
{
    const char *text = options_argument(invocation->options, 1);
    g_autofree char *path = NULL;
    g_autoptr(json_t) capture = NULL;
    TRY(command_path(invocation, "captures", "capture:", "/note", &path));
    TRY(connection_call(invocation, "PUT", path, json_pack("{so}", "text", json_text(text)),
                        &capture));
    command_confirm(invocation, capture, "The note is %s.", *text ? "set" : "removed");
    return NULL;
}

const OptionSpec start_options[] = {
    {"since", "TIME", "leave out captures that started earlier"},
    {"until", "TIME", "leave out captures that started later"},
    {0},
};

static const OptionSpec list_options[] = {
    {"contains", "NAME", "only those with a method whose name has this in it"},
    {"limit", "N", "show at most N; 0 for all (default 25)"},
    {0},
};

static const OptionSpec import_options[] = {
    {"label", "KEY=VALUE", "set a label, over any that the file has", .repeats = true},
    {"kind", "KIND", "what the files measure (default: what they say, else cpu)"},
    {"time", "TIME", "when they started (default: what they say, else now)"},
    {"ttl", "D", "keep them this long after their end, or forever, in place of the rules"},
    {0},
};

static const Column capture_columns[] = {
    {"ID", "id"},
    {"STARTED", "started_at", CELL_TIME},
    {"KIND", "kind"},
    {"SERVICE", "labels.service"},
    {"HOST", "labels.host"},
    {"PID", "labels.pid"},
    {"SIZE", "bytes", CELL_BYTES},
    {"STATE", "state"},
    {"FIRED BY", "trigger.condition", .optional = true},
    {"FILE", "file_name", .optional = true},
    {"ERROR", "error", .optional = true},
    {"NOTE", "note", .optional = true},
    {NULL, "pinned"},
    {NULL, "expires_at", CELL_TIME},
    {NULL, "duration_ms", CELL_MILLISECONDS},
    {NULL, "sha256"},
    {NULL, "labels", CELL_LABELS},
    {0},
};

static const Table capture_table = {"captures", capture_columns, "No captures match."};

const Command history_commands[] = {
    {"captures", "[SELECTOR]", 0, 1, "List stored captures, newest first",
     .examples = "fleetprof captures service=orders --since 7d\n"
                 "fleetprof captures --contains Regex.Replace",
     .options = OPTION_GROUPS(start_options, list_options), .table = &capture_table,
     .run = list_captures},
    {"import", "FILE...", 1, ANY_NUMBER, "Store profiles from files",
     .details = "It returns once they can be queried. - is stdin. A file from 'record --children'\n"
                "gives a capture for each trace in it.\n",
     .examples = "fleetprof import trace.nettrace --label service=orders --time '2026-03-01 14:00'",
     .options = OPTION_GROUPS(import_options), .table = &capture_table, .run = import},
    {"get", "ID -o FILE", 1, 1, "Download a capture's file, unchanged",
     .options = OPTION_GROUPS(output_options, get_options), .run = get_capture},
    {"link", "ID", 1, 1, "Print a download link that is good for 30 minutes",
     .details = "Whoever has the link needs no token.\n", .run = create_link},
    {"note", "ID TEXT", 2, 2, "Attach a note to a capture",
     .details = "It replaces the note before. An empty TEXT removes that.\n", .run = set_note},
    {0},
};
