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

Error *conversion_make_gcdump(Store *store, const char *id, WorkerTick tick, void *context)
{
    AUTO_FD fd = -1;
    TRY(artefacts_read(store->artefacts, id, (ArtefactTick){tick, context}, &fd));
    uint8_t head[HEAD_BYTES];
    ssize_t size = pread(fd, head, sizeof(head), 0);
    if (size < 0)
        return error_errno("reading the artefact");
    if (nettrace_sniff(head, size)) {
        TRY(convert(store->artefacts, id, fd, tick, context) ?: tick(context));
        fd_close(&fd);
        TRY(artefacts_read(store->artefacts, id, (ArtefactTick){tick, context}, &fd));
    } else if (!gcdump_sniff(head, size)) {
        return NULL;
    }
    g_autofree char *sha256 = NULL;
    uint64_t bytes = 0;
    TRY(sha256_of_file(fd, &sha256, &bytes) ?: tick(context));
    return store_set_artefact(store, id, bytes, sha256, ".gcdump");
}
