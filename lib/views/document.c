#include "lib/views/document.h"

#include <string.h>

#include "lib/base/text.h"

extern const char document_css[];

void print_markup(FILE *out, const char *text)
{
    g_autofree char *printable = text_printable(text);
    g_autoptr(GString) allowed = g_string_new(printable);
    /* XML has no way to spell these two. */
    g_string_replace(allowed, "\xef\xbf\xbe", "\\uFFFE", 0);
    g_string_replace(allowed, "\xef\xbf\xbf", "\\uFFFF", 0);
    g_autofree char *escaped = g_markup_escape_text(allowed->str, -1);
    fputs(escaped, out);
}

/* Also keeps a forge from making a link, a mention or a formula of it. */
static void print_markdown(FILE *out, const char *text)
{
    g_autofree char *printable = text_printable(text);
    for (const char *at = printable; *at; at++) {
        bool opens_list = at == printable && strchr("+-=", *at) && !g_ascii_isdigit(at[1]);
        bool in_address = g_str_has_prefix(at, "://") ||
                          (*at == '.' && at - printable >= 3 && strncmp(at - 3, "www", 3) == 0);
        if (*at == '<' || *at == '>' || *at == '&')
            fputs(*at == '<' ? "&lt;" : *at == '>' ? "&gt;" : "&amp;", out);
        else if (strchr("\\`*_[]|#~$@", *at) || opens_list || in_address)
            fprintf(out, "\\%c", *at);
        else
            fputc(*at, out);
    }
}

static void print_element(Document document, const char *tag, const char *markdown_prefix,
                          const char *text)
{
    if (document.html) {
        fprintf(document.out, "<%s>", tag);
        print_markup(document.out, text);
        fprintf(document.out, "</%s>\n", tag);
    } else {
        fputs(markdown_prefix, document.out);
        print_markdown(document.out, text);
        fputc('\n', document.out);
    }
}

void document_begin(Document document, const char *title)
{
    if (document.html) {
        fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
              "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
              "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
              "style-src 'unsafe-inline'\">\n",
              document.out);
        print_element(document, "title", "", title);
        fprintf(document.out, "<style>\n%s</style>\n", document_css);
    }
    print_element(document, "h1", "# ", title);
}

void document_end(Document document)
{
    if (document.html)
        fputs("</html>\n", document.out);
}

void document_heading(Document document, int level, const char *text)
{
    print_element(document, level == 2 ? "h2" : "h3", level == 2 ? "\n## " : "\n### ", text);
}

void document_paragraph(Document document, const char *format, ...)
{
    g_autofree char *text = TEXT_FORMATTED(format);
    print_element(document, "p", "\n", text);
}

void document_list(Document document, const json_t *items)
{
    if (json_array_size(items) == 0)
        return;
    fputs(document.html ? "<ul>\n" : "\n", document.out);
    for (size_t i = 0; i < json_array_size(items); i++)
        print_element(document, "li", "- ", json_nth_text(items, i) ?: "");
    fputs(document.html ? "</ul>\n" : "", document.out);
}

void document_code(Document document, const json_t *lines)
{
    if (json_array_size(lines) == 0)
        return;
    /* A fence must be longer than any that a line could be taken for. */
    size_t fence_length = 3;
    for (size_t i = 0; i < json_array_size(lines); i++) {
        const char *line = json_nth_text(lines, i) ?: "";
        fence_length = MAX(fence_length, strspn(line + strspn(line, " "), "`") + 1);
    }
    g_autofree char *fence = g_strnfill(fence_length, '`');
    fprintf(document.out, document.html ? "%.0s<pre>" : "\n%s\n", fence);
    for (size_t i = 0; i < json_array_size(lines); i++) {
        if (document.html) {
            print_markup(document.out, json_nth_text(lines, i) ?: "");
            fputc('\n', document.out);
        } else {
            text_print_line(document.out, "%s", json_nth_text(lines, i) ?: "");
        }
    }
    fprintf(document.out, "%s\n", document.html ? "</pre>" : fence);
}

static void print_row(Document document, const GPtrArray *columns, char **cells, const char *tag)
{
    fputs(document.html ? "<tr>" : "|", document.out);
    for (unsigned i = 0; i < columns->len; i++) {
        if (document.html) {
            fprintf(document.out, "<%s%s>", tag,
                    column_is_numeric(columns->pdata[i]) ? " class=\"number\"" : "");
            print_markup(document.out, cells[i]);
            fprintf(document.out, "</%s>", tag);
        } else {
            fputc(' ', document.out);
            print_markdown(document.out, cells[i]);
            fputs(" |", document.out);
        }
    }
    fputs(document.html ? "</tr>\n" : "\n", document.out);
}

void document_table(Document document, const Table *table, const json_t *report)
{
    if (json_array_size(json_object_get(report, table->rows)) == 0) {
        document_paragraph(document, "%s", table->empty);
        return;
    }
    g_autoptr(GPtrArray) columns = NULL;
    g_autoptr(GPtrArray) cells = table_cells(table, report, &columns);
    fputs(document.html ? "<table>\n" : "\n", document.out);
    print_row(document, columns, (char **)cells->pdata, "th");
    for (unsigned i = 0; !document.html && i < columns->len; i++)
        fprintf(document.out, "|---%s%s", column_is_numeric(columns->pdata[i]) ? ":" : "",
                i + 1 == columns->len ? "|\n" : "");
    for (unsigned at = columns->len; at < cells->len; at += columns->len)
        print_row(document, columns, (char **)cells->pdata + at, "td");
    fputs(document.html ? "</table>\n" : "", document.out);
}
