/* A retention rule, as a request says it. */
#pragma once

#include "collector/api/route.h"

/** The rule borrows its name from the request, and *ret_selector, which may stay NULL. */
Error *request_rule(const Request *request, RetentionRule *ret, Selector **ret_selector,
                    const char **ret_selector_text);
