/* How errors cross HTTP: as a status and an application/problem+json body. */
#pragma once

#include "lib/base/json.h"

unsigned status_of_error(const Error *error);

/** {"type", "title", "status", "detail", "hint"} */
json_t *problem_of_error(const Error *error);

/** `problem` is NULL when the body was none, as from a proxy. */
MUST_USE NEVER_NULL Error *error_of_problem(unsigned status, const json_t *problem);

/** True in a 503 that came before the request was acted on, so that another collector may take it.
 */
#define PROBLEM_UNTOUCHED "untouched"
