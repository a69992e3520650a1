/* Routes that receive, list and remove the PDBs of builds. */
#include "collector/store/symbols.h"
#include "collector/api/route.h"
#include "collector/ingest/worker.h"
#include "lib/base/text.h"
#include "lib/symbols/assembly.h"
#include "lib/wire/secret.h"

/* Twice as long as profiles last by default, since a build may run for months before a capture. */
#define DEFAULT_TTL_MS (INT64_C(180) * 86400 * 1000)

#define UPLOAD_BODY "{name, bytes, sha256, ttl?}"

static Error *read_id(const Request *request, PdbId *ret)
{
    if (!pdb_id_parse(request_name(request, 0), ret))
        return error_hint(error_new(ERROR_MISUSE, "a PDB's id is 32 lower-case hexadecimal digits"),
                          "'fleetprof symbols list' shows them");
    return NULL;
}

static Error *read_upload(const Request *request, SymbolUpload *ret)
{
    SymbolUpload upload = {
        .ttl_ms = DEFAULT_TTL_MS, .owner = request->principal, .summarize = worker_summarize_pdb};
    TRY(read_id(request, &upload.id));
    TRY(request_check_members(request, (const char *[]){"name", "bytes", "sha256", "ttl", NULL}));
    TRY(request_text(request, "name", true, &upload.name));
    TRY(request_text(request, "sha256", true, &upload.sha256));
    TRY(request_count(request, "bytes", INT64_MAX, &upload.bytes));
    TRY(request_lifetime(request, "ttl", &upload.ttl_ms));
    g_autofree char *plain = pdb_file_name(upload.name);
    if (g_strcmp0(plain, upload.name) != 0)
        return error_new(ERROR_MISUSE, "'name' is a file name, without a directory");
    if (upload.bytes <= 0 || !text_is_hex(upload.sha256, SHA256_LENGTH))
        return error_new(ERROR_MISUSE,
                         "a PDB needs a size above 0, and a SHA-256 in lower-case hexadecimal");
    if ((uint64_t)upload.bytes > PDB_MAX_BYTES)
        return error_new(ERROR_LIMIT, "a PDB can have at most %d MiB", (int)(PDB_MAX_BYTES / MIB));
    *ret = upload;
    return NULL;
}

static Error *audit_file(const Request *request, const char *action)
{
    g_autofree char *subject = g_strconcat("symbols:", request_name(request, 0), NULL);
    return request_audit(request, action, subject,
                         json_pack("{sO sO}", "name", json_object_get(request->answer, "name"),
                                   "sha256", json_object_get(request->answer, "sha256")));
}

static Error *offer_file(Request *request)
{
    SymbolUpload upload = {0};
    json_t *stored = NULL;
    TRY(read_upload(request, &upload)
            ?: store_renew_symbols(request->api->store, &upload, &stored));
    request->answer = json_pack("{sb sI so*}", "stored", stored != NULL, "part_bytes",
                                (json_int_t)UPLOAD_PART_BYTES, "file", stored);
    return NULL;
}

static Error *add_part(Request *request)
{
    PdbId id;
    int64_t number = 0;
    TRY(read_id(request, &id));
    if (!g_ascii_string_to_signed(request_name(request, 1), 10, 0, SYMBOLS_MAX_PARTS - 1, &number,
                                  NULL))
        return error_new(ERROR_MISUSE, "parts are numbered from 0 to %d",
                         (int)SYMBOLS_MAX_PARTS - 1);
    return store_add_symbol_part(request->api->store, &id, request->principal, number,
                                 request->bytes);
}

static Error *complete_file(Request *request)
{
    SymbolUpload upload = {0};
    bool fresh = false;
    TRY(read_upload(request, &upload));
    TRY(store_complete_symbols(request->api->store, &upload, &fresh, &request->answer));
    return fresh ? audit_file(request, "symbols.upload") : NULL;
}

static Error *list_files(Request *request)
{
    Page page;
    TRY(request_page(request, &page));
    return store_list_symbols(request->api->store, options_text(request->options, "name"), &page,
                              &request->answer);
}

static Error *remove_file(Request *request)
{
    PdbId id;
    TRY(read_id(request, &id) ?: store_remove_symbols(request->api->store, &id, &request->answer));
    return audit_file(request, "symbols.rm");
}

static const OptionSpec list_options[] = {{"name", "TEXT", "any part of the file's name"}, {0}};

const Route symbol_routes[] = {
    {"GET", API_ROOT "/symbols", READERS, list_files, "List uploaded PDBs",
     OPTION_GROUPS(page_options, list_options)},
    {"PUT", API_ROOT "/symbols/{id}", IMPORTERS, offer_file,
     "Offer a portable PDB; one that is stored already is renewed, and needs no parts",
     .body = UPLOAD_BODY},
    {"PUT", API_ROOT "/symbols/{id}/parts/{number}", IMPORTERS, add_part, "Send one part of a PDB",
     .lane = LANE_PARTS},
    {"POST", API_ROOT "/symbols/{id}/completion", IMPORTERS, complete_file,
     "Verify the parts against the id and the hash, and store the PDB", .body = UPLOAD_BODY,
     .lane = LANE_VIEWS},
    {"DELETE", API_ROOT "/symbols/{id}", ROLE_ADMIN, remove_file, "Remove an uploaded PDB"},
    {0},
};
