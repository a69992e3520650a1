/* One entry of a configuration file, as people write it. */
#pragma once

#include "lib/base/json.h"

/**
 * Gives the body for the entry's own route. YAML leaves every value as text, so counts, sizes and
 * flags are converted, and a name may have dashes, as on the command line. Errors are misuse.
 */
Error *definition_to_body(const json_t *entry, json_t **ret);
