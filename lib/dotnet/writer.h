/*
 * Copies a runtime's nettrace stream to a file block by block, and adds the agent's own events
 * (agent_events.h) in order of time. Wherever the stream breaks off, the file closes into a valid
 * trace with method names. Memory does not follow the length of the stream. Not thread-safe.
 */
#pragma once

#include "lib/base/json.h"
#include "lib/dotnet/spare_rundown.h"

typedef struct {
    int fd; /* an empty regular file, open for reading and writing */
    /** Asked before `bytes` more are written, except for closing; may be NULL. */
    Error *(*reserve)(void *context, uint64_t bytes);
    void *context;
    /** How many more bytes `reserve` would grant at present; may be NULL. */
    uint64_t (*room)(void *context);
} TraceSink;

typedef struct TraceWriter TraceWriter;

/** `start` is the content of the CaptureStart event. Takes `spare`, which may be NULL. */
TraceWriter *trace_writer_new(TraceSink sink, const json_t *start, SpareRundown *spare);
void trace_writer_free(TraceWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TraceWriter, trace_writer_free)

/** Takes the next bytes of the stream. After a failure, only closing is left. */
Error *trace_writer_feed(TraceWriter *writer, const void *data, size_t size);

/** For a writer that has none yet. Needs the stream's header. */
Error *trace_writer_add_spare(TraceWriter *writer, const SpareRundown *spare);

/** The stream's header, or NULL until it has come. */
const TraceHeader *trace_writer_header(const TraceWriter *writer);

/** Whether the runtime ended its stream in order. */
bool trace_writer_stream_ended(const TraceWriter *writer);

uint64_t trace_writer_bytes(const TraceWriter *writer);

/* The agent's events. They enter the file when the stream, which lags, has reached `ticks`. */
void trace_writer_add_thread_cpu(TraceWriter *writer, int64_t ticks, uint64_t thread_id,
                                 uint64_t cpu_ns, const char *name);
void trace_writer_add_process_cpu(TraceWriter *writer, int64_t ticks, uint64_t cpu_ns);
/** `values` are those of AGENT_PROC_COUNTER_FIELDS. */
void trace_writer_add_proc_counters(TraceWriter *writer, int64_t ticks, const uint64_t *values);
void trace_writer_add_debug_output(TraceWriter *writer, int64_t ticks, const char *text);

/** A warning that every view repeats. Needs the stream's header. */
Error *trace_writer_warn(TraceWriter *writer, const char *text);

/** At most once. It enters the file at the latest when that is closed. */
void trace_writer_add_trigger(TraceWriter *writer, int64_t ticks, const json_t *trigger);

/** Says that a stream which is silent or over has reached `ticks`. Needs the stream's header. */
Error *trace_writer_catch_up(TraceWriter *writer, int64_t ticks);

/** `reason` says why the trace is incomplete, or is NULL. ERROR_NOT_FOUND when it has no events. */
Error *trace_writer_close(TraceWriter *writer, const char *reason);

/** Closes a file whose writer died, unless it is closed. ERROR_NOT_FOUND when it has no events. */
Error *trace_salvage(int fd, const char *reason);
