#include "collector/ingest/conversion.h"

#include <unistd.h>

#include "collector/ingest/worker.h"
#include "collector/store/ingest_queue.h"
#include "lib/base/files.h"
#include "lib/dotnet/nettrace.h"
#include "lib/heap/gcdump.h"

enum { HEAD_BYTES = 64 };

/* A local copy of a file. */
typedef struct {
    int fd;
    char *sha256;
    uint64_t bytes;
} Copy;

static void copy_clear(Copy *copy)
{
    fd_close(&copy->fd);
    g_free(copy->sha256);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Copy, copy_clear)

static Error *fetch(Store *store, const char *id, Tick tick, Copy *copy)
{
    TRY(artefacts_read(store->artefacts, id, tick, &copy->fd));
    return artefact_file_sha256(copy->fd, tick, &copy->sha256, &copy->bytes);
}

static Error *misread(ErrorCode code)
{
    return error_new(code, "what the store returned does not match its SHA-256");
}

/* The spare may now be the only whole copy, so a fault must not lead to giving the capture up. */
static Error *install(Store *store, const char *id, Copy *gcdump, Tick tick, int *ret_fd)
{
    Error *error = artefacts_replace(store->artefacts, id, gcdump->fd, gcdump->sha256, tick);
    if (error && error->code == ERROR_FAILED)
        error->code = ERROR_UNAVAILABLE;
    TRY(error);
    g_autofree char *spare = artefact_spare_id(id);
    TRY(store_set_artefact(store, id, gcdump->bytes, gcdump->sha256, ".gcdump"));
    TRY(artefacts_remove(store->artefacts, spare));
    *ret_fd = g_steal_fd(&gcdump->fd);
    return NULL;
}

/* The row learns the hash first, so that after a crash it never takes the store's word for it. */
static Error *convert(Store *store, const char *id, int trace, Tick tick, int *ret_fd)
{
    g_auto(Copy) gcdump = {-1};
    g_autofree char *spare = artefact_spare_id(id);
    TRY(file_scratch(&gcdump.fd) ?: worker_convert_heap(trace, gcdump.fd, tick));
    TRY(artefact_file_sha256(gcdump.fd, tick, &gcdump.sha256, &gcdump.bytes));
    TRY(artefacts_put(store->artefacts, spare, gcdump.fd, gcdump.sha256, tick));
    TRY(store_announce_artefact(store, id, gcdump.bytes, gcdump.sha256));
    return install(store, id, &gcdump, tick, ret_fd);
}

static Error *restore(Store *store, const char *id, const char *sha256, Tick tick, int *ret_fd)
{
    g_auto(Copy) gcdump = {-1};
    g_autofree char *spare = artefact_spare_id(id);
    g_autoptr(Error) error = fetch(store, spare, tick, &gcdump);
    if (error)
        return error->code == ERROR_NOT_FOUND ? misread(ERROR_FAILED) : g_steal_pointer(&error);
    return g_str_equal(gcdump.sha256, sha256) ? install(store, id, &gcdump, tick, ret_fd)
                                              : misread(ERROR_UNAVAILABLE);
}

Error *conversion_open_gcdump(Store *store, const json_t *row, Tick tick, int *ret_fd)
{
    const char *id = json_get_text(row, "id");
    g_auto(Copy) stored = {-1};
    uint8_t head[HEAD_BYTES] = {0};
    TRY(fetch(store, id, tick, &stored));
    if (pread(stored.fd, head, sizeof(head), 0) < 0)
        return error_errno("reading the artefact");
    if (nettrace_sniff(head, sizeof(head)))
        return g_str_equal(stored.sha256, json_get_text_or(row, "sha256", stored.sha256))
                   ? convert(store, id, stored.fd, tick, ret_fd)
                   : misread(ERROR_FAILED);

    const char *announced = json_get_text(json_object_get(row, "details"), "next_sha256");
    if (announced && !g_str_equal(stored.sha256, announced))
        return restore(store, id, announced, tick, ret_fd);
    g_autofree char *spare = artefact_spare_id(id);
    TRY(artefacts_remove_parts(store->artefacts, id));
    if (announced)
        TRY(artefacts_remove(store->artefacts, spare));
    if (gcdump_sniff(head, sizeof(head)))
        TRY(store_set_artefact(store, id, stored.bytes, stored.sha256, ".gcdump"));
    *ret_fd = g_steal_fd(&stored.fd);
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
