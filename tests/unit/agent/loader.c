#include "agent/capture/counting/loader.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent/target/ipc.h"
#include "lib/base/files.h"
#include "tests/unit/check.h"

#define NOT_PAUSED_YET 0x80070057

/* Answers each command with the next of its codes. */
typedef struct {
    int listener;
    const uint32_t *codes;
    size_t answered;
} ScriptedRuntime;

static Error *answer_command(void *context, int awaited)
{
    ScriptedRuntime *runtime = context;
    AUTO_FD fd = accept(runtime->listener, NULL, NULL);
    if (fd < 0)
        return NULL;
    char command[8192];
    assert_true(read(fd, command, sizeof(command)) > 0);
    uint32_t code = runtime->codes[runtime->answered++];
    g_autoptr(GByteArray) payload = g_byte_array_new();
    append_little_endian(payload, code, 4);
    g_autoptr(GByteArray) reply = ipc_message(0xff, code ? 0xff : 0, payload);
    return fd_write_all(fd, reply->data, reply->len, "the reply");
}

/* This process plays the runtime, and its program the library. */
static Error *arrange(ScriptedRuntime *runtime)
{
    g_autofree char *library = g_file_read_link("/proc/self/exe", NULL);
    char directory[] = "/tmp/loader-XXXXXX";
    assert_non_null(mkdtemp(directory));
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "%s/socket", directory);
    AUTO_FD listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof(address)), 0);
    assert_int_equal(listen(listener, 1), 0);
    runtime->listener = listener;

    g_autoptr(Proc) proc = NULL;
    assert_ok(proc_open(getpid(), &proc));
    Target target = {proc, address.sun_path, INT32_MAX};
    Error *error = loader_arrange(&target, (Waiter){answer_command, runtime}, library);
    unlink(address.sun_path);
    rmdir(directory);
    return error;
}

static void test_a_runtime_that_has_not_paused_yet_is_asked_again(void **state)
{
    ScriptedRuntime runtime = {.codes = (uint32_t[]){NOT_PAUSED_YET, NOT_PAUSED_YET, 0}};
    assert_ok(arrange(&runtime));
    assert_int_equal(runtime.answered, 3);
}

static void test_any_other_refusal_is_final(void **state)
{
    ScriptedRuntime runtime = {.codes = (uint32_t[]){0x80004005, 0}};
    assert_error(arrange(&runtime), ERROR_FAILED, "refused the tracer with 0x80004005");
    assert_int_equal(runtime.answered, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_runtime_that_has_not_paused_yet_is_asked_again),
        cmocka_unit_test(test_any_other_refusal_is_final),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
