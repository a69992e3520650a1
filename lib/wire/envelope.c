#include "lib/wire/envelope.h"

#include <sodium.h>

#include "lib/base/cursor.h"
#include "lib/base/text.h"

enum {
    ENVELOPE_VERSION = 1,
    HEADER_BYTES = 2 + CHANNEL_ID_BYTES + 8,
    TAG_BYTES = crypto_aead_xchacha20poly1305_ietf_ABYTES,
    NONCE_BYTES = crypto_aead_xchacha20poly1305_ietf_NPUBBYTES,
};

/* The last 24 bytes of the header, channel id and counter, are the nonce. */
#define NONCE_OF(frame) ((frame) + HEADER_BYTES - NONCE_BYTES)

static const char *const key_names[] = {[TO_COLLECTOR] = "to_collector", [TO_AGENT] = "to_agent"};

void channel_keys_generate(ChannelKeys *keys)
{
    randombytes_buf(keys, sizeof(*keys));
}

static void set_hex(json_t *object, const char *name, const uint8_t *bytes, size_t size)
{
    g_autofree char *hex = text_hex(bytes, size);
    json_object_set_new(object, name, json_string(hex));
}

json_t *channel_keys_to_json(const ChannelKeys *keys)
{
    json_t *object = json_object();
    set_hex(object, "id", keys->id, CHANNEL_ID_BYTES);
    for (size_t i = 0; i < G_N_ELEMENTS(key_names); i++)
        set_hex(object, key_names[i], keys->keys[i], CHANNEL_KEY_BYTES);
    return object;
}

static Error *get_hex(const json_t *object, const char *name, uint8_t *bytes, size_t size)
{
    const char *hex = json_get_text(object, name);
    if (!text_is_hex(hex, 2 * size) || sodium_hex2bin(bytes, size, hex, 2 * size, NULL, NULL, NULL))
        return error_new(ERROR_BAD_DATA, "the channel has no valid %s", name);
    return NULL;
}

Error *channel_keys_from_json(const json_t *object, ChannelKeys *ret)
{
    TRY(get_hex(object, "id", ret->id, CHANNEL_ID_BYTES));
    for (size_t i = 0; i < G_N_ELEMENTS(key_names); i++)
        TRY(get_hex(object, key_names[i], ret->keys[i], CHANNEL_KEY_BYTES));
    return NULL;
}

static GByteArray *start_frame(FrameType type, const uint8_t *channel, uint64_t counter)
{
    GByteArray *frame = g_byte_array_new();
    append_little_endian(frame, ENVELOPE_VERSION, 1);
    append_little_endian(frame, type, 1);
    g_byte_array_append(frame, channel, CHANNEL_ID_BYTES);
    append_little_endian(frame, counter, 8);
    return frame;
}

GBytes *envelope_seal(const ChannelKeys *keys, Direction direction, uint64_t counter,
                      const ProtobufCMessage *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    GByteArray *frame = start_frame(FRAME_SEALED, keys->id, counter);
    g_byte_array_set_size(frame, HEADER_BYTES + size + TAG_BYTES);
    uint8_t *body = frame->data + HEADER_BYTES;
    protobuf_c_message_pack(message, body);
    crypto_aead_xchacha20poly1305_ietf_encrypt(body, NULL, body, size, frame->data, HEADER_BYTES,
                                               NULL, NONCE_OF(frame->data), keys->keys[direction]);
    return g_byte_array_free_to_bytes(frame);
}

GBytes *envelope_unknown_channel(const FrameHeader *request)
{
    return g_byte_array_free_to_bytes(
        start_frame(FRAME_UNKNOWN_CHANNEL, request->channel, request->counter));
}

Error *envelope_peek(const void *frame, size_t size, FrameHeader *ret)
{
    Cursor in = cursor_over(frame, size, 0);
    uint8_t version = cursor_u8(&in), type = cursor_u8(&in);
    const uint8_t *channel = cursor_bytes(&in, CHANNEL_ID_BYTES);
    uint64_t counter = cursor_u64(&in);
    if (cursor_failed(&in) || !channel)
        return cursor_error(&in, "control frame");
    if (version != ENVELOPE_VERSION || (type != FRAME_SEALED && type != FRAME_UNKNOWN_CHANNEL))
        return error_new(ERROR_BAD_DATA, "control frame of version %u and type %u", version, type);
    *ret = (FrameHeader){.type = type, .counter = counter};
    memcpy(ret->channel, channel, CHANNEL_ID_BYTES);
    return NULL;
}

Error *envelope_open(const ChannelKeys *keys, Direction direction, const void *frame, size_t size,
                     const ProtobufCMessageDescriptor *type, ProtobufCMessage **ret)
{
    if (size < HEADER_BYTES + TAG_BYTES)
        return error_new(ERROR_BAD_DATA, "the control frame is too short");
    const uint8_t *header = frame;
    g_autofree uint8_t *plain = g_malloc(size);
    unsigned long long plain_size = 0;
    if (crypto_aead_xchacha20poly1305_ietf_decrypt(plain, &plain_size, NULL, header + HEADER_BYTES,
                                                   size - HEADER_BYTES, header, HEADER_BYTES,
                                                   NONCE_OF(header), keys->keys[direction]))
        return error_new(ERROR_UNAUTHENTICATED, "the control frame is forged or damaged");

    ProtobufCMessage *message = protobuf_c_message_unpack(type, NULL, plain_size, plain);
    if (!message)
        return error_new(ERROR_BAD_DATA, "the control frame holds no %s", type->short_name);
    *ret = message;
    return NULL;
}
