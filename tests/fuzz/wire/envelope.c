/* A control frame from a stranger, and the same bytes as a message from one who has the key. */
#include <sodium.h>

#include "lib/wire/envelope.h"
#include "lib/wire/messages.h"
#include "proto/control.pb-c.h"
#include "tests/fuzz/fuzz.h"

enum { HEADER_BYTES = 2 + CHANNEL_ID_BYTES + 8 };

static const ChannelKeys keys = {.id = {1}, .keys = {{2}, {3}}};

static ProtobufCMessage *opened(Direction direction, const void *frame, size_t size)
{
    ProtobufCMessage *message = NULL;
    error_free(envelope_open(
        &keys, direction, frame, size,
        direction == TO_AGENT ? &pb__orders__descriptor : &pb__poll__descriptor, &message));
    return message;
}

static void open_sealed(Direction direction, const uint8_t *data, size_t size)
{
    size_t frame_size = HEADER_BYTES + size + crypto_aead_xchacha20poly1305_ietf_ABYTES;
    g_autofree uint8_t *frame = g_malloc0(frame_size);
    crypto_aead_xchacha20poly1305_ietf_encrypt(frame + HEADER_BYTES, NULL, data, size, frame,
                                               HEADER_BYTES, NULL, frame + 2, keys.keys[direction]);
    g_autoptr(ProtobufCMessage) message = opened(direction, frame, frame_size);
    g_assert(message || size > 0);
    const Pb__Poll *poll = direction == TO_COLLECTOR ? (Pb__Poll *)message : NULL;
    for (size_t i = 0; poll && i < poll->n_processes; i++)
        json_decref(pairs_to_labels(poll->processes[i]->labels, poll->processes[i]->n_labels));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    error_free(envelope_peek(data, size, &(FrameHeader){0}));
    g_assert(!opened(TO_COLLECTOR, data, size));
    open_sealed(TO_COLLECTOR, data, size);
    open_sealed(TO_AGENT, data, size);
    return 0;
}
