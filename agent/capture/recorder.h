/*
 * A recorder takes one sort of data from a target, and the runner decides when. The runner calls
 * attach once; then for each file begin, pump until the file is due, stop and close. It also pumps
 * between files. After a failure it calls only close, if a file is open, and free.
 *
 * With a ring it calls arm before the first file. Recording then goes on between files, and each
 * begins with a part of the ring. After a failed pump the runner may still begin, stop and close
 * one.
 */
#pragma once

#include "agent/target/debug_output.h"
#include "agent/target/family.h"
#include "agent/target/target.h"
#include "lib/dotnet/writer.h"
#include "lib/spec/spec.h"

/* What a recorder knows of its capture. The runner owns it. */
typedef struct {
    const CaptureSpec *spec;
    const Target *target;
    const json_t *labels;
    uint32_t rate_hz;  /* for the next file: the spec's, unless the runner has backed off */
    bool done;         /* a recorder sets it when the file is whole before its time is up */
    int64_t pause_ms;  /* how long the latest heap or dump stopped the target, as measured */
    int patience_ms;   /* how long a pump may wait; longer where waking up is most of the cost */
    int64_t moment_ns; /* the next file takes the ring's `before_ms` up to this time */
    int64_t window_ns; /* `begin` sets it to the time from which the file then has the ring */
    json_t *notes;     /* settings that the runner adds to the next file's */
    DebugOutput *debug_output; /* lines for AGENT_EVENT_DEBUG_OUTPUT; or NULL */
    char *fallback;            /* why the kernel engine, which was wanted, is not used; or NULL */
    Family *family;            /* to sample beside the target; or NULL */
    bool names_only; /* its files become profiles and are dropped, so they need no lines */
} Capture;

/** Call it after every wait. An error ends whatever was being waited for. */
Error *capture_tick(Capture *capture);

/** Waits for a moment, and ticks. */
Error *capture_nap(Capture *capture);

/** For waits that cannot tick: it was aborted, or should have ended a while ago. */
bool capture_is_overdue(Capture *capture);

/** Says, during `stop`, that recorded time ends here. */
void capture_finishing(Capture *capture);

/** What fired the open file, for AGENT_EVENT_TRIGGER. It is given once, and is otherwise NULL. */
const json_t *capture_take_trigger(Capture *capture, int64_t *ret_at_ns);

MUST_USE NEVER_NULL Error *capture_target_exited(void);

/** The target has ended: the file of a launched command is then done, and any other cut short. */
Error *capture_target_ended(Capture *capture);

/** The content of the CaptureStart event. `engine` is the one that runs, or NULL. */
json_t *capture_describe(const Capture *capture, const char *engine);

typedef struct {
    /** Sets *ret_self first, so that `free` follows a failure too. */
    Error *(*attach)(Capture *capture, void **ret_self);
    Error *(*begin)(void *self, TraceSink sink);
    /** Waits for a moment, takes what has come, and ticks. An error cuts the file short. */
    Error *(*pump)(void *self);
    Error *(*stop)(void *self);
    /** Makes the file valid. `reason` says why it is incomplete, or is NULL. */
    Error *(*close)(void *self, const char *reason);
    /** The size of the latest file so far. */
    uint64_t (*bytes)(const void *self);
    void (*free)(void *self);

    /**
     * The CPU time that recording has cost so far outside the capture's own thread, in the target
     * and in the agent. May be NULL.
     */
    int64_t (*cost_ns)(const void *self);
    /** Why it is too costly to run without pauses, or NULL. May itself be NULL. */
    const char *(*needs_bursts)(const void *self);
    /** Starts to fill the spec's ring. NULL for a recorder that takes none. */
    Error *(*arm)(void *self);
} RecorderType;

/** Copies an EventPipe session: the runtime engine, and the kinds made of runtime events. */
extern const RecorderType trace_recorder;

/** The same, through a ring. */
extern const RecorderType ring_trace_recorder;

/** Adds the providers of their session. */
Error *trace_list_providers(const CaptureSpec *spec, ProviderList *providers);

/** The recorder for the capture's kind, engine and target. */
Error *recorder_choose(Capture *capture, const RecorderType **ret);
