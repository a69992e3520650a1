/*
 * Bytes that can be read in any order and more than once: a file or a piece of memory. Files are
 * read, not mapped, so that resident memory does not follow their size.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/base/units.h"

#define MAX_INPUT_BYTES (64 * GIB)

typedef struct {
    uint64_t size;
    int fd;                /* owned; -1 for memory */
    const uint8_t *memory; /* borrowed */
} Input;

/** Opens a file. "-" is stdin. A pipe is first copied to a scratch file. */
Error *input_open(const char *path, Input **ret);

/** Takes `fd`, also on failure. */
Error *input_from_fd(int fd, Input **ret);

Input *input_from_memory(const void *data, size_t size);

/** Reads exactly `size` bytes; ERROR_BAD_DATA when they lie past the end. */
Error *input_read(const Input *input, uint64_t offset, void *buffer, size_t size);

void input_free(Input *input);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Input, input_free)
