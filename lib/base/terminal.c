#include "lib/base/terminal.h"

#include <stdint.h>
#include <sys/ioctl.h>

#include "lib/base/text.h"

size_t terminal_columns(FILE *out)
{
    struct winsize screen = {0};
    ioctl(fileno(out), TIOCGWINSZ, &screen);
    return screen.ws_col ?: SIZE_MAX;
}

void terminal_print_wrapped(FILE *out, const char *lead, const char *text)
{
    g_autofree char *safe_lead = text_printable(lead);
    g_autofree char *safe_text = text_printable(text);
    g_auto(GStrv) words = g_strsplit(safe_text, " ", 0);
    g_autoptr(GString) lines = g_string_new(safe_lead);
    size_t columns = terminal_columns(out), indent = text_width(safe_lead), column = indent;
    for (char **word = words; *word; word++) {
        size_t width = text_width(*word);
        if (word != words && column + 1 + width > columns) {
            g_string_append_printf(lines, "\n%*s", (int)indent, "");
            column = indent;
        } else if (word != words) {
            g_string_append_c(lines, ' ');
            column++;
        }
        g_string_append(lines, *word);
        column += width;
    }
    fprintf(out, "%s\n", lines->str);
}

void terminal_print_prose(FILE *out, const char *format, ...)
{
    g_autofree char *text = TEXT_FORMATTED(format);
    terminal_print_wrapped(out, "", text);
}
