/* The stream of a program's commands, which any process can forge. */
#include "agent/capture/cues.h"
#include "tests/fuzz/fuzz.h"

static void check_cue(void *context, Cue cue)
{
    g_assert(cue >= CUE_START && cue <= CUE_STOP);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(CueReader) reader = cue_reader_new(check_cue, NULL);
    bool ended = false;
    error_free(cue_reader_feed(reader, data, size / 2, &ended)
                   ?: cue_reader_feed(reader, data + size / 2, size - size / 2, &ended));
    return 0;
}
