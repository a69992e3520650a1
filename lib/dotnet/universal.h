/*
 * Writes a nettrace of version 6, whose events may come from many processes and from the kernel.
 * Events are added in any order, held, and written in order of time. Whenever writing fails, the
 * file can still be closed into a valid trace. Not thread-safe.
 */
#pragma once

#include "lib/dotnet/agent_events.h"
#include "lib/dotnet/schema.h"
#include "lib/dotnet/writer.h"

typedef struct {
    FieldType type;
    const char *name;
} FieldShape;

typedef struct {
    const char *provider, *name;
    uint32_t id;
    const FieldShape *fields; /* ends with an empty row; may be NULL */
    uint8_t version, level, opcode;
    uint64_t keywords;
} EventShape;

#define FIELDS(...) ((const FieldShape[]){__VA_ARGS__, {0}})

/** Appends a payload's FIELD_UTF8_TEXT: a length of 16 bits, and as much of `text` as fits a block.
 */
void append_utf8(GByteArray *out, const char *text);

typedef struct {
    uint32_t type, thread; /* from universal_type and universal_thread */
    int64_t time_ns;
    const uint64_t *addresses; /* innermost first */
    uint32_t depth, processor;
    const uint8_t *activity, *related_activity; /* GUID_BYTES each, or NULL */
} UniversalEvent;

typedef struct UniversalWriter UniversalWriter;

/** The header's clock counts nanoseconds. `start` is the content of the CaptureStart event. */
UniversalWriter *universal_new(TraceSink sink, const TraceHeader *header, const json_t *start);

/* Takes what is added to a writer, which then has no file. Each member stands in for a function. */
typedef struct {
    /** `row` is for universal_define_row. */
    uint32_t (*define)(void *context, const EventShape *shape, Cursor row);
    uint32_t (*thread)(void *context, uint32_t pid, uint32_t tid, const char *name);
    void (*add)(void *context, const UniversalEvent *event, Cursor payload);
    void (*lose)(void *context, uint64_t count);
    Error *(*flush)(void *context, int64_t floor_ns);
} UniversalTap;

/** Borrows `tap`. Such a writer is never closed. */
UniversalWriter *universal_new_tapped(uint32_t pid, const UniversalTap *tap, void *context);

void universal_free(UniversalWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(UniversalWriter, universal_free)

/** Defines the type at its first use, and knows it by its address from then on. */
uint32_t universal_type(UniversalWriter *writer, const EventShape *shape);

/** Defines a type with these fields in place of the shape's. 0 when it is too large. */
uint32_t universal_define(UniversalWriter *writer, const EventShape *shape, const Field *fields);

uint32_t universal_define_row(UniversalWriter *writer, Cursor row);

/** `name` may be NULL; a new one replaces the thread's. */
uint32_t universal_thread(UniversalWriter *writer, uint32_t pid, uint32_t tid, const char *name);

/** The thread for events that are about a whole process. */
uint32_t universal_process(UniversalWriter *writer, uint32_t pid);

/** An empty buffer for the next payload. */
GByteArray *universal_payload(UniversalWriter *writer);

/** Adds an event with the latest universal_payload. Equal times keep their order. */
void universal_add(UniversalWriter *writer, const UniversalEvent *event);

/** Adds a warning that every view of the capture repeats. */
void universal_warn(UniversalWriter *writer, const char *text);

/** Adds AGENT_EVENT_TRIGGER. */
void universal_add_trigger(UniversalWriter *writer, int64_t time_ns, const json_t *trigger);

/** Readers count these as lost events. */
void universal_lose(UniversalWriter *writer, uint64_t count);

/** Promises that no event older than `floor_ns` will be added, and writes when enough is held. */
Error *universal_flush(UniversalWriter *writer, int64_t floor_ns);

uint64_t universal_bytes(const UniversalWriter *writer);

/** `reason` says why the trace is incomplete, or is NULL. */
Error *universal_close(UniversalWriter *writer, int64_t end_ns, const char *reason);

/** Whether the file begins as one of these. */
bool universal_sniff(int fd);

/** Closes a file whose writer died, unless it is closed. */
Error *universal_salvage(int fd, const char *reason);
