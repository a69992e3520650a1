/* The input is a byte of flags, the length of a definition, the definition, and a payload. */
#include "lib/dotnet/event_rows.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Cursor in = cursor_over(data, size, 0);
    uint8_t flags = cursor_u8(&in);
    g_autoptr(Field) root = schema_read(cursor_sub(&in, cursor_u8(&in)), flags & 1);
    g_autoptr(json_t) fields =
        schema_decode(root, cursor_sub(&in, cursor_left(&in)), flags & 2 ? 4 : 8);
    g_autofree char *line = event_fields_format(fields);
    g_assert(json_is_object(fields) && g_utf8_validate(line, -1, NULL));
    return 0;
}
