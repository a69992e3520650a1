/* What an S3 server, or anything in its place, answers. */
#include "collector/store/artefacts/s3_xml.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(json_t) answer = s3_xml_parse((const char *)data, size);
    g_assert(!answer || json_get_text(answer, ""));
    return 0;
}
