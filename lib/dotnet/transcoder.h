/*
 * Reads a runtime's nettrace stream as its bytes arrive, and hands out its events for a version 6
 * file, in which it defines their types and counts those that were lost. Not thread-safe.
 */
#pragma once

#include "lib/dotnet/universal.h"

/* Valid during the handler's call. */
typedef struct {
    UniversalEvent event; /* without a thread, and on the stream's clock */
    uint32_t tid;
    bool sorted; /* no later event is older */
    Cursor payload;
} TranscodedEvent;

typedef void TranscodedHandler(void *context, const TranscodedEvent *event);

typedef struct Transcoder Transcoder;

Transcoder *transcoder_new(UniversalWriter *file, TranscodedHandler *handle, void *context);
void transcoder_free(Transcoder *transcoder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Transcoder, transcoder_free)

Error *transcoder_feed(Transcoder *transcoder, const void *data, size_t size);

/** There by the first event. */
const TraceHeader *transcoder_header(const Transcoder *transcoder);

bool transcoder_stream_ended(const Transcoder *transcoder);
