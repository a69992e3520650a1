/* What a dump's managed threads were doing. */
#pragma once

#include "lib/base/json.h"
#include "lib/dumps/dac.h"

/**
 * Sets "threads" to an array of {tid, managed_id, stack[], exception}. A stack has the innermost
 * method first. An exception is {type, message, inner}, and is absent unless one is in flight.
 */
Error *dump_threads_read(const Dac *dac, json_t *answer);
