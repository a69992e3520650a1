/*
 * A rundown taken early in a capture, kept in case the target dies before it writes its own.
 * Readers only name code from a rundown that follows the samples, and most captures never need this
 * one. So it is kept as compressed pieces, a tenth of its size, which unpack one by one and in
 * order.
 */
#pragma once

#include "lib/dotnet/splitter.h"

/* A rundown has about a dozen kinds of events; pieces number them from 1. */
enum { MAX_SPARE_RUNDOWN_TYPES = 255 };

typedef struct SpareRundown SpareRundown;

SpareRundown *spare_rundown_new(void);
void spare_rundown_free(SpareRundown *spare);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SpareRundown, spare_rundown_free)

/**
 * Takes the next bytes of a session's stream, and keeps only its rundown events. What is past
 * 32 MiB when compressed, about a million methods, is dropped.
 */
Error *spare_rundown_feed(SpareRundown *spare, const void *data, size_t size);

bool spare_rundown_stream_ended(const SpareRundown *spare);

/** GBytes, all of them once the stream has ended. */
const GPtrArray *spare_rundown_pieces(const SpareRundown *spare);

/** No less than what the events take in a nettrace. */
uint64_t spare_rundown_unpacked_bytes(const SpareRundown *spare);

/**
 * Called for each type's metadata record, which lacks its leading id, and then for its events.
 */
typedef void SpareRecordHandler(void *context, uint8_t type, bool is_metadata, Cursor record);

Error *spare_rundown_unpack(Cursor piece, SpareRecordHandler *handle, void *context);
