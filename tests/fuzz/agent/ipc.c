/* Replies on the diagnostics socket, which any process can forge. */
#include "agent/target/ipc.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t reply_size = 0;
    g_autoptr(Error) foreign = ipc_reply_size(cursor_over(data, size, 0), &reply_size);
    uint64_t session_id;
    if (!foreign)
        error_free(ipc_reply_session(cursor_over(data, MIN(size, reply_size), 0), &session_id));
    if (!foreign && !ipc_reply_is_unknown_command(cursor_over(data, size, 0)))
        error_free(ipc_reply_dump(cursor_over(data, size, 0)));
    return 0;
}
