#include "lib/formats/textfile.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum { CHUNK_BYTES = 64 * 1024, PROBE_BYTES = 256, QUOTED_CHARACTERS = 60 };

/* UTF-32LE's mark begins with UTF-16LE's, so it comes first. */
static const struct {
    const char *mark;
    size_t size;
    const char *charset;
} byte_order_marks[] = {
    {"\xef\xbb\xbf", 3, NULL},   {"\xff\xfe\0\0", 4, "UTF-32LE"}, {"\0\0\xfe\xff", 4, "UTF-32BE"},
    {"\xff\xfe", 2, "UTF-16LE"}, {"\xfe\xff", 2, "UTF-16BE"},
};

/* Without a mark, UTF-16 shows in the zero half of each ASCII character. */
static const char *unmarked_charset(const uint8_t *probe, size_t size)
{
    size_t zeros[2] = {0};
    for (size_t i = 0; i < size; i++)
        zeros[i % 2] += probe[i] == 0;
    if (zeros[1] > size / 8 && zeros[0] <= zeros[1] / 4)
        return "UTF-16LE";
    if (zeros[0] > size / 8 && zeros[1] <= zeros[0] / 4)
        return "UTF-16BE";
    return NULL;
}

static const char *find_charset(const uint8_t *probe, size_t size, uint64_t *ret_mark_size)
{
    for (size_t i = 0; i < G_N_ELEMENTS(byte_order_marks); i++) {
        size_t mark_size = byte_order_marks[i].size;
        if (size >= mark_size && memcmp(probe, byte_order_marks[i].mark, mark_size) == 0) {
            *ret_mark_size = mark_size;
            return byte_order_marks[i].charset;
        }
    }
    *ret_mark_size = 0;
    return unmarked_charset(probe, size);
}

Error *textfile_open(const Input *input, TextFile **ret)
{
    uint8_t probe[PROBE_BYTES];
    size_t size = MIN(input->size, sizeof(probe));
    TRY(input_read(input, 0, probe, size));

    g_autoptr(TextFile) file = g_new0(TextFile, 1);
    file->input = input;
    file->text = g_string_new(NULL);
    const char *charset = find_charset(probe, size, &file->offset);
    if (charset) {
        GIConv wide = g_iconv_open("UTF-8", charset);
        if ((intptr_t)wide == -1)
            return error_errno("decoding %s", charset);
        file->wide = wide;
    }
    *ret = g_steal_pointer(&file);
    return NULL;
}

void textfile_free(TextFile *file)
{
    if (!file)
        return;
    if (file->wide)
        g_iconv_close(file->wide);
    g_string_free(file->text, true);
    g_free(file);
}

static Error *not_text(uint64_t offset)
{
    return error_new(ERROR_BAD_DATA,
                     "it stops being text at offset %" PRIu64 ": it is damaged or cut off", offset);
}

static Error *append_wide(TextFile *file, char *bytes, size_t size, bool last)
{
    size_t start = file->text->len, room = size * 2, left = size;
    char *out = g_string_set_size(file->text, start + room)->str + start;
    bool failed = g_iconv(file->wide, &bytes, &left, &out, &room) == (gsize)-1;
    bool split_character = failed && errno == EINVAL && !last;
    g_string_truncate(file->text, out - file->text->str);
    file->offset += size - left;
    if ((failed && !split_character) || strlen(file->text->str + start) < file->text->len - start)
        return not_text(file->offset);
    return NULL;
}

/* Windows-1252 is Latin-1 but for these, from 0x80 on. */
static const gunichar2 windows_1252[] = u"€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ";

/* A byte that is not UTF-8 counts as Windows-1252, so that names which differ stay apart. */
static Error *append_narrow(TextFile *file, const char *bytes, size_t size, bool last)
{
    const char *at = bytes, *end = bytes + size;
    while (at < end) {
        const char *bad;
        g_utf8_validate_len(at, end - at, &bad);
        g_string_append_len(file->text, at, bad - at);
        at = bad;
        if (at == end || (!last && end - at < 4)) /* the rest may be in the next chunk */
            break;
        uint8_t byte = *at++;
        if (byte == 0)
            return not_text(file->offset + (bad - bytes));
        g_string_append_unichar(file->text, byte < 0xa0 ? windows_1252[byte & 0x1f] : byte);
    }
    file->offset += at - bytes;
    return NULL;
}

