/* Routes that receive artefacts, from agents and from imports. */
#include "collector/store/uploads.h"

#include <string.h>

#include "collector/api/route.h"
#include "collector/store/rules.h"
#include "lib/base/clock.h"
#include "lib/base/input.h"
#include "lib/base/labels.h"
#include "lib/base/text.h"
#include "lib/profile/packed.h"
#include "lib/wire/secret.h"

/* What a file can measure, whether or not agents can capture it. */
static const char *const kinds[] = {"cpu",    "wall",       "timeline",   "gc",       "alloc",
                                    "native", "exceptions", "contention", "counters", "events",
                                    "calls",  "lines",      "heap",       "dump",     NULL};

static Error *read_import(const Request *request, json_t *details)
{
    const char *kind = NULL, *time = NULL, *file_name = NULL;
    TRY(request_check_members(request, (const char *[]){"bytes", "sha256", "kind", "labels", "time",
                                                        "ttl", "file_name", NULL}));
    TRY(request_text(request, "kind", false, &kind));
    TRY(request_text(request, "time", false, &time));
    TRY(request_text(request, "file_name", false, &file_name));
    json_t *labels = json_object_get(request->body, "labels");
    if (labels)
        TRY(labels_check(labels));
    kind = kind ?: json_get_text(labels, "kind");
    if (kind && !g_strv_contains(kinds, kind)) {
        g_autofree char *list = g_strjoinv(", ", (char **)kinds);
        return error_new(ERROR_MISUSE, "the kind is one of %s, not '%s'", list, kind);
    }

    int64_t time_us = 0;
    if (time)
        TRY(time_parse(time, clock_now_us(), &time_us));
    g_autofree char *started_at = time ? time_format(time_us) : NULL;
    if (time_us < 0 || time_us > clock_now_us() + 86400 * NS_PER_S / NS_PER_US)
        return error_new(ERROR_MISUSE, "the time %s is before 1970 or in the future", started_at);
    json_object_update_new(
        details, json_pack("{ss* sO* ss*}", "kind", kind, "labels", labels, "time", started_at));
    int64_t ttl_ms = 0;
    TRY(request_lifetime(request, "ttl", &ttl_ms));
    json_object_set_new(details, "ttl_ms", json_integer(ttl_ms));
    labels_set(details, "file_name", file_name);
    return NULL;
}

/* The capture of a job gets the labels of its run, whatever the host says. */
static Error *read_recording(const Request *request, NewUpload *upload, json_t *details)
{
    TRY(request_text(request, "run", true, &upload->run));
    const json_t *labels = json_object_get(request->body, "labels");
    return labels ? store_describe_rule_capture(request->api->store, upload->run,
                                                request->principal->id, labels, details)
                  : NULL;
}

static Error *check_id(const char *id)
{
    if (!text_is_hex(id, ID_LENGTH))
        return error_new(ERROR_MISUSE, "an upload's id is %d random lower-case hexadecimal digits",
                         ID_LENGTH);
    return NULL;
}

static Error *open_upload(Request *request)
{
    g_autoptr(json_t) details = json_object();
    NewUpload upload = {.id = request_name(request, 0),
                        .owner = request->principal,
                        .bytes = -1,
                        .details = details};
    TRY(check_id(upload.id));
    TRY(request_count(request, "bytes", INT64_MAX, &upload.bytes));
    TRY(request_count(request, "age_ms", INT64_MAX / 4000, &upload.age_ms));
    TRY(request_text(request, "sha256", true, &upload.sha256));
    if (upload.bytes <= 0 || !text_is_hex(upload.sha256, SHA256_LENGTH))
        return error_new(ERROR_MISUSE,
                         "an upload needs a size above 0, and a SHA-256 in lower-case hexadecimal");
    if ((uint64_t)upload.bytes > MAX_INPUT_BYTES)
        return error_new(ERROR_LIMIT, "the file is larger than the limit of %u GiB",
                         (unsigned)(MAX_INPUT_BYTES / GIB));

    TRY(request->principal->role == ROLE_HOST ? read_recording(request, &upload, details)
                                              : read_import(request, details));
    return store_open_upload(request->api->store, &upload, &request->answer);
}

static Error *add_part(Request *request)
{
    int64_t number = 0;
    if (!g_ascii_string_to_signed(request_name(request, 1), 10, 0, INT32_MAX, &number, NULL))
        return error_new(ERROR_MISUSE, "parts are numbered from 0");
    return store_add_part(request->api->store, request_name(request, 0), request->principal, number,
                          request->bytes);
}

static Error *complete_upload(Request *request)
{
    const char *id = request_name(request, 0);
    bool fresh = false;
    TRY(store_complete_upload(request->api->store, id, request->principal, &fresh));
    ingest_wake(request->api->ingest);
    request->answer = json_pack("{ss sb}", "id", id, "stored", true);
    g_autofree char *subject = g_strconcat("capture:", id, NULL);
    return fresh && request->principal->role != ROLE_HOST
               ? request_audit(request, "import", subject, NULL)
               : NULL;
}

static Error *put_profile(Request *request)
{
    const char *id = request_name(request, 0);
    TRY(check_id(id));
    size_t size = 0;
    const char *body = g_bytes_get_data(request->bytes, &size);
    const char *line_end = size ? memchr(body, '\n', MIN(size, MIB)) : NULL;
    if (!line_end)
        return error_new(ERROR_MISUSE, "the body is a line of JSON, then a packed profile");
    size_t line_size = line_end + 1 - body;
    TRY(json_parse_object(body, line_size, &request->body));

    NewUpload upload = {0};
    g_autoptr(json_t) details = json_object();
    TRY(read_recording(request, &upload, details));
    if (!json_get_flag(details, "continuous"))
        return error_new(ERROR_MISUSE, "only a continuous profile comes without its file");
    g_autoptr(Profile) profile = NULL;
    TRY(profile_unpack(body + line_size, size - line_size, &profile));
    Arrival arrival = {id, upload.run, request->principal, request->bytes, profile};
    TRY(ingest_continuous(request->api->ingest, &arrival, details));
    request->answer = json_pack("{ss sb}", "id", id, "stored", true);
    return NULL;
}

const Route upload_routes[] = {
    {"PUT", API_ROOT "/uploads/{id}", UPLOADERS, open_upload,
     "Open or resume an upload; the answer says which part comes next",
     .body = "{bytes, sha256}, with {kind?, labels?, time?, ttl?, file_name?} or, from a host, "
             "{run, age_ms?}, and the process's labels where run is a standing rule"},
    {"PUT", API_ROOT "/uploads/{id}/parts/{number}", UPLOADERS, add_part, "Send one part",
     .lane = LANE_PARTS},
    {"POST", API_ROOT "/uploads/{id}/completion", UPLOADERS, complete_upload,
     "Verify the upload and make it the capture of the same id", .lane = LANE_COMPLETIONS},
    {"PUT", API_ROOT "/profiles/{id}", ROLE_HOST, put_profile,
     "Store a continuous profile: a line of JSON {run, labels}, then the packed profile",
     .lane = LANE_PROFILES},
    {0},
};
