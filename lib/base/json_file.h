/* JSON objects in files. */
#pragma once

#include "lib/base/input.h"
#include "lib/base/json.h"

/** Parses `size` bytes at `offset`, which must hold an object. The caller limits `size`. */
Error *json_file_read(const Input *input, uint64_t offset, size_t size, json_t **ret);

/** An empty object when the file is missing or damaged. */
json_t *json_file_load(const char *path);

/** Replaces `path` atomically and durably, with a file that only its owner can read. */
Error *json_file_save(const char *path, const json_t *object);
