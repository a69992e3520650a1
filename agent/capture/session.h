/*
 * One EventPipe session in a target. From its start to its end the stream is drained during every
 * wait, also for a turn or a reply, because a runtime whose stream backs up stops answering.
 * Freeing a session closes the stream, and the runtime then ends the session by itself.
 */
#pragma once

#include <stdatomic.h>

#include "agent/capture/first_reading.h"
#include "agent/target/ipc.h"
#include "agent/target/target.h"
#include "lib/dotnet/framing.h"

enum { SESSION_TICK_MS = 20 };

/* How long the cut of a ring waits for a stream to reach the end of its window. */
#define MAX_STREAM_LAG_NS INT64_C(30000000000)
#define STREAM_LAG_WARNING                                                                         \
    "the runtime's events came over 30s late, so the last of them are missing"

typedef struct Session Session;

typedef struct {
    /** Takes the next bytes of the stream, and tells whether its end tag has come. */
    Error *(*consume)(void *context, const void *data, size_t size, bool *ret_ended);
    /** Called after every wait. An error ends whatever was being waited for. */
    Error *(*tick)(void *context);
    void *context;
    Session *beside; /* another session of this thread, to drain during every wait; or NULL */
} SessionHandler;

struct Session {
    const Target *target;
    SessionHandler handler;
    uint64_t id;
    int stream;         /* -1 before the start, and once it has ended */
    int64_t asked_ns;   /* when the start was sent, on the monotonic clock */
    int64_t heard_ms;   /* when the stream last gave bytes */
    int tick_ms;        /* the longest wait; SESSION_TICK_MS unless its owner changes it */
    int64_t checked_ms; /* when a silent target was last found alive */
    FirstReading *first_reading;
    bool stop_sent;
    atomic_bool reads_logs; /* ILogger's */
    atomic_bool lost_logs;  /* another such session of the process has ended; see log_filter.h */
    bool ended;             /* in order, with its end tag */
};

/** `providers` must not be empty. */
Error *session_start(const Target *target, const Provider *providers, uint32_t buffer_mib,
                     Rundown rundown, SessionHandler handler, Session **ret);

/** The same, with the first of `commands` (GByteArray) for them that the runtime knows. */
Error *session_start_any(const Target *target, const Provider *providers, const GPtrArray *commands,
                         SessionHandler handler, Session **ret);

static inline bool session_is_open(const Session *session)
{
    return session->stream >= 0;
}

/** How many connections other tools have to the target's runtime. Thread-safe. */
unsigned session_count_foreign(const Target *target);

/** What to add to the stream's times to have ours; 0 unless the target has a time namespace. */
int64_t session_clock_offset(const Session *session, const TraceHeader *header);

/** The time before which a stream that has gone silent lacks nothing; otherwise INT64_MIN. */
int64_t session_silent_until_ns(const Session *session);

/** Drains the stream for a moment. */
Error *session_pump(Session *session);

/** Fails when the stream broke off; not while it is open, or when the runtime ended it. */
Error *session_check(const Session *session);

Error *session_await_turn(Session *session, Turn **ret);

/** Waits while a stop would not be safe; see first_reading.h. */
Error *session_await_reading(Session *session);

/** Waits for a turn in which a stop is safe. */
Error *session_await_stop(Session *session, Turn **ret);

/** Asks the runtime to stop, and drains the stream, with the rundown, to its end. Fails when it
 * breaks off. */
Error *session_stop(Session *session, const Turn *turn);

/** The same, after session_await_stop. */
Error *session_end(Session *session);

/**
 * Frees it without calling its handler again, after asking for a stop: a runtime that has nothing
 * to write would not notice the hang-up. It waits only if Meters have yet to be read. Accepts NULL.
 */
void session_abandon(Session *session);

void session_free(Session *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_free)
