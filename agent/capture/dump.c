/* The recorder of dumps. The runtime writes a core file, which is moved into the capture's file. */
#include "lib/dotnet/dump.h"

#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>

#include "agent/capture/dump_graph.h"
#include "agent/capture/pause.h"
#include "agent/target/dump_file.h"
#include "agent/target/ipc.h"
#include "lib/base/files.h"

/* The host's CPU belongs to its services, and higher levels gain little on memory. */
enum { COMPRESSION_LEVEL = 1, PIECE_BYTES = 1 * MIB, MAX_MOVE_MS = 60 * 60 * 1000 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ZSTD_CCtx, ZSTD_freeCCtx)

typedef struct {
    Capture *capture;
    TraceSink sink;
    Pause *pause;
    char *directory;
    json_t *about; /* set once the whole core is in the file */
    uint64_t bytes;
} Dump;

static Error *ask(Dump *dump, DumpCommand variant)
{
    Pause *pause = dump->pause;
    g_autofree char *path = g_build_filename(dump->directory, DUMP_FILE_NAME, NULL);
    g_autoptr(GByteArray) command = ipc_dump(variant, path, dump->capture->spec->pause.dump_type);
    g_autoptr(GByteArray) reply = g_byte_array_new();
    AUTO_FD fd = -1;
    int64_t asked_ms = monotonic_ms();
    TRY(turn_send(pause->turn, command, &fd));
    TRY(turn_receive_reply(pause->turn, fd, pause_waiter(pause), reply));
    dump->capture->pause_ms = MAX(monotonic_ms() - asked_ms, 1);

    Cursor answer = cursor_over(reply->data, reply->len, 0);
    if (variant == DUMP_WITH_MESSAGE && ipc_reply_is_unknown_command(answer))
        return ask(dump, DUMP_PLAIN);
    return error_hint(error_wrap(ipc_reply_dump(answer), "no dump was written"),
                      "the runtime needs its createdump program, and the right to ptrace itself; "
                      "see the process's own output");
}

/* A runtime can report success for a file that is empty, cut off or elsewhere. */
static Error *have_core_written(Dump *dump, Input **ret)
{
    g_autoptr(DumpFile) file = NULL;
    g_autoptr(Input) core = NULL;
    TRY(dump_file_create(dump->pause->target->proc, dump->directory, &file));
    TRY(ask(dump, DUMP_WITH_MESSAGE));
    TRY(input_from_fd(g_steal_fd(&file->fd), &core));
    TRY(error_wrap(dump_check_core(core), "the runtime reported a dump, but left no valid one"));
    *ret = g_steal_pointer(&core);
    return NULL;
}

static Error *put(Dump *dump, const void *data, size_t size)
{
    if (dump->sink.reserve)
        TRY(dump->sink.reserve(dump->sink.context, size));
    dump->bytes += size;
    return fd_write_all(dump->sink.fd, data, size, "the dump");
}

static Error *put_packed(Dump *dump, ZSTD_CCtx *packer, ZSTD_inBuffer in, bool is_last)
{
    uint8_t packed[128 * KIB];
    for (size_t pending = 1; in.pos < in.size || (is_last && pending);) {
        ZSTD_outBuffer out = {packed, sizeof(packed)};
        pending = ZSTD_compressStream2(packer, &out, &in, is_last ? ZSTD_e_end : ZSTD_e_continue);
        if (ZSTD_isError(pending))
            return error_new(ERROR_FAILED, "compressing the dump: %s", ZSTD_getErrorName(pending));
        TRY(put(dump, packed, out.pos));
    }
    return NULL;
}

