#include "lib/formats/perf_script.h"
#include "tests/fuzz/formats/exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return exercise(perf_script_read, data, size);
}
