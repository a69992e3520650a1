/* Opens the files that images are made from, for reading. They are always regular files. */
#pragma once

#include "agent/sampler/images.h"

/**
 * The very file that is mapped, even in another mount namespace and, with privilege, deleted or
 * replaced; never another that has taken its name. `proc` may be NULL or have exited.
 */
Error *image_file_open_mapped(const Proc *proc, const MappedFile *file, int *ret_fd);

/** A file that the process could read itself, or -1. Without `proc`, the path is one of ours. */
int image_file_open_readable(const Proc *proc, const char *path);

/** A copy of the vdso, which is the same in every 64-bit process. */
Error *image_file_open_vdso(int *ret_fd);

/**
 * Offers `accept` each file that may be the separate debug file of `image`, which the process has
 * at `path`, until it returns true: by build id and by debug link, in its root and then in ours,
 * and last from debuginfod, for which it waits `patience_ms`.
 */
bool image_file_find_debug(const Proc *proc, const char *path, const Image *image,
                           int64_t patience_ms, bool (*accept)(void *context, int fd),
                           void *context);
