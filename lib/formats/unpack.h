/* Takes a profile out of gzip, zstd, zip and tar, nested in any order. */
#pragma once

#include "lib/base/input.h"

enum { MAX_CONTAINER_DEPTH = 4 };

/* What is unpacked may be this many times the size of the outermost file, beyond an allowance. */
#define MAX_UNPACK_RATIO 500
#define UNPACK_ALLOWANCE_BYTES (256 * MIB)

/** Gives the innermost content, in a scratch file; NULL when `input` is not packed. */
Error *unpack(const Input *input, Input **ret);

typedef Error *MemberVisitor(const Input *member, const char *name, void *context);

/**
 * Visits each trace of the archive that `record --children` writes, under its own name. Any other
 * file is visited whole, as `path`.
 */
Error *bundle_for_each(const Input *file, const char *path, MemberVisitor *visit, void *context);
