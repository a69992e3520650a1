/*
 * Picks a program's commands out of the stream of its EventSource CUE_PROVIDER: the events named
 * Start, Snapshot and Stop, in any case. Their fields, and other events, are ignored.
 */
#pragma once

#include "lib/base/error.h"

#define CUE_PROVIDER "FleetProf"

/** Enabled exactly while a manual capture records, so that a program can wait for that. */
#define RECORDING_PROVIDER "FleetProf-Recording"

typedef enum { CUE_START = 1, CUE_SNAPSHOT, CUE_STOP } Cue;

typedef void CueHandler(void *context, Cue cue);

typedef struct CueReader CueReader;

CueReader *cue_reader_new(CueHandler *handle, void *context);
void cue_reader_free(CueReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CueReader, cue_reader_free)

/** Takes the next bytes of the stream, and tells whether its end tag has come. */
Error *cue_reader_feed(CueReader *reader, const void *data, size_t size, bool *ret_ended);
