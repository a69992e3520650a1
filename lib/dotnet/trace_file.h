/*
 * The file under a nettrace writer: whole blocks go in at its end, and it can be closed into a
 * valid trace after any of them. Only the writers use this.
 */
#pragma once

#include "lib/dotnet/encoder.h"
#include "lib/dotnet/splitter.h"

/* Runtimes count metadata ids from 1. Ours start beyond anything that they reach. */
enum {
    METADATA_START = 60000,
    METADATA_THREAD_CPU,
    METADATA_PROCESS_CPU,
    METADATA_END,
    METADATA_SPARE_RUNDOWN,
    METADATA_PROC_COUNTERS,
    METADATA_DEBUG_OUTPUT,
    METADATA_TRIGGER,
    METADATA_WARNING,
    METADATA_SPLICED_RUNDOWN, /* plus the type */
};

/* Our events have a thread, and so sequence numbers, of their own. Linux has no such id. */
enum { AGENT_THREAD_ID = INT32_MAX };

typedef struct {
    int fd; /* borrowed */
    uint64_t size;
    uint64_t spare_end;   /* the spare rundown lies before this offset */
    uint32_t sequence;    /* of our latest event */
    int64_t latest_ticks; /* nothing in the file is later */
    bool has_events;      /* the runtime's, or counters */
    bool has_rundown;     /* the runtime's own, to its end */
} TraceFile;

/** Writes at the end of the file. After a failure the file counts as unchanged. */
Error *trace_file_append(TraceFile *file, const GByteArray *bytes);

/** Encodes our next event, no earlier than anything in the file. */
void trace_file_encode(TraceFile *file, EventEncoder *events, uint32_t metadata_id, int64_t ticks,
                       Cursor payload);

/** The time that a block reaches; INT64_MIN for kinds without one. */
int64_t block_latest_ticks(const Block *block);

/** Checks a block of the runtime's, and updates all but `size` as if it were in the file. */
Error *trace_file_note_block(TraceFile *file, const Block *block);

/** Splices in the spare rundown if it is needed, and ends the file. `reason` NULL is complete. */
Error *trace_file_close(TraceFile *file, const char *reason);

/** Finds the state of a file that was never closed; *ret_closed tells when it was after all. */
Error *trace_file_recover(int fd, TraceFile *ret, bool *ret_closed);
