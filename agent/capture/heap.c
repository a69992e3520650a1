/* The recorder of heap snapshots. It only copies the stream; lib/heap makes the graph of it. */
#include "agent/capture/pause.h"
#include "agent/capture/session.h"
#include "lib/base/units.h"
#include "lib/spec/catalogue.h"

enum { KEYWORD_GENERATION_RANGES = 0x400000, FLUSH_BUFFER_MIB = 16 };

static const Provider flush_providers[] = {{PROVIDER_RUNTIME, KEYWORD_EXCEPTION, LEVEL_ERROR}, {0}};
static const Provider walk_providers[] = {
    {PROVIDER_RUNTIME,
     KEYWORD_GC | KEYWORD_TYPE | KEYWORD_HEAP_DUMP | KEYWORD_GENERATION_RANGES |
         KEYWORD_HEAP_COLLECT | KEYWORD_TYPE_NAMES,
     LEVEL_VERBOSE},
    {0},
};

typedef struct {
    Capture *capture;
    TraceSink sink;
    Pause *pause;
    Splitter *flushed;
    TraceWriter *writer;
} Heap;

static Error *tick(void *context)
{
    Heap *heap = context;
    TRY(capture_tick(heap->capture));
    return target_is_alive(heap->pause->target)
               ? NULL
               : error_new(ERROR_NOT_FOUND, "the process has exited");
}

static Error *consume_flush(void *context, const void *data, size_t size, bool *ret_ended)
{
    Heap *heap = context;
    TRY(splitter_feed(heap->flushed, data, size, NULL, NULL));
    *ret_ended = heap->flushed->ended;
    return NULL;
}

static Error *consume_walk(void *context, const void *data, size_t size, bool *ret_ended)
{
    Heap *heap = context;
    TRY(trace_writer_feed(heap->writer, data, size));
    *ret_ended = trace_writer_stream_ended(heap->writer);
    return NULL;
}

/* The runtime names a type only once, until a session of its provider without types has ended. */
static Error *forget_named_types(Heap *heap)
{
    g_autoptr(Splitter) splitter = splitter_new();
    heap->flushed = splitter;
    g_autoptr(Session) session = NULL;
    TRY(session_start(heap->pause->target, flush_providers, FLUSH_BUFFER_MIB, WITHOUT_RUNDOWN,
                      (SessionHandler){consume_flush, tick, heap}, &session));
    return session_stop(session, heap->pause->turn);
}

/*
 * The runtime walks its heap before it answers. The session is stopped at once, because while it
 * is open, each new session of the provider would cause another walk.
 */
static Error *walk(Heap *heap)
{
    Pause *pause = heap->pause;
    TRY(forget_named_types(heap));
    g_autoptr(Session) session = NULL;
    TRY(session_start(pause->target, walk_providers, pause->plan.buffer_mib, WITH_RUNDOWN,
                      (SessionHandler){consume_walk, tick, heap}, &session));
    heap->capture->pause_ms = MAX(monotonic_ms() - session->asked_ns / NS_PER_MS, 1);

    g_autoptr(json_t) start = pause_describe(pause);
    json_object_set_new(json_object_get(start, "settings"), "buffer",
                        json_sprintf("%uM", pause->plan.buffer_mib));
    heap->writer = trace_writer_new(heap->sink, start, spare_rundown_new());
    return session_stop(session, pause->turn);
}

static Error *attach(Capture *capture, void **ret_self)
{
    *ret_self = g_memdup2(&(Heap){capture}, sizeof(Heap));
    return NULL;
}

static Error *begin(void *self, TraceSink sink)
{
    Heap *heap = self;
    heap->sink = sink;
    g_clear_pointer(&heap->writer, trace_writer_free);
    return pause_begin(heap->capture, sink, NULL, &heap->pause);
}

static Error *pump(void *self)
{
    Heap *heap = self;
    if (!heap->pause)
        return capture_nap(heap->capture);
    Error *error = pause_end(heap->pause, walk(heap));
    g_clear_pointer(&heap->pause, pause_free);
    heap->capture->done = true;
    return error;
}

static Error *stop(void *self)
{
    capture_finishing(((Heap *)self)->capture);
    return NULL;
}

/* Part of a graph would only give wrong numbers. */
static Error *close_file(void *self, const char *reason)
{
    Heap *heap = self;
    g_clear_pointer(&heap->pause, pause_free);
    if (!heap->writer || !trace_writer_stream_ended(heap->writer))
        return error_new(ERROR_NOT_FOUND, "nothing was recorded");
    return trace_writer_close(heap->writer, reason);
}

static uint64_t count_bytes(const void *self)
{
    const Heap *heap = self;
    return heap->writer ? trace_writer_bytes(heap->writer) : 0;
}

static void free_heap(void *self)
{
    Heap *heap = self;
    pause_free(heap->pause);
    trace_writer_free(heap->writer);
    g_free(heap);
}

const RecorderType heap_recorder = {attach, begin, pump, stop, close_file, count_bytes, free_heap};
