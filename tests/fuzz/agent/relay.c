/* A target's stream, whatever it holds, must become a version 6 file whose events can be read. */
#include <sys/mman.h>
#include <unistd.h>

#include "agent/sampler/methods.h"
#include "lib/dotnet/events.h"
#include "lib/dotnet/transcoder.h"
#include "tests/fuzz/fuzz.h"

typedef struct {
    UniversalWriter *file;
    Methods *methods;
} Copy;

static void copy_event(void *context, const TranscodedEvent *from)
{
    Copy *copy = context;
    UniversalEvent event = from->event;
    event.time_ns &= INT64_MAX / 4;
    event.thread = universal_thread(copy->file, 1, from->tid, NULL);
    g_byte_array_append(universal_payload(copy->file), from->payload.at,
                        cursor_left(&from->payload));
    universal_add(copy->file, &event);
    error_free(universal_flush(copy->file, event.time_ns));
    if (from->sorted)
        methods_remove(copy->methods, from->payload, event.time_ns);
    else
        error_free(methods_add(copy->methods, from->payload, event.time_ns, event.time_ns));
}

static Error *accept_event(const Event *event, void *context)
{
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("capture", 0);
    g_autoptr(json_t) start = json_object();
    g_autoptr(UniversalWriter) file = universal_new((TraceSink){fd}, &(TraceHeader){1}, start);
    Copy copy = {file};
    if (methods_new(&copy.methods))
        abort();
    g_autoptr(Transcoder) transcoder = transcoder_new(file, copy_event, &copy);
    error_free(transcoder_feed(transcoder, data, size));
    methods_free(copy.methods);

    g_autoptr(Input) input = NULL;
    g_autoptr(EventStream) stream = NULL;
    if (universal_close(file, 0, NULL) || input_from_fd(fd, &input) || events_open(input, &stream))
        abort();
    g_autoptr(Error) error = events_run(stream, true, accept_event, NULL);
    if (error && error->code != ERROR_LIMIT)
        abort();
    return 0;
}