static Error *move_core(Dump *dump, const Input *core)
{
    g_autoptr(ZSTD_CCtx) packer = ZSTD_createCCtx();
    if (!packer)
        return error_new(ERROR_FAILED, "out of memory");
    ZSTD_CCtx_setParameter(packer, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(packer, ZSTD_c_checksumFlag, 1);
    ZSTD_CCtx_setPledgedSrcSize(packer, core->size);

    g_autofree uint8_t *piece = g_malloc(PIECE_BYTES);
    int64_t until_ms = monotonic_ms() + MAX_MOVE_MS;
    for (uint64_t offset = 0; offset < core->size; offset += PIECE_BYTES) {
        size_t size = MIN(core->size - offset, PIECE_BYTES);
        TRY(input_read(core, offset, piece, size));
        TRY(dump->capture->spec->pause.uncompressed
                ? put(dump, piece, size)
                : put_packed(dump, packer, (ZSTD_inBuffer){piece, size},
                             offset + size == core->size));
        /* The process gets its disk, or its memory, back as we go. */
        fallocate(core->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, PIECE_BYTES);
        TRY(capture_tick(dump->capture));
        if (monotonic_ms() > until_ms)
            return error_new(ERROR_TIMEOUT, "timed out: copying the dump took over an hour");
    }
    return NULL;
}

/* All of it or none, so that a full spool costs no dump. */
static Error *append_graph(Dump *dump, const Input *graph)
{
    g_autoptr(json_t) place = json_object();
    g_autoptr(GByteArray) head = dump_announce_graph(place, dump->bytes, graph->size);
    uint64_t core_bytes = dump->bytes;
    g_autofree uint8_t *piece = g_malloc(PIECE_BYTES);
    Error *error = put(dump, head->data, head->len);
    for (uint64_t offset = 0; !error && offset < graph->size; offset += PIECE_BYTES) {
        size_t size = MIN(graph->size - offset, PIECE_BYTES);
        error = input_read(graph, offset, piece, size) ?: put(dump, piece, size);
    }
    if (!error)
        json_object_update(dump->about, place);
    else if (ftruncate(dump->sink.fd, (off_t)core_bytes) == 0)
        dump->bytes = lseek(dump->sink.fd, 0, SEEK_END);
    return error;
}

/* The process is resumed before the slow work. A failure to resume, or to make the graph, costs no
 * dump. */
static Error *take(Dump *dump)
{
    g_autoptr(Input) core = NULL;
    int64_t started_at_us = g_get_real_time();
    Error *failure = pause_end(dump->pause, have_core_written(dump, &core));
    if (!core)
        return failure;
    g_autoptr(json_t) about = pause_describe(dump->pause);
    json_object_set_new(about, "started_at_us", json_integer(started_at_us));
    g_autoptr(Input) graph = NULL;
    g_autoptr(Error) no_graph = dump->capture->spec->pause.heap_graph
                                    ? dump_graph_make(dump->capture, core, about, &graph)
                                    : NULL;
    Error *lost = move_core(dump, core);
    if (lost)
        return pause_join_errors(lost, failure);
    dump->about = g_steal_pointer(&about);
    if (graph)
        no_graph = append_graph(dump, graph);
    return pause_join_errors(
        error_wrap(g_steal_pointer(&no_graph), "the dump is whole, but has no heap graph"),
        failure);
}

static Error *attach(Capture *capture, void **ret_self)
{
    *ret_self = g_memdup2(&(Dump){capture}, sizeof(Dump));
    return NULL;
}

static void forget_file(Dump *dump)
{
    g_clear_pointer(&dump->pause, pause_free);
    g_clear_pointer(&dump->directory, g_free);
    g_clear_pointer(&dump->about, json_decref);
}

static Error *begin(void *self, TraceSink sink)
{
    Dump *dump = self;
    forget_file(dump);
    dump->sink = sink;
    dump->bytes = 0;
    g_autofree char *parent = pause_dump_directory(dump->capture->target);
    dump->directory = dump_file_choose_directory(parent);
    return pause_begin(dump->capture, sink, dump->directory, &dump->pause);
}

static Error *pump(void *self)
{
    Dump *dump = self;
    if (!dump->pause)
        return capture_nap(dump->capture);
    Error *error = take(dump);
    g_clear_pointer(&dump->pause, pause_free);
    dump->capture->done = true;
    return error;
}

static Error *stop(void *self)
{
    capture_finishing(((Dump *)self)->capture);
    return NULL;
}

static Error *close_file(void *self, const char *reason)
{
    Dump *dump = self;
    g_clear_pointer(&dump->pause, pause_free);
    if (!dump->about)
        return error_new(ERROR_NOT_FOUND, "nothing was recorded");
    if (dump->capture->spec->pause.uncompressed)
        return NULL;
    json_object_set_new(dump->about, "reason", json_text(reason));
    g_autoptr(GByteArray) frame = dump_describe(dump->about, dump->bytes);
    dump->bytes += frame->len;
    return fd_write_all(dump->sink.fd, frame->data, frame->len, "the dump");
}

static uint64_t count_bytes(const void *self)
{
    return ((const Dump *)self)->bytes;
}

static void free_dump(void *self)
{
    forget_file(self);
    g_free(self);
}

const RecorderType dump_recorder = {attach, begin, pump, stop, close_file, count_bytes, free_dump};
