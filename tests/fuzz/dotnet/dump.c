/* A core file as a target leaves it, and a stored dump. */
#include "lib/dotnet/dump.h"

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Input) input = input_from_memory(data, size);
    error_free(dump_check_core(input));
    g_autoptr(Profile) profile = profile_new(NULL, NULL);
    if (dump_sniff(input))
        error_free(dump_read(input, profile));
    return 0;
}
