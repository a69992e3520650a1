/* Containers, detection and the refusals of foreign files. */
#include "tests/fuzz/formats/exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ReadOptions options = options_for(size);
    g_autoptr(Input) input = input_from_memory(data, size);
    g_autoptr(Profile) profile = NULL;
    error_free(formats_read(input, &options, &profile));
    return 0;
}
