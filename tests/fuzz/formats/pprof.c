#include "lib/formats/pprof.h"
#include "tests/fuzz/formats/exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return exercise(pprof_read, data, size);
}
