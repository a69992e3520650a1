#include "lib/formats/folded.h"
#include "tests/fuzz/formats/exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return exercise(folded_read, data, size);
}
