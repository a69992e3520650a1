/*
 * Follows a session's stream until the runtime has read its Meters once.
 *
 * The end of a session holds the lock of all EventSources while it waits for the thread that reads
 * Meters. A first reading may create an EventSource, as .NET's own does in a process that has yet
 * to use the thread pool, and the two then deadlock for good.
 */
#pragma once

#include "lib/spec/provider.h"

typedef struct FirstReading FirstReading;

/** For a session that has just started. NULL if it reads no Meters, which the others accept. */
FirstReading *first_reading_new(const Provider *providers, int64_t now_ms);
void first_reading_free(FirstReading *reading);

/** Takes the next bytes of the stream. One that is malformed tells nothing more. */
void first_reading_feed(FirstReading *reading, const void *data, size_t size, int64_t now_ms);

bool first_reading_is_pending(const FirstReading *reading);

/** Whether a stop that is sent now could meet it. That holds for some seconds at most. */
bool first_reading_is_near(const FirstReading *reading, int64_t now_ms);
