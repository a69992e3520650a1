#include "collector/api/download.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_REPORT_BYTES (16 * KIB)
#define BLOCK_BYTES (256 * KIB)

/* Headers are small; warnings are the only part of such a report that can grow. */
static char *report_header(json_t *report)
{
    json_t *warnings = json_object_get(report, "warnings");
    for (bool shortened = false;; shortened = true) {
        char *text = json_dumps(report, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_DIGITS);
        if (strlen(text) < MAX_REPORT_BYTES || json_array_size(warnings) <= shortened)
            return text;
        g_free(text);
        if (!shortened)
            json_array_append_new(
                warnings, json_string("there are more warnings; 'fleetprof info' shows them"));
        json_array_remove(warnings, json_array_size(warnings) - 2);
    }
}

typedef struct {
    ArtefactReader *reader;
    uint64_t start, end; /* the end is not part of it */
} Stretch;

/* RFC 9110, 14.2: a server may ignore what it does not understand, several ranges among that. */
static bool narrow(Stretch *stretch, const char *range)
{
    if (!range || !g_regex_match_simple("^bytes=(\\d+-\\d*|-\\d+)$", range, G_REGEX_RAW, 0))
        return false;
    const char *first = strchr(range, '=') + 1, *last = strchr(range, '-') + 1;
    uint64_t size = stretch->end, to = *last ? g_ascii_strtoull(last, NULL, 10) : UINT64_MAX;
    if (*first == '-') {
        stretch->start = size - MIN(to, size);
        return true;
    }
    uint64_t from = g_ascii_strtoull(first, NULL, 10);
    if (to < from)
        return false;
    stretch->start = MIN(from, size);
    stretch->end = to < size ? to + 1 : size;
    return true;
}

static ssize_t read_block(void *context, uint64_t position, char *block, size_t room)
{
    const Stretch *stretch = context;
    size_t size = MIN(room, stretch->end - stretch->start - position);
    Error *error = stretch->reader->read(stretch->reader, stretch->start + position, block, size);
    ssize_t result = error ? MHD_CONTENT_READER_END_WITH_ERROR : (ssize_t)size;
    log_failure("a download was cut off", error);
    return result;
}

static void stretch_free(void *context)
{
    artefact_reader_free(((Stretch *)context)->reader);
    g_free(context);
}

static struct MHD_Response *artefact_response(Request *request)
{
    uint64_t size = request->artefact->size;
    Stretch *stretch = g_new(Stretch, 1);
    *stretch = (Stretch){g_steal_pointer(&request->artefact), 0, size};
    g_autofree char *tag = g_strdup_printf("\"%s\"", json_get_text(request->answer, "sha256"));
    const char *known = request_header(request, "If-Range");
    bool is_part = strcmp(request->method, "GET") == 0 && strcmp(known ?: tag, tag) == 0 &&
                   narrow(stretch, request_header(request, "Range"));
    bool is_empty = stretch->start == stretch->end;
    g_autofree char *range = is_empty ? g_strdup_printf("bytes */%" PRIu64, size)
                                      : g_strdup_printf("bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64,
                                                        stretch->start, stretch->end - 1, size);
    struct MHD_Response *response = MHD_create_response_from_callback(
        stretch->end - stretch->start, BLOCK_BYTES, read_block, stretch, stretch_free);
    MHD_add_response_header(response, MHD_HTTP_HEADER_ACCEPT_RANGES, "bytes");
    MHD_add_response_header(response, MHD_HTTP_HEADER_ETAG, tag);
    if (is_part) {
        request->status = is_empty ? MHD_HTTP_RANGE_NOT_SATISFIABLE : MHD_HTTP_PARTIAL_CONTENT;
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_RANGE, range);
    }
    return response;
}

static struct MHD_Response *file_response(Request *request)
{
    struct stat status = {0};
    fstat(request->file_fd, &status);
    return MHD_create_response_from_fd64(status.st_size, g_steal_fd(&request->file_fd));
}

struct MHD_Response *download_response(Request *request)
{
    struct MHD_Response *response =
        request->artefact ? artefact_response(request) : file_response(request);
    g_strcanon(request->file_name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-", '_');
    g_autofree char *disposition =
        g_strdup_printf("attachment; filename=\"%s\"", request->file_name);
    g_autofree char *report = report_header(request->answer);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                            request->media_type ?: "application/octet-stream");
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_DISPOSITION, disposition);
    MHD_add_response_header(response, REPORT_HEADER, report);
    return response;
}