static void unify_line_ends(TextFile *file, size_t start)
{
    char *to = file->text->str + start, *end = file->text->str + file->text->len;
    if (!file->after_cr && !memchr(to, '\r', end - to))
        return;
    for (const char *from = to; from < end; from++) {
        char c = *from;
        if (c != '\n' || !file->after_cr)
            *to++ = c == '\r' ? '\n' : c;
        file->after_cr = c == '\r';
    }
    g_string_truncate(file->text, to - file->text->str);
}

static bool has_more(const TextFile *file)
{
    return file->offset < file->input->size;
}

/* Drops the text that was taken, and decodes one more chunk. */
static Error *refill(TextFile *file)
{
    g_string_erase(file->text, 0, (gssize)file->taken);
    file->taken = 0;

    char bytes[CHUNK_BYTES];
    size_t size = MIN(file->input->size - file->offset, sizeof(bytes)), start = file->text->len;
    bool last = file->offset + size == file->input->size;
    TRY(input_read(file->input, file->offset, bytes, size));
    TRY(file->wide ? append_wide(file, bytes, size, last) : append_narrow(file, bytes, size, last));
    unify_line_ends(file, start);
    return NULL;
}

Error *textfile_chunk(TextFile *file, const char **ret, size_t *ret_size)
{
    while (file->taken == file->text->len && has_more(file))
        TRY(refill(file));
    *ret = file->text->str + file->taken;
    *ret_size = file->text->len - file->taken;
    file->taken = file->text->len;
    return NULL;
}

/* Ends the next line with NUL in place; NULL at the end of the file. */
static Error *cut_line(TextFile *file, char **ret)
{
    GString *text = file->text;
    for (size_t length = 0;;) {
        char *start = text->str + file->taken;
        char *end = strchrnul(start + length, '\n');
        length = end - start;
        if (length > MAX_LINE_BYTES)
            return error_new(ERROR_LIMIT,
                             "line %" PRIu64 " is longer than the limit of %" PRIu64 " MiB",
                             file->line + 1, MAX_LINE_BYTES / MIB);
        if (*end || !has_more(file)) {
            *ret = *start ? start : NULL;
            file->taken += length + (*end != '\0');
            *end = '\0';
            return NULL;
        }
        TRY(refill(file));
    }
}

/* A byte order mark is left where files were joined, and Ctrl-Z is the end of a DOS file. */
static bool is_blank(gunichar c)
{
    return g_unichar_isspace(c) || c == 0xfeff || c == 0x1a;
}

static char *trim(char *line)
{
    while (is_blank(g_utf8_get_char(line)))
        line = g_utf8_next_char(line);
    char *end = line + strlen(line);
    while (end > line && is_blank(g_utf8_get_char(g_utf8_prev_char(end))))
        end = g_utf8_prev_char(end);
    *end = '\0';
    return line;
}

Error *textfile_line(TextFile *file, char **ret)
{
    for (;;) {
        char *line = NULL;
        TRY(cut_line(file, &line));
        if (line) {
            file->line++;
            file->indented = g_ascii_isspace(*line);
            line = trim(line);
        }
        if (!line || *line) {
            *ret = line;
            return NULL;
        }
    }
}

Error *textfile_refuse(const TextFile *file, const char *line, const char *problem)
{
    glong length = g_utf8_strlen(line, -1);
    bool cut = length > QUOTED_CHARACTERS;
    return error_new(ERROR_BAD_DATA, "line %" PRIu64 ", '%s%s': %s", file->line, cut ? "…" : "",
                     cut ? g_utf8_offset_to_pointer(line, length - QUOTED_CHARACTERS) : line,
                     problem);
}

bool line_is_comment(const char *line)
{
    return line[0] == '#' || g_str_has_prefix(line, "//") || g_str_has_prefix(line, "```");
}

const char *text_find_document(const char *text, char opener)
{
    for (bool titled = false;; text = strchrnul(text, '\n')) {
        while (is_blank(g_utf8_get_char(text)))
            text = g_utf8_next_char(text);
        if (*text == opener)
            return text;
        if (!*text || (titled && !line_is_comment(text)))
            return NULL;
        titled |= !line_is_comment(text);
    }
}

Error *textfile_skip_to_document(TextFile *file, char opener)
{
    TRY(refill(file));
    const char *start = text_find_document(file->text->str, opener) ?: file->text->str;
    for (; file->text->str + file->taken < start; file->taken++)
        file->line += file->text->str[file->taken] == '\n';
    return NULL;
}
