#include "lib/formats/perfview.h"
#include "tests/fuzz/formats/exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return exercise(perfview_xml_read, data, size);
}
