/*
 * The OpenAPI document. Paths, parameters and roles come from the tables of routes and views.
 * schemas/operations.json adds, for each "METHOD path", the schema of its "body", that of its
 * answer under each status, and the media types of any "files" that it sends in place of JSON.
 * The other files there hold those schemas. tests/system/test_openapi.py says what one lacks.
 */
#pragma once

#include "lib/base/json.h"

json_t *openapi_document(void);
