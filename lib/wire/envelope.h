/*
 * The sealed frames of the control channel, since nanomsg has no TLS.
 *
 *     version (1)  type (1)  channel id (16)  counter (8)  ciphertext and tag
 *
 * XChaCha20-Poly1305 seals the message and authenticates the header. Each direction has its own
 * key, which comes over HTTPS. The counter is the nonce: it rises with each request, and a reply
 * repeats its request's. So a sender must never seal two messages under one counter.
 */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "lib/base/json.h"
#include "lib/base/units.h"

enum { CHANNEL_ID_BYTES = 16, CHANNEL_KEY_BYTES = 32 };
#define MAX_FRAME_BYTES (4 * MIB)

/** Rises only when an older peer could not cope; additions go by abilities. */
enum { PROTOCOL_VERSION = 1 };

#define ABILITY_CONTINUOUS "continuous"
#define ABILITY_TRIGGERS "triggers"

/** The collector answers a poll that has no news within this time. */
enum { POLL_HOLD_MS = 20000 };

typedef enum { TO_COLLECTOR, TO_AGENT } Direction;

typedef struct {
    uint8_t id[CHANNEL_ID_BYTES];
    uint8_t keys[2][CHANNEL_KEY_BYTES]; /* by Direction */
} ChannelKeys;

typedef enum {
    FRAME_SEALED = 1,
    FRAME_UNKNOWN_CHANNEL =
        2, /* a bare header, which anyone could forge: only a cue to ask again */
} FrameType;

typedef struct {
    FrameType type;
    uint8_t channel[CHANNEL_ID_BYTES];
    uint64_t counter;
} FrameHeader;

void channel_keys_generate(ChannelKeys *keys);
json_t *channel_keys_to_json(const ChannelKeys *keys);
Error *channel_keys_from_json(const json_t *object, ChannelKeys *ret);

GBytes *envelope_seal(const ChannelKeys *keys, Direction direction, uint64_t counter,
                      const ProtobufCMessage *message);

GBytes *envelope_unknown_channel(const FrameHeader *request);

/** Reads the header, which is not yet to be trusted. */
Error *envelope_peek(const void *frame, size_t size, FrameHeader *ret);

/** Authenticates the frame, and only then decodes it. Free the result with message_free. */
Error *envelope_open(const ChannelKeys *keys, Direction direction, const void *frame, size_t size,
                     const ProtobufCMessageDescriptor *type, ProtobufCMessage **ret);

static inline void message_free(ProtobufCMessage *message)
{
    protobuf_c_message_free_unpacked(message, NULL);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProtobufCMessage, message_free)
