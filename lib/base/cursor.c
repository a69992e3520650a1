#include "lib/base/cursor.h"

#include <inttypes.h>

#include "lib/base/text.h"

Error *cursor_error(const Cursor *in, const char *what)
{
    if (in->failed_need == 0)
        return error_new(ERROR_BAD_DATA, "%s: malformed number at offset %" PRIu64, what,
                         in->failed_offset);
    return error_new(ERROR_BAD_DATA,
                     "%s: need %" PRIu64 " byte%s at offset %" PRIu64 ", have %" PRIu64, what,
                     in->failed_need, text_plural(in->failed_need), in->failed_offset,
                     in->end_offset - in->failed_offset);
}

void append_little_endian(GByteArray *out, uint64_t value, size_t size)
{
    value = htole64(value);
    g_byte_array_append(out, (const uint8_t *)&value, size);
}

void append_varint(GByteArray *out, uint64_t value)
{
    uint8_t bytes[10];
    unsigned size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = value | 0x80;
    bytes[size++] = value;
    g_byte_array_append(out, bytes, size);
}
