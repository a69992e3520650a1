/*
 * Reads a runtime's nettrace stream as its bytes arrive, and hands out its events whole, for a
 * version 6 file or a ring, in which it defines their types and counts those that were lost. Memory
 * does not follow the length of the stream. Not thread-safe.
 */
#pragma once

#include "lib/dotnet/universal.h"

/* Valid during the handler's call. */
typedef struct {
    UniversalEvent event; /* without a thread, and on the stream's clock */
    uint32_t tid, writer_tid;
    bool sorted; /* no later event is older */
    Cursor payload;
} TranscodedEvent;

typedef void TranscodedHandler(void *context, const TranscodedEvent *event);

/* Takes all of the stream but its events. */
typedef struct {
    /** `record` is a metadata record without its id. *ret_type is 0 when there is no room. */
    Error *(*define)(void *context, Cursor record, uint32_t *ret_type);
    void (*lose)(void *context, uint64_t count);
    void (*warn)(void *context, const char *text);
    /** At a sequence point. May be NULL. */
    void (*settle)(void *context, int64_t ticks);
    void *context;
} TranscoderOutput;

typedef struct Transcoder Transcoder;

Transcoder *transcoder_new(UniversalWriter *file, TranscodedHandler *handle, void *context);
Transcoder *transcoder_new_into(TranscoderOutput output, TranscodedHandler *handle, void *context);
void transcoder_free(Transcoder *transcoder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Transcoder, transcoder_free)

Error *transcoder_feed(Transcoder *transcoder, const void *data, size_t size);

/** NULL until it has come, which is before the first event. */
const TraceHeader *transcoder_header(const Transcoder *transcoder);

bool transcoder_stream_ended(const Transcoder *transcoder);
