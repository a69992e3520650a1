/* A target's stream, whatever it holds, must pass safely through a ring into a cut. */
#include <sys/mman.h>

#include "lib/dotnet/events.h"
#include "lib/dotnet/runtime_cut.h"
#include "tests/fuzz/fuzz.h"

static int64_t no_offset(void *context, const TraceHeader *header)
{
    return 0;
}

static Error *accept_event(const Event *event, void *context)
{
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(EventRing) ring = event_ring_new(32 * KIB, 0, 0);
    g_autoptr(RuntimeRing) kept = runtime_ring_new(ring, (StreamOwner){no_offset});
    error_free(runtime_ring_feed(kept, data, size, &(bool){false}));
    if (!runtime_ring_header(kept))
        return 0;

    int fd = memfd_create("capture", 0);
    int64_t end_ns = event_ring_latest_ns(ring);
    TraceHeader header = *runtime_ring_header(kept);
    header.sync_ticks = header.sync_unix_us = 0;
    g_autoptr(json_t) start = json_pack("{s[]}", "warnings");
    g_autoptr(RuntimeCut) cut = runtime_cut_new(ring, end_ns, header, (TraceSink){fd}, start);
    event_ring_end_window(ring, end_ns);
    runtime_cut_finish(cut, end_ns, true);
    g_autoptr(Error) refused = runtime_cut_close(cut, "app", NULL);

    g_autoptr(Input) input = NULL;
    g_autoptr(EventStream) stream = NULL;
    if (input_from_fd(fd, &input) || (!refused && events_open(input, &stream)))
        abort();
    /* The names of types are the target's own, and may be cut off or too long. */
    if (!refused)
        error_free(events_run(stream, true, accept_event, NULL));
    return 0;
}
