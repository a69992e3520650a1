#include "collector/ingest/dump_graphs.h"

#include <sys/stat.h>

#include "collector/store/ingest_queue.h"
#include "lib/dotnet/dump.h"
#include "lib/wire/secret.h"

static Error *write_artefact(Artefacts *artefacts, const char *id, const Input *graph, Tick tick)
{
    g_autofree uint8_t *part = g_malloc(UPLOAD_PART_BYTES);
    for (uint64_t offset = 0; offset < graph->size; offset += UPLOAD_PART_BYTES) {
        size_t size = MIN(graph->size - offset, UPLOAD_PART_BYTES);
        TRY(input_read(graph, offset, part, size) ?: tick_call(tick));
        TRY(artefacts_write_part(artefacts, id, offset, part, size));
    }
    return NULL;
}

Error *dump_graph_store(Store *store, const char *id, int fd, Tick tick)
{
    struct stat file;
    if (fstat(fd, &file) < 0)
        return error_errno("reading the artefact");
    g_autoptr(Input) graph = NULL;
    TRY(dump_copy_graph(&(Input){file.st_size, fd}, &graph));
    if (!graph)
        return NULL;
    g_autofree char *sha256 = NULL;
    uint64_t bytes = 0;
    TRY(artefact_file_sha256(graph->fd, tick, &sha256, &bytes));

    /* The same at each attempt, and with the content in it, so that it is nobody else's. */
    g_autofree char *seed = g_strconcat(id, sha256, NULL);
    g_autofree char *graph_id = g_compute_checksum_for_string(G_CHECKSUM_SHA256, seed, -1);
    graph_id[ID_LENGTH] = '\0';
    TRY(write_artefact(store->artefacts, graph_id, graph, tick));
    TRY(artefacts_commit(store->artefacts, graph_id, bytes, sha256) ?: tick_call(tick));
    return store_add_dump_graph(store, id, graph_id, bytes, sha256);
}
