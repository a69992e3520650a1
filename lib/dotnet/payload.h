/* The kinds of text in nettrace blocks and event payloads. Failures stay in the cursor. */
#pragma once

#include "lib/base/cursor.h"

/** Takes NUL-terminated UTF-16, and gives a cursor over it without the NUL. */
Cursor payload_utf16(Cursor *in);

/** Appends UTF-16 as UTF-8, with U+FFFD for half a surrogate pair. */
void append_as_utf8(GString *out, Cursor text);

/** Takes NUL-terminated UTF-16, and gives it as UTF-8. */
char *payload_text(Cursor *in);

/** Takes `size` bytes of UTF-8, and gives them as valid text. */
char *payload_utf8(Cursor *in, uint64_t size);
