/* A target's stream, whatever it holds, must close into a file whose framing is whole. */
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/dotnet/writer.h"
#include "tests/fuzz/fuzz.h"

static Error *accept_block(void *context, const Block *block)
{
    return NULL;
}

static void require_whole(int fd)
{
    off_t size = lseek(fd, 0, SEEK_END);
    g_autofree void *bytes = g_malloc(size);
    g_autoptr(Splitter) splitter = splitter_new();
    if (pread(fd, bytes, size, 0) != size ||
        splitter_feed(splitter, bytes, size, accept_block, NULL) || !splitter->ended)
        abort();
}

static void salvage(int fd)
{
    g_autoptr(Error) empty = trace_salvage(fd, "killed");
    if (!empty)
        require_whole(fd);
}

static void write_stream(const uint8_t *data, size_t size)
{
    SpareRundown *spare = spare_rundown_new();
    error_free(spare_rundown_feed(spare, data, size));
    AUTO_FD fd = memfd_create("capture", 0);
    g_autoptr(json_t) start = json_object();
    g_autoptr(TraceWriter) writer = trace_writer_new((TraceSink){fd}, start, spare);

    g_autoptr(Error) error = trace_writer_feed(writer, data, size / 3);
    trace_writer_add_thread_cpu(writer, (int64_t)size, 1, 2, "worker");
    trace_writer_add_process_cpu(writer, (int64_t)size, 3);
    if (!error)
        error = trace_writer_feed(writer, data + size / 3, size - size / 3);
    g_autoptr(Error) empty = trace_writer_close(writer, error ? error->message : NULL);
    if (empty)
        return;
    require_whole(fd);
    if (ftruncate(fd, trace_writer_bytes(writer) * data[size - 1] / UINT8_MAX) == 0)
        salvage(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    write_stream(data, size);
    AUTO_FD fd = memfd_create("leftover", 0);
    if (write(fd, data, size) == (ssize_t)size)
        salvage(fd);
    return 0;
}
