#include "lib/formats/speedscope.h"
#include "tests/fuzz/formats/exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return exercise(speedscope_read, data, size);
}
