/* What the encoder and the decoder of the compact form share. compact.h describes it. */
#pragma once

#include <string.h>

#include "lib/base/cursor.h"

enum { COMPACT_VERSION = 2 };
enum { COMMON_FRAMES = 224, RARE_CODES = 256 - COMMON_FRAMES, LOW_PADDING = sizeof(uint32_t) };
enum { HAS_CALLEE = 1, HAS_SIBLING = 2, HAS_WAITING = 4, SAMPLES_SHIFT = 3, LISTED_SAMPLES = 31 };
enum { COLUMN_OF_FLOATS, COLUMN_OF_WHOLES, COLUMN_BY_SAMPLES };

/* How many bytes of a rare frame's place do not fit in its code. */
static inline unsigned low_bytes_for(uint64_t frame_count)
{
    unsigned bytes = 0;
    while (COMMON_FRAMES + ((uint64_t)RARE_CODES << 8 * bytes) < frame_count)
        bytes++;
    return bytes;
}

static inline void append_text(GByteArray *out, const char *text)
{
    append_varint(out, strlen(text));
    g_byte_array_append(out, (const uint8_t *)text, strlen(text));
}
