/*
 * YAML as JSON, through libyaml. Every scalar is a string, except an unquoted null or nothing, so
 * that 1.10, 007 and "no" stay as they were typed. Anchors and << merges work.
 */
#pragma once

#include <stdio.h>

#include "lib/base/json.h"

#define MAX_YAML_BYTES (512 * 1024)

/** One document; null when there is none. Errors are misuse, and name the line. */
Error *yaml_read(const char *text, size_t size, json_t **ret);

Error *yaml_write(FILE *out, const json_t *value);
