#include "lib/wire/envelope.h"
#include "proto/control.pb-c.h"
#include "tests/unit/check.h"

static GBytes *sealed_poll(const ChannelKeys *keys)
{
    Pb__Poll poll = PB__POLL__INIT;
    poll.orders_version = 42;
    return envelope_seal(keys, TO_COLLECTOR, 7, &poll.base);
}

static Error *open_poll(const ChannelKeys *keys, Direction direction, const void *frame,
                        size_t size)
{
    g_autoptr(ProtobufCMessage) message = NULL;
    TRY(envelope_open(keys, direction, frame, size, &pb__poll__descriptor, &message));
    assert_int_equal(((Pb__Poll *)message)->orders_version, 42);
    return NULL;
}

static void test_a_frame_opens_with_keys_that_crossed_as_json(void **state)
{
    ChannelKeys keys, received;
    channel_keys_generate(&keys);
    g_autoptr(json_t) json = channel_keys_to_json(&keys);
    assert_ok(channel_keys_from_json(json, &received));

    g_autoptr(GBytes) frame = sealed_poll(&received);
    const void *data = g_bytes_get_data(frame, NULL);
    FrameHeader header;
    assert_ok(envelope_peek(data, g_bytes_get_size(frame), &header));
    assert_int_equal(header.counter, 7);
    assert_memory_equal(header.channel, keys.id, CHANNEL_ID_BYTES);
    assert_ok(open_poll(&keys, TO_COLLECTOR, data, g_bytes_get_size(frame)));
}

static void test_every_changed_bit_and_every_cut_is_refused(void **state)
{
    ChannelKeys keys;
    channel_keys_generate(&keys);
    size_t size = 0;
    g_autofree uint8_t *frame = g_bytes_unref_to_data(sealed_poll(&keys), &size);
    for (size_t bit = 0; bit < 8 * size; bit++) {
        frame[bit / 8] ^= 1 << bit % 8;
        assert_error(open_poll(&keys, TO_COLLECTOR, frame, size), ERROR_UNAUTHENTICATED, "forged");
        frame[bit / 8] ^= 1 << bit % 8;
        g_autoptr(Error) cut = open_poll(&keys, TO_COLLECTOR, frame, bit / 8);
        assert_non_null(cut);
    }
    assert_error(open_poll(&keys, TO_AGENT, frame, size), ERROR_UNAUTHENTICATED, "forged");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_frame_opens_with_keys_that_crossed_as_json),
        cmocka_unit_test(test_every_changed_bit_and_every_cut_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
