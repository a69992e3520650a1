/* Descriptors, and files that appear whole or not at all. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "lib/base/error.h"

/** Closes *fd unless it is negative, and sets it to -1. Keeps errno. */
void fd_close(int *fd);
#define AUTO_FD __attribute__((cleanup(fd_close))) int

/** The path by which this process can open the descriptor's file again. */
char *fd_path(int fd);

/** Writes everything, or fails; `name` is for the message. */
Error *fd_write_all(int fd, const void *data, size_t size, const char *name);

/** A nameless file in the temporary directory, gone once it is closed. */
Error *file_scratch(int *ret_fd);

/** Reads a file of at most `limit` bytes as a NUL-terminated string; `ret_size` may be NULL. */
Error *file_read(const char *path, size_t limit, char **ret, size_t *ret_size);

/** Replaces `path` atomically and durably. */
Error *file_replace(const char *path, const void *data, size_t size, mode_t mode);

/** Makes the directory's entries durable. */
Error *directory_sync(const char *path);

/** Creates `path` and its missing parents. */
Error *directory_ensure(const char *path, mode_t mode);

/** Holds an exclusive lock on the directory until *ret_fd closes; ERROR_CONFLICT when taken. */
Error *directory_lock(const char *path, int *ret_fd);

/*
 * A file that a user asked for with -o. It is written under a temporary name, so a failure leaves
 * any earlier file as it was. "-" is stdout; a device or pipe is written in place.
 */
typedef struct {
    FILE *stream;
    char *path, *temporary;
} OutputFile;

Error *output_open(const char *path, OutputFile **ret);
Error *output_commit(OutputFile *output);

/** Discards what was not committed. */
void output_free(OutputFile *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OutputFile, output_free)

/** NAME.NUMBER.EXTENSION, or for 0 the path itself. */
char *path_numbered(const char *path, unsigned number);
