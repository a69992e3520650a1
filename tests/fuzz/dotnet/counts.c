/* The file of a capture of calls or lines. */
#include "lib/dotnet/counts.h"

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Input) input = input_from_memory(data, size);
    g_autoptr(Profile) profile = profile_new(NULL, &(ReadOptions){.homes = true, .lines = true});
    error_free(counts_read(input, profile));
    return 0;
}
