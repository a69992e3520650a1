#include "lib/views/listing.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/symbols/line_table.h"
#include "lib/symbols/pdb_files.h"
#include "lib/views/report.h"

/* Text leaves out what lies further than this from any line with a cost. */
enum { NEAR_LINES = 12 };

const OptionSpec listing_options[] = {
    {"source-root", "DIR", "read the text from this checkout", .repeats = true},
    {0},
};

void listing_set_text(json_t *file, const char *text, const char *from)
{
    int64_t first = json_get_integer(file, "first_line"),
            last = json_get_integer(file, "last_line");
    json_t *lines = json_array();
    for (int64_t number = 1; *text && number <= last; number++) {
        size_t length = strcspn(text, "\n");
        g_autofree char *line = number >= first ? g_strndup(text, length) : NULL;
        if (line)
            json_array_append_new(lines, json_text(line));
        text += length + (text[length] != '\0');
    }
    json_object_set_new(file, "text", lines);
    json_object_set_new(file, "text_from", json_text(from));
}

typedef struct {
    char *path;
    GBytes *bytes;
    bool is_exact;
} Match;

/* A capture chooses the path, so it must not follow a link that leads out of the root. */
static bool lies_under(const char *root, const char *path)
{
    g_autofree char *real_root = realpath(root, NULL), *real = realpath(path, NULL);
    g_autofree char *prefix = real_root ? g_build_filename(real_root, "/", NULL) : NULL;
    return prefix && real && g_str_has_prefix(real, prefix);
}

/* The build's directory is unknown, so ever shorter ends of its path are tried. */
static void search_root(const char *root, const json_t *file, Match *best)
{
    g_autofree char *slashed =
        g_strdelimit(g_strdup(json_get_text_or(file, "path", "")), "\\", '/');
    if (strlen(slashed) > PATH_MAX)
        return;
    g_autofree char *path = g_canonicalize_filename(slashed, "/"); /* no ".." leads out */
    const char *checksum = json_get_text(file, "checksum");
    for (const char *end = path; end && !best->is_exact; end = strchr(end + 1, '/')) {
        g_autofree char *candidate = g_build_filename(root, end, NULL);
        if (!lies_under(root, candidate))
            continue;
        g_autoptr(GBytes) bytes = NULL;
        g_autoptr(Error) absent = symbol_file_read(candidate, &bytes);
        bool is_exact = !absent && checksum && source_has_checksum(bytes, checksum);
        if (absent || (best->path && !is_exact))
            continue;
        g_free(best->path);
        g_bytes_unref(best->bytes);
        *best = (Match){g_steal_pointer(&candidate), g_steal_pointer(&bytes), is_exact};
    }
}

static void read_file(const Options *options, json_t *file, json_t *warnings)
{
    Match match = {0};
    for (size_t i = 0; i < options_count(options, "source-root"); i++)
        search_root(options_nth(options, "source-root", i), file, &match);
    g_autofree char *path = match.path;
    g_autoptr(GBytes) bytes = match.bytes;
    if (!path) {
        json_append_once(warnings, "found no end of the path %s under --source-root",
                         json_get_text_or(file, "path", ""));
        return;
    }
    g_autofree char *text = source_text_decode(bytes);
    g_autofree char *name = g_utf8_make_valid(path, -1);
    listing_set_text(file, text, name);
    if (!json_get_text(file, "checksum"))
        json_append_once(warnings,
                         "the build recorded no checksum, so %s may differ from what was compiled",
                         name);
    else if (!match.is_exact)
        json_append_once(warnings,
                         "%s differs from the file that was compiled, so costs may stand beside "
                         "the wrong text; check out the build's commit",
                         name);
}

Error *listing_read_roots(const Options *options, json_t *report)
{
    if (!options_has(options, "source-root"))
        return NULL;
    for (size_t i = 0; i < options_count(options, "source-root"); i++)
        if (!g_file_test(options_nth(options, "source-root", i), G_FILE_TEST_IS_DIR))
            return error_new(ERROR_MISUSE, "--source-root '%s' is no directory",
                             options_nth(options, "source-root", i));
    const json_t *files = json_object_get(report, "files");
    for (size_t i = 0; i < json_array_size(files); i++)
        if (!json_object_get(json_array_get(files, i), "text"))
            read_file(options, json_array_get(files, i), json_object_get(report, "warnings"));
    return NULL;
}

static const char *text_at(const json_t *file, int64_t line)
{
    return json_string_value(json_array_get(json_object_get(file, "text"),
                                            (uint64_t)line - json_get_integer(file, "first_line")));
}

