#include "collector/ingest/conversion.h"

#include <string.h>
#include <unistd.h>

#include "collector/ingest/worker.h"
#include "collector/store/captures.h"
#include "lib/base/files.h"
#include "lib/dotnet/nettrace.h"
#include "lib/heap/gcdump.h"

enum { HEAD_BYTES = 64 };

/* The row learns the hash first, so that after a crash it never takes the store's word for it. */
static Error *convert(Store *store, const char *id, int trace, Tick tick, int *ret_fd)
{
    AUTO_FD output = -1;
    g_autofree char *sha256 = NULL;
    uint64_t bytes = 0;
    TRY(file_scratch(&output) ?: worker_convert_heap(trace, output, tick));
    TRY(artefact_file_sha256(output, tick, &sha256, &bytes));
    TRY(store_announce_artefact(store, id, bytes, sha256));
    TRY(artefacts_replace(store->artefacts, id, output, sha256, tick));
    TRY(store_set_artefact(store, id, bytes, sha256, ".gcdump"));
    *ret_fd = g_steal_fd(&output);
    return NULL;
}

static Error *check_hash(const char *found, const char *expected)
{
    return !expected || strcmp(found, expected) == 0
               ? NULL
               : error_new(ERROR_FAILED, "what the store returned does not match its SHA-256");
}

Error *conversion_open_gcdump(Store *store, const json_t *row, Tick tick, int *ret_fd)
{
    const char *id = json_get_text(row, "id");
    AUTO_FD fd = -1;
    g_autofree char *sha256 = NULL;
    uint64_t bytes = 0;
    uint8_t head[HEAD_BYTES] = {0};
    TRY(artefacts_read(store->artefacts, id, tick, &fd));
    TRY(artefact_file_sha256(fd, tick, &sha256, &bytes));
    if (pread(fd, head, sizeof(head), 0) < 0)
        return error_errno("reading the artefact");
    if (nettrace_sniff(head, sizeof(head)))
        return check_hash(sha256, json_get_text(row, "sha256"))
                   ?: convert(store, id, fd, tick, ret_fd);

    TRY(check_hash(sha256, json_get_text(json_object_get(row, "details"), "next_sha256")));
    TRY(artefacts_remove_parts(store->artefacts, id));
    if (gcdump_sniff(head, sizeof(head)))
        TRY(store_set_artefact(store, id, bytes, sha256, ".gcdump"));
    *ret_fd = g_steal_fd(&fd);
    return NULL;
}

Error *conversion_describe(Store *store, const char *id, Tick tick)
{
    g_autoptr(ArtefactReader) reader = NULL;
    uint8_t head[HEAD_BYTES] = {0};
    TRY(artefacts_remove_parts(store->artefacts, id));
    TRY(artefacts_stream(store->artefacts, id, &reader));
    TRY(reader->read(reader, 0, head, MIN(reader->size, sizeof(head))));
    if (!gcdump_sniff(head, sizeof(head)))
        return NULL;
    g_autofree char *sha256 = NULL;
    TRY(artefact_reader_sha256(reader, tick, &sha256));
    return store_set_artefact(store, id, reader->size, sha256, ".gcdump");
}
