/* Takes a profile out of gzip, zstd, zip and tar, nested in any order. */
#pragma once

#include "lib/base/input.h"

enum { MAX_CONTAINER_DEPTH = 4 };

/* What is unpacked may be this many times the size of the outermost file, beyond an allowance. */
#define MAX_UNPACK_RATIO 500
#define UNPACK_ALLOWANCE_BYTES (256 * MIB)

/** Gives the innermost content, in a scratch file; NULL when `input` is not packed. */
Error *unpack(const Input *input, Input **ret);

/** Whether it is the archive that `record --children` writes, with a trace for each process. */
bool is_bundle(const Input *input);

typedef Error *MemberVisitor(const Input *member, const char *name, void *context);

Error *bundle_for_each(const Input *bundle, MemberVisitor *visit, void *context);