/* `row` is NULL for a line without a cost. */
static void add_line(json_t *lines, const json_t *file, int64_t number, const json_t *row)
{
    if (!row && !text_at(file, number))
        return;
    json_t *line = row ? json_copy((json_t *)row) : json_pack("{sI}", "line", (json_int_t)number);
    g_autoptr(GString) text = g_string_new(text_at(file, number));
    g_string_replace(text, "\t", "    ", 0);
    if (text_at(file, number))
        json_object_set_new(line, "text", json_text(text->str));
    json_object_set_new(line, "number", json_sprintf("%6" G_GINT64_FORMAT, number));
    json_array_append_new(lines, line);
}

static void add_plain_lines(json_t *lines, const json_t *file, int64_t first, int64_t end)
{
    for (int64_t number = first; number < end; number++) {
        if (number == first + NEAR_LINES && end - number > NEAR_LINES + 1) {
            number = end - NEAR_LINES;
            if (text_at(file, number))
                json_array_append_new(lines, json_pack("{ss}", "text", "..."));
        }
        add_line(lines, file, number, NULL);
    }
}

static int64_t line_member(const json_t *object, const char *key)
{
    return CLAMP(json_get_integer(object, key), 0, UINT32_MAX);
}

/* *next is the first row that has not been printed. Rows come in order of file and line. */
static void print_file(FILE *out, const json_t *report, size_t index, size_t *next)
{
    const json_t *file = json_array_get(json_object_get(report, "files"), index), *row;
    json_t *lines = json_array();
    int64_t number = line_member(file, "first_line");
    for (; (row = json_array_get(json_object_get(report, "rows"), *next)) &&
           (size_t)json_get_integer(row, "file_index") == index;
         ++*next) {
        add_plain_lines(lines, file, number, line_member(row, "line"));
        add_line(lines, file, line_member(row, "line"), row);
        number = line_member(row, "line") + 1;
    }
    add_plain_lines(lines, file, number, line_member(file, "last_line") + 1);

    fputc('\n', out);
    const char *from = json_get_text(file, "text_from");
    text_print_line(out, "%s (%s%s)", json_get_text_or(file, "path", ""), from ? "text: " : "",
                    from ?: "--source-root DIR shows its text");
    if (json_get_text(file, "link"))
        text_print_line(out, "%s", json_get_text(file, "link"));
    bool counts = json_get_flag(report, "counted");
    const Column columns[] = {
        {"%", "value_percent", CELL_PERCENT},
        {counts ? "Count" : "Cost", "value", CELL_AMOUNT},
        {counts ? NULL : "Own", "exclusive", CELL_AMOUNT},
        {"  Line", "number"},
        {"Source", "text", CELL_TEXT, true},
        {0},
    };
    g_autoptr(json_t) table =
        json_pack("{so sO?}", "rows", lines, "unit", json_object_get(report, "unit"));
    if (json_array_size(lines) > 0)
        table_print_text(out, &(Table){"rows", columns, .is_outline = true}, table);
}

void listing_print_text(FILE *out, const json_t *report)
{
    if (!report_print_heading(out, report))
        return;
    g_autofree char *inclusive = report_amount(report, report, "inclusive");
    text_print_line(out, "%s", json_get_text_or(report, "focus", ""));
    text_print_line(out, "%s, %.1f%% of the total; the shares below are of this", inclusive,
                    json_get_number(report, "inclusive_percent"));
    size_t next = 0;
    for (size_t i = 0; i < json_array_size(json_object_get(report, "files")); i++)
        print_file(out, report, i, &next);
    if (json_array_size(json_object_get(report, "unlocated")) == 0)
        return;
    static const Column columns[] = {
        {"%", "value_percent", CELL_PERCENT},
        {"Cost", "value", CELL_AMOUNT},
        {"Own", "exclusive", CELL_AMOUNT},
        {"No line, because", "reason"},
        {0},
    };
    fputc('\n', out);
    table_print_text(out, &(Table){"unlocated", columns}, report);
}

void listing_print_csv(FILE *out, const json_t *report)
{
    static const Column columns[] = {
        {NULL, "file"},
        {NULL, "line"},
        {NULL, "value"},
        {NULL, "value_percent"},
        {NULL, "exclusive"},
        {NULL, "reason"},
        {0},
    };
    g_autoptr(json_t) both = json_pack("{s[]}", "rows");
    json_array_extend(json_object_get(both, "rows"), json_object_get(report, "rows"));
    json_array_extend(json_object_get(both, "rows"), json_object_get(report, "unlocated"));
    table_print_csv(out, &(Table){"rows", columns}, both);
}
