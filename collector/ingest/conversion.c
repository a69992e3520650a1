#include "collector/ingest/conversion.h"

#include <unistd.h>

#include "collector/store/captures.h"
#include "lib/base/files.h"
#include "lib/dotnet/nettrace.h"
#include "lib/heap/gcdump.h"
#include "lib/wire/secret.h"

enum { HEAD_BYTES = 64 };

static Error *convert(Artefacts *artefacts, const char *id, int trace, WorkerTick tick,
                      void *context)
{
    AUTO_FD output = -1;
    TRY(file_scratch(&output) ?: worker_convert_heap(trace, output, tick, context));
    return artefacts_replace(artefacts, id, output, (ArtefactTick){tick, context});
}

static Error *open_head(Store *store, const char *id, ArtefactTick tick, int *ret_fd,
                        uint8_t head[HEAD_BYTES])
{
    TRY(artefacts_read(store->artefacts, id, tick, ret_fd));
    return pread(*ret_fd, head, HEAD_BYTES, 0) < 0 ? error_errno("reading the artefact") : NULL;
}

Error *conversion_describe(Store *store, const char *id, WorkerTick tick, void *context)
{
    AUTO_FD fd = -1;
    uint8_t head[HEAD_BYTES] = {0};
    TRY(artefacts_remove_parts(store->artefacts, id));
    TRY(open_head(store, id, (ArtefactTick){tick, context}, &fd, head));
    if (!gcdump_sniff(head, sizeof(head)))
        return NULL;
    g_autofree char *sha256 = NULL;
    uint64_t bytes = 0;
    TRY(sha256_of_file(fd, &sha256, &bytes) ?: tick(context));
    return store_set_artefact(store, id, bytes, sha256, ".gcdump");
}

Error *conversion_make_gcdump(Store *store, const char *id, WorkerTick tick, void *context)
{
    AUTO_FD fd = -1;
    uint8_t head[HEAD_BYTES] = {0};
    TRY(open_head(store, id, (ArtefactTick){tick, context}, &fd, head));
    if (nettrace_sniff(head, sizeof(head)))
        TRY(convert(store->artefacts, id, fd, tick, context) ?: tick(context));
    fd_close(&fd);
    return conversion_describe(store, id, tick, context);
}
