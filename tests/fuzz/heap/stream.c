/* Whatever .gcdump is made of a trace must read back. */
#include "lib/heap/stream.h"

#include "lib/heap/snapshot.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Input) trace = input_from_memory(data, size);
    g_autofree char *bytes = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&bytes, &length);
    g_autoptr(Error) error = heap_stream_convert(trace, out);
    fclose(out);
    if (error)
        return 0;
    g_autoptr(Input) file = input_from_memory(bytes, length);
    g_autoptr(Profile) profile = profile_new(NULL, NULL);
    error = snapshot_read_gcdump(file, profile);
    g_assert(!error);
    return 0;
}
