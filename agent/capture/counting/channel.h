/*
 * The agent's end of one capture's talk with the tracer library (tracer/protocol.h). The target can
 * write anything into the answers and the shared memory. Closing the channel ends the capture.
 */
#pragma once

#include "agent/target/target.h"
#include "agent/tracer/protocol.h"
#include "lib/base/cursor.h"

typedef struct {
    const Target *target;
    Waiter waiter;
    int socket, memory;
    int64_t patience_ms;
    int64_t deadline_ms; /* when the library is to end the capture by itself; 0 for never */
    bool closed;         /* by the other end */

    /* The latest answer. */
    TracerReply reply;
    Cursor data;
    uint8_t message[TRACER_MESSAGE_BYTES];
} Channel;

Error *channel_new(const Target *target, Waiter waiter, Channel **ret);
void channel_free(Channel *channel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Channel, channel_free)

/** Fails when no library listens. */
Error *channel_connect(Channel *channel);

void channel_hang_up(Channel *channel);

/** `offsets`, of uint32_t, may be NULL. A refusal is no error. */
Error *channel_ask(Channel *channel, TracerRequest request, const GArray *offsets);

/** The same, for a request whose refusal is an error. */
Error *channel_demand(Channel *channel, TracerRequest request);

/** Why the latest request was refused; or NULL. */
char *channel_refusal(const Channel *channel);

/** Copies from the TracerMemory. */
Error *channel_read(const Channel *channel, size_t offset, void *buffer, size_t size);
