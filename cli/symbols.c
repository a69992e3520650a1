/* symbols upload, list and rm: the PDBs that give stored captures their lines. */
#include "cli/build_output.h"
#include "cli/connection.h"
#include "lib/wire/upload.h"

enum { COMPLETION_PATIENCE_S = 120 };

typedef struct {
    HttpClient *client; /* NULL in a dry run */
    json_t *terms;      /* what every upload says besides its file */
    json_t *report;
    GHashTable *seen; /* ids: obj/ and every project that refers to a library hold its PDB again */
    unsigned failures;
} Uploading;

static Error *send_file(const Uploading *uploading, GBytes *bytes, json_t *row)
{
    const char *id = json_get_text(row, "id");
    g_autofree char *sha256 = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, bytes);
    g_autoptr(json_t) body = json_pack("{ss sI ss}", "name", json_get_text(row, "name"), "bytes",
                                       (json_int_t)g_bytes_get_size(bytes), "sha256", sha256);
    json_object_update(body, uploading->terms);
    g_autofree char *path = http_path("symbols", id, ""),
                    *end = http_path("symbols", id, "/completion");
    g_autoptr(json_t) offer = NULL, stored = NULL;
    TRY(http_call(uploading->client, "PUT", path, body, &offer));
    if (!json_get_flag(offer, "stored")) {
        g_autoptr(Input) file =
            input_from_memory(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
        TRY(upload_parts(uploading->client, path, file, offer));
        TRY(http_send(
            uploading->client,
            &(HttpRequest){"POST", end, .json = body, .patience_s = COMPLETION_PATIENCE_S},
            &stored));
    }
    json_object_update_missing(row, stored ?: json_object_get(offer, "file"));
    json_object_set_new(row, "state", json_string(stored ? "uploaded" : "present"));
    return NULL;
}

static void note_refusal(const char *path, Error *why, bool is_warning, void *context)
{
    Uploading *uploading = context;
    if (is_warning) {
        json_append_once(json_object_get(uploading->report, "warnings"), "skipped %s",
                         why->message);
        error_free(why);
        return;
    }
    uploading->failures++;
    json_array_append_new(
        json_object_get(uploading->report, "refused"),
        json_pack("{so so}", "path", json_text(path), "error", json_text(why->message)));
    error_report(why);
}

static Error *upload_one(const char *path, const char *name, Pdb *pdb, void *context)
{
    Uploading *uploading = context;
    if (!g_hash_table_add(uploading->seen, pdb_id_format(pdb_id(pdb))))
        return NULL;
    g_autoptr(json_t) row = pdb_summary(pdb);
    json_object_update_new(
        row, json_pack("{ss so ss}", "name", name, "path", json_text(path), "state", "found"));
    Error *error = uploading->client
                       ? error_wrap(send_file(uploading, pdb_bytes(pdb), row), "uploading %s", path)
                       : NULL;
    if (error && error->code != ERROR_CONFLICT)
        return error;
    if (error)
        note_refusal(path, error, false, uploading);
    else
        json_array_append(json_object_get(uploading->report, "symbols"), row);
    return NULL;
}

static Error *upload_symbols(Invocation *invocation)
{
    const Options *options = invocation->options;
    g_autoptr(HttpClient) client = NULL;
    g_autoptr(json_t) terms = json_object();
    TRY(body_add_lifetime(terms, options, "ttl"));
    if (!options_has(options, "dry-run"))
        TRY(connection_open(invocation, &client));

    g_autoptr(json_t) report = json_pack("{s[] s[] s[]}", "symbols", "refused", "warnings");
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Uploading uploading = {client, terms, report, seen};
    for (size_t i = 0; options_argument(options, i); i++)
        TRY(build_output_search(options_argument(options, i),
                                &(PdbVisitor){upload_one, note_refusal, &uploading}));
    if (g_hash_table_size(seen) == 0 && uploading.failures == 0) {
        print_warnings(report);
        return error_hint(error_new(ERROR_NOT_FOUND, "found no portable PDB"),
                          "give the output of a build with -p:DebugType=portable or embedded");
    }
    command_print(invocation, report);
    invocation->status = uploading.failures > 0;
    return NULL;
}

static Error *list_symbols(Invocation *invocation)
{
    g_autoptr(json_t) query = json_object();
    const char *name = options_argument(invocation->options, 0);
    if (name)
        json_object_set_new(query, "name", json_text(name));
    return connection_print_list(invocation, "/symbols", query, 0);
}

static Error *remove_symbols(Invocation *invocation)
{
    g_autofree char *path = NULL;
    g_autoptr(json_t) file = NULL;
    TRY(command_path(invocation, "symbols", "symbols:", "", &path));
    TRY(connection_call(invocation, "DELETE", path, NULL, &file));
    command_confirm(invocation, file, "Removed %s with the id %s",
                    json_get_text_or(file, "name", ""), json_get_text_or(file, "id", ""));
    return NULL;
}

static const OptionSpec upload_options[] = {
    {"ttl", "D", "keep each this long after its last upload or use, or forever (default 180d)"},
    {"dry-run", NULL, "only show what would be uploaded; needs no collector"},
    {0},
};

#define FILE_COLUMNS                                                                               \
    {"NAME", "name"}, {"ID", "id"}, {"SIZE", "bytes", CELL_BYTES},                                 \
        {"FILES", "documents", CELL_NUMBER}, {"EMBEDDED", "embedded_sources", CELL_NUMBER},        \
    {                                                                                              \
        "SOURCE LINK", "source_link"                                                               \
    }

static const Column upload_columns[] = {FILE_COLUMNS, {"STATE", "state"}, {NULL, "path"}, {0}};

static const Column list_columns[] = {
    FILE_COLUMNS,
    {"UPLOADED", "uploaded_at", CELL_TIME},
    {"BY", "uploaded_by"},
    {"EXPIRES", "expires_at", CELL_TIME},
    {0},
};

const Command symbol_commands[] = {
    {"symbols upload", "PATH...", 1, ANY_NUMBER,
     "Upload a build's PDBs, so that its captures have lines",
     .details = "A path is a portable PDB, an assembly, or a directory with any of those below\n"
                "it. A PDB that does not match the assembly beside it is refused, and the rest\n"
                "are sent.\n",
     .examples = "fleetprof symbols upload bin/Release/net8.0/publish\n"
                 "fleetprof symbols upload Orders.pdb --ttl forever",
     .options = OPTION_GROUPS(upload_options),
     .table = &(Table){"symbols", upload_columns, "Nothing was uploaded."}, .run = upload_symbols},
    {"symbols list", "[NAME]", 0, 1, "List uploaded PDBs, or those with NAME in their name",
     .table = &(Table){"symbols", list_columns, "No PDBs."}, .run = list_symbols},
    {"symbols rm", "ID", 1, 1, "Remove an uploaded PDB", .run = remove_symbols},
    {0},
};
