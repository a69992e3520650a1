#include "lib/symbols/deflated.h"

#define ZLIB_CONST
#include <zlib.h>

#include "lib/base/units.h"

enum { BEST_DEFLATE_RATIO = 1032 };

Error *deflated_read(Cursor in, uint32_t size, uint64_t limit, GBytes **ret)
{
    if (size > limit) {
        g_autofree char *most = size_format(limit);
        return error_new(ERROR_LIMIT, "it is larger than %s", most);
    }
    if (size / BEST_DEFLATE_RATIO > cursor_left(&in))
        return error_new(ERROR_BAD_DATA, "its compressed data is cut short");

    g_autofree uint8_t *data = g_try_malloc((size_t)size + 1);
    z_stream stream = {
        .next_in = in.at, .avail_in = cursor_left(&in), .next_out = data, .avail_out = size + 1};
    if (!data || inflateInit2(&stream, -MAX_WBITS) != Z_OK)
        return error_new(ERROR_LIMIT, "there is not enough memory for it");
    bool whole = inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.total_out == size;
    inflateEnd(&stream);
    if (!whole)
        return error_new(ERROR_BAD_DATA, "its compressed data is damaged");
    *ret = g_bytes_new_take(g_steal_pointer(&data), size);
    return NULL;
}
