/* What a target can say in the tracer's name, and then leave in the shared memory. */
#include "tests/fuzz/fuzz.h"
#include "tests/unit/agent/scripted_tracer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_auto(ScriptedTracer) tracer;
    scripted_tracer_init(&tracer, "*");
    Cursor in = cursor_over(data, size, 0);
    for (int answers = cursor_u8(&in) % 16; answers > 0; answers--) {
        uint8_t head = cursor_u8(&in);
        Cursor rest = cursor_sub(&in, cursor_u8(&in));
        add_answer(&tracer, (TracerReply){head >> 7, head & 3}, rest.at, cursor_left(&rest));
    }
    g_autoptr(Error) ended = NULL;
    for (bool found; !ended;)
        ended = roster_take_module(&tracer.roster, &found);

    write_nodes(&tracer, cursor_left(&in) / sizeof(TracerNode), in.at, cursor_left(&in));
    g_autoptr(Profile) profile = profile_new(NULL, NULL);
    roster_warn(&tracer.roster, profile->origin.warnings);
    error_free(harvest_tree(&tracer.roster, 0.5, profile));
    return 0;
}
