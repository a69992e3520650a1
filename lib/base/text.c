#include "lib/base/text.h"

#include <string.h>

static bool is_harmful(gunichar c)
{
    bool reorders = (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    return g_unichar_iscntrl(c) || reorders || c == 0x2028 || c == 0x2029;
}

char *text_printable(const char *text)
{
    GString *safe = g_string_sized_new(strlen(text));
    while (*text) {
        gunichar c = g_utf8_get_char_validated(text, -1);
        if (c == (gunichar)-1 || c == (gunichar)-2) {
            g_string_append_printf(safe, "\\x%02x", (unsigned char)*text++);
            continue;
        }
        if (c == '\n')
            g_string_append(safe, "\\n");
        else if (c == '\t')
            g_string_append(safe, "\\t");
        else if (is_harmful(c))
            g_string_append_printf(safe, c < 0x80 ? "\\x%02x" : "\\u%04x", c);
        else
            g_string_append_unichar(safe, c);
        text = g_utf8_next_char(text);
    }
    return g_string_free(safe, false);
}

void text_print_line(FILE *out, const char *format, ...)
{
    g_autofree char *line = TEXT_FORMATTED(format);
    g_autofree char *safe = text_printable(line);
    fprintf(out, "%s\n", safe);
}

size_t text_width(const char *text)
{
    size_t width = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar c = g_utf8_get_char(text);
        if (c < 0x80)
            width++;
        else if (!g_unichar_iszerowidth(c))
            width += g_unichar_iswide(c) ? 2 : 1;
    }
    return width;
}

static bool is_near(const char *typed, const char *known)
{
    enum { LONGEST = 48 };
    size_t typed_length = strlen(typed), known_length = strlen(known);
    if (typed_length < 2 || typed_length > LONGEST || known_length > LONGEST)
        return false;
    if (typed_length >= 3 && g_str_has_prefix(known, typed))
        return true;

    /* Edit distance, in which swapping two neighbours is one edit. */
    uint8_t edits[LONGEST + 1][LONGEST + 1];
    for (size_t i = 0; i <= typed_length; i++) {
        for (size_t j = 0; j <= known_length; j++) {
            if (i == 0 || j == 0) {
                edits[i][j] = i + j;
                continue;
            }
            int best = edits[i - 1][j - 1] + (typed[i - 1] != known[j - 1]);
            best = MIN(best, MIN(edits[i - 1][j], edits[i][j - 1]) + 1);
            if (i > 1 && j > 1 && typed[i - 1] == known[j - 2] && typed[i - 2] == known[j - 1])
                best = MIN(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = best;
        }
    }
    return edits[typed_length][known_length] <= (known_length > 5 ? 2 : 1);
}

bool text_resembles(const char *typed, const char *known)
{
    g_autofree char *lower_typed = g_ascii_strdown(typed, -1);
    g_autofree char *lower_known = g_ascii_strdown(known, -1);
    return is_near(lower_typed, lower_known);
}

char *text_hex(const uint8_t *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    char *hex = g_malloc0(size * 2 + 1);
    for (size_t i = 0; i < size; i++) {
        hex[2 * i] = digits[bytes[i] >> 4];
        hex[2 * i + 1] = digits[bytes[i] & 15];
    }
    return hex;
}

bool text_is_hex(const char *text, size_t length)
{
    return text && strspn(text, "0123456789abcdef") == length && text[length] == '\0';
}

const char *text_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

const char *text_plural_es(uint64_t count)
{
    return count == 1 ? "" : "es";
}

int text_compare_elements(const void *first, const void *second)
{
    return strcmp(*(char *const *)first, *(char *const *)second);
}

void text_list_add(GString *list, const char *item)
{
    g_string_append(list->len ? g_string_append(list, ", ") : list, item);
}
