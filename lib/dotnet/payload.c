#include "lib/dotnet/payload.h"

Cursor payload_utf16(Cursor *in)
{
    size_t size = 0;
    while (size + 2 <= cursor_left(in) && (in->at[size] | in->at[size + 1]))
        size += 2;
    Cursor text = cursor_sub(in, size);
    cursor_bytes(in, 2);
    return text;
}

void append_as_utf8(GString *out, Cursor text)
{
    while (cursor_more(&text)) {
        gunichar unit = cursor_u16(&text);
        if (unit < 0x80) {
            g_string_append_c(out, (char)unit);
            continue;
        }
        Cursor ahead = text;
        gunichar next = cursor_u16(&ahead);
        if (unit >> 10 == 0xd800 >> 10 && next >> 10 == 0xdc00 >> 10) {
            unit = 0x10000 + ((unit & 0x3ff) << 10) + (next & 0x3ff);
            text = ahead;
        }
        g_string_append_unichar(out, g_unichar_validate(unit) ? unit : 0xfffd);
    }
}

char *payload_text(Cursor *in)
{
    GString *text = g_string_new(NULL);
    append_as_utf8(text, payload_utf16(in));
    return g_string_free(text, false);
}

char *payload_utf8(Cursor *in, uint64_t size)
{
    const char *bytes = (const char *)cursor_bytes(in, size);
    return bytes ? g_utf8_make_valid(bytes, (gssize)strnlen(bytes, size)) : g_strdup("");
}
