/* Raw Deflate, in which an assembly holds its PDB and a PDB its sources. */
#pragma once

#include "lib/base/cursor.h"

/** Inflates the rest of `in`, which must give exactly `size` bytes, and at most `limit`. */
Error *deflated_read(Cursor in, uint32_t size, uint64_t limit, GBytes **ret);
