/* A configuration file, on its way from YAML to the body of a request. */
#include "cli/yaml_json.h"
#include "collector/api/definition.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(json_t) entry = NULL, body = NULL;
    error_free(yaml_read((const char *)data, size, &entry) ?: definition_to_body(entry, &body));
    return 0;
}
