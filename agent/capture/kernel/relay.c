#include "agent/capture/kernel/relay.h"

#include "agent/capture/claims.h"
#include "agent/capture/log_loss.h"
#include "lib/base/units.h"
#include "lib/dotnet/transcoder.h"

/* A runtime sends what it has ten times a second, unless it is starved. */
#define SILENCE_NS (3 * NS_PER_S)

struct Relay {
    const Capture *capture;
    Tracee *tracee;
    UniversalWriter *file;
    Error *(*tick)(void *context);
    void *context;
    Claim *claim;
    Session *session;
    Transcoder *transcoder;
    LogLoss log_loss;
    bool aligned;
    int64_t clock_offset_ns, sorted_ns;
};

static void add_event(void *context, const TranscodedEvent *from)
{
    Relay *relay = context;
    if (!relay->aligned)
        relay->clock_offset_ns =
            session_clock_offset(relay->session, transcoder_header(relay->transcoder));
    relay->aligned = true;
    UniversalEvent event = from->event;
    event.thread =
        universal_thread(relay->file, relay->capture->target->proc->pid, from->tid, NULL);
    event.time_ns =
        MIN((int64_t)((uint64_t)event.time_ns + relay->clock_offset_ns), monotonic_ns());
    if (from->sorted)
        relay->sorted_ns = event.time_ns;
    tracee_add(relay->tracee, &event, from->payload);
}

static Error *consume(void *context, const void *data, size_t size, bool *ret_ended)
{
    Relay *relay = context;
    TRY(transcoder_feed(relay->transcoder, data, size));
    *ret_ended = transcoder_stream_ended(relay->transcoder);
    return NULL;
}

static Error *pass_tick(void *context)
{
    Relay *relay = context;
    bool is_due = !relay->log_loss.happened || relay->capture->spec->ring_bytes; /* which forgets */
    if (is_due && log_loss_look(&relay->log_loss, relay->session))
        universal_warn(relay->file, LOG_LOSS_WARNING);
    return relay->tick(relay->context);
}

Error *relay_start(const Capture *capture, Tracee *tracee, UniversalWriter *file,
                   Error *(*tick)(void *context), void *context, Relay **ret)
{
    Relay *relay = *ret = g_memdup2(&(Relay){capture, tracee, file, tick, context}, sizeof(Relay));
    relay->transcoder = transcoder_new(file, add_event, relay);
    /* Only a session's own rundown can name what a program ran just before it exits. For a ring
     * that is the session of the code watch. */
    const CaptureSpec *spec = capture->spec;
    TRY(claim_take(capture->target->proc, spec->providers->rows, &relay->claim));
    return session_start(capture->target, spec->providers->rows, spec->buffer_mib,
                         spec->launched && !spec->ring_bytes ? WITH_RUNDOWN : WITHOUT_RUNDOWN,
                         (SessionHandler){consume, pass_tick, relay}, &relay->session);
}

void relay_free(Relay *relay)
{
    if (!relay)
        return;
    session_abandon(relay->session);
    g_clear_pointer(&relay->claim, claim_free);
    transcoder_free(relay->transcoder);
    g_free(relay);
}

Error *relay_pump(Relay *relay)
{
    return session_pump(relay->session) ?: session_check(relay->session);
}

bool relay_is_open(const Relay *relay)
{
    return session_is_open(relay->session);
}

bool relay_has_reached(const Relay *relay, int64_t time_ns)
{
    return !relay_is_open(relay) ||
           MAX(relay->sorted_ns, session_silent_until_ns(relay->session)) > time_ns;
}

Error *relay_await_reading(Relay *relay)
{
    return session_await_reading(relay->session);
}

Error *relay_stop(Relay *relay)
{
    return error_wrap(session_end(relay->session), "stopping the trace");
}

int64_t relay_floor_ns(const Relay *relay)
{
    int64_t quiet_since_ns = monotonic_ns() - SILENCE_NS;
    bool silent = relay->session && relay->session->heard_ms * NS_PER_MS < quiet_since_ns;
    return silent ? quiet_since_ns : relay->sorted_ns;
}
