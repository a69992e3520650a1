#include "agent/target/ipc.h"
#include "tests/unit/check.h"

#define MAGIC "DOTNET_IPC_V1\0"
#define BYTES(text) cursor_over(text, sizeof(text) - 1, 0)

static void test_start_is_encoded_as_the_protocol_says(void **state)
{
    static const char wanted[] = MAGIC "\x43\0\2\3\0\0"
                                       "\x10\0\0\0\1\0\0\0\1\1\0\0\0"
                                       "\x18\0\0\0\0\0\0\0\5\0\0\0\3\0\0\0R\0T\0\0\0"
                                       "\4\0\0\0k\0=\0v\0\0\0";
    g_autoptr(GByteArray) message =
        ipc_start_tracing((Provider[]){{"RT", 0x18, 5, "k=v"}, {0}}, 16, WITH_RUNDOWN);
    assert_int_equal(message->len, sizeof(wanted) - 1);
    assert_memory_equal(message->data, wanted, message->len);
}

static void test_a_reply_gives_its_size_and_session(void **state)
{
    Cursor reply = BYTES(MAGIC "\x1c\0\xff\0\0\0\2\1\0\0\0\0\0\0");
    size_t size = 0;
    uint64_t session_id = 0;
    assert_ok(ipc_reply_size(reply, &size));
    assert_ok(ipc_reply_session(reply, &session_id));
    assert_int_equal(size, 28);
    assert_int_equal(session_id, 0x102);
}

static void test_an_error_is_judged_by_its_frame_and_not_its_code(void **state)
{
    uint64_t id;
    assert_error(ipc_reply_session(BYTES(MAGIC "\x18\0\xff\xff\0\0\5\x40\0\x80"), &id),
                 ERROR_FAILED, "allows 64 at once");
    assert_error(ipc_reply_session(BYTES(MAGIC "\x18\0\xff\xff\0\0\0\0\0\0"), &id), ERROR_FAILED,
                 "refused with 0x00000000");
}

static void test_malformed_replies_are_refused(void **state)
{
    size_t size;
    uint64_t id;
    assert_error(ipc_reply_size(BYTES("HTTP/1.1 400 Bad Request"), &size), ERROR_BAD_DATA,
                 "not in the diagnostics protocol");
    assert_error(ipc_reply_size(BYTES(MAGIC "\3\0\xff\0\0\0"), &size), ERROR_BAD_DATA,
                 "not in the diagnostics protocol");
    assert_error(ipc_reply_session(BYTES(MAGIC "\x14\0\xff\0\0\0"), &id), ERROR_BAD_DATA,
                 "need 8 bytes at offset 20");
}

static void test_a_dump_fails_by_its_frame_or_its_code(void **state)
{
    assert_ok(ipc_reply_dump(BYTES(MAGIC "\x18\0\xff\0\0\0\0\0\0\0")));
    assert_error(ipc_reply_dump(BYTES(MAGIC "\x18\0\xff\xff\0\0\0\0\0\0")), ERROR_FAILED,
                 "failed with 0x00000000");
    assert_error(ipc_reply_dump(BYTES(MAGIC "\x18\0\xff\0\0\0\5\x40\0\x80")), ERROR_FAILED,
                 "failed with 0x80004005");
    assert_error(ipc_reply_dump(BYTES(MAGIC "\x22\0\xff\xff\0\0\5\x40\0\x80\3\0\0\0n\0o\0\0\0")),
                 ERROR_FAILED, "the runtime says: no");
    assert_true(ipc_reply_is_unknown_command(BYTES(MAGIC "\x18\0\xff\xff\0\0\x85\x13\x13\x80")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_start_is_encoded_as_the_protocol_says),
        cmocka_unit_test(test_a_reply_gives_its_size_and_session),
        cmocka_unit_test(test_an_error_is_judged_by_its_frame_and_not_its_code),
        cmocka_unit_test(test_malformed_replies_are_refused),
        cmocka_unit_test(test_a_dump_fails_by_its_frame_or_its_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
