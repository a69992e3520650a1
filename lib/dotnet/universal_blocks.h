/* The parts of a version 6 nettrace, as bytes. Only the universal writer uses this. */
#pragma once

#include "lib/dotnet/blocks.h"
#include "lib/dotnet/encoder.h"
#include "lib/dotnet/universal.h"

/** Appends `payload`, unless it is empty, as a block, and empties it. */
void append_table(GByteArray *out, BlockTable table, GByteArray *payload);

/** Appends the encoder's events, unless there are none, as a block, and starts the next. */
void append_event_table(GByteArray *out, EventEncoder *events);

/** Appends what comes before the first block, and the header block. */
void append_opening(GByteArray *out, const TraceHeader *header);

/** A type's row without its id; NULL when it would be too large. */
GByteArray *type_row_new(const EventShape *shape, const Field *fields);

/** Appends to the payload of a metadata block. */
void append_type_row(GByteArray *rows, uint32_t id, Cursor row);

/** Appends to the payload of a thread block. */
void append_thread_row(GByteArray *rows, uint32_t index, uint32_t pid, uint32_t tid,
                       const char *name);

/** Appends the CaptureEnd event and the end of the stream. They rely on no earlier block. */
void append_ending(GByteArray *out, uint32_t pid, int64_t time_ns, uint32_t lost,
                   const char *reason);
