/*
 * A pilot decides when a run's files begin and end: once, on command, or all the time. It gets a
 * flight, whose recorder is attached, and until it returns it is always in flight_record or
 * flight_wait, or just between two such calls.
 */
#pragma once

#include <stdatomic.h>

#include "agent/capture/recorder.h"
#include "agent/capture/runner.h"

struct CaptureControl {
    atomic_bool stop, abort;
    _Atomic ManualCommands commands;
    atomic_uint obeyed;
};

typedef struct {
    Capture capture; /* first, so that a recorder's calls lead back here */
    const CaptureRequest *request;
    const RecorderType *type;
    void *recorder;
    CapturePhase phase;
    int64_t started_at_us, started_ms, recorded_ms; /* of the latest file */
    unsigned files;                                 /* committed so far */
    bool cut;        /* the latest file is incomplete, and no other can follow */
    json_t *trigger; /* from flight_mark, until a file has it */
    int64_t trigger_ns;
    bool trigger_taken, armed;
    Error *failure; /* of flight_wait with a ring, for the next file to tell */
    int64_t next_progress_ms, next_check_ms, overdue_ms;
} Flight;

struct Pilot {
    Error *(*fly)(Flight *flight, void *context);
    void *context;
    bool drops_files; /* once they have become profiles */
};

/** Asked after every pump. An error cuts the file short. */
typedef Error *(*FileIsDue)(Flight *flight, void *context, bool *ret_due);

/**
 * Starts to fill the spec's ring, and does nothing without one. From then on flight_wait keeps it
 * filled, and each file begins with its last `before_ms`. Call it once, before the first file.
 */
Error *flight_arm(Flight *flight);

/**
 * Puts `trigger`, which is borrowed, into the open file, or else the next, as AGENT_EVENT_TRIGGER,
 * and into that file's outcome. A file has one: the first.
 */
void flight_mark(Flight *flight, json_t *trigger, int64_t at_monotonic_ns);

/**
 * Records one file: for `limit_ms` from now, or until a stop, or until `is_due`, unless NULL, says
 * so. With a ring `limit_ms` may be 0, and after flight_wait has failed, as when the target has
 * died, this still writes what the ring holds, as an incomplete file.
 */
Error *flight_record(Flight *flight, int64_t limit_ms, FileIsDue is_due, void *context);

/** Spends a moment between files. ERROR_NOT_FOUND once the target has exited. */
Error *flight_wait(Flight *flight);

/** Whether the pilot must return. */
static inline bool flight_is_over(const Flight *flight)
{
    return flight->cut || flight->request->control->stop;
}
