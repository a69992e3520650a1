#include "lib/formats/jsonstream.h"

#include <inttypes.h>
#include <string.h>

#include "lib/formats/import.h"

struct JsonStream {
    TextFile *file;
    const char *at; /* in a chunk that ends with NUL */
    uint64_t line;
    bool first; /* nothing was read yet in the innermost object or array */
    bool null;  /* it was a null in its place */
    GString *key, *text;
    Error *error;
};

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\n");
}

static bool starts_object(const char *text)
{
    if (!text || *text != '{')
        return false;
    text = skip_spaces(text + 1);
    return *text == '"' || *text == '}' || *text == '/';
}

bool jsonstream_sniff(const char *text)
{
    const char *array = text_find_document(text, '[');
    return starts_object(text_find_document(text, '{')) ||
           (array && starts_object(skip_spaces(array + 1)));
}

bool jsonstream_sniff_key(const char *text, const char *key)
{
    if (!starts_object(text_find_document(text, '{')))
        return false;
    g_autofree char *quoted = g_strdup_printf("\"%s\"", key);
    while ((text = strstr(text, quoted)))
        if (*(text = skip_spaces(text + strlen(quoted))) == ':')
            return true;
    return false;
}

Error *jsonstream_open(const Input *input, JsonStream **ret)
{
    g_autoptr(TextFile) file = NULL;
    TRY(textfile_open(input, &file));
    TRY(textfile_skip_to_document(file, '{'));
    JsonStream in = {
        .at = "", .line = file->line + 1, .key = g_string_new(NULL), .text = g_string_new(NULL)};
    in.file = g_steal_pointer(&file);
    *ret = g_memdup2(&in, sizeof(in));
    return NULL;
}

void jsonstream_free(JsonStream *in)
{
    if (!in)
        return;
    textfile_free(in->file);
    g_string_free(in->key, true);
    g_string_free(in->text, true);
    error_free(in->error);
    g_free(in);
}

void jsonstream_fail(JsonStream *in, Error *error)
{
    if (!error || in->error) {
        error_free(error);
        return;
    }
    in->error = error_wrap(error, "line %" PRIu64, in->line);
    in->at = "";
}

bool jsonstream_failed(const JsonStream *in)
{
    return in->error;
}

/* The next character; NUL at the end and after a failure. */
static inline char peek(JsonStream *in)
{
    size_t size;
    if (G_UNLIKELY(!*in->at) && !in->error)
        jsonstream_fail(in, textfile_chunk(in->file, &in->at, &size));
    return *in->at;
}

static inline char take(JsonStream *in)
{
    char c = peek(in);
    in->at += c != '\0';
    in->line += c == '\n';
    return c;
}

static void expected(JsonStream *in, const char *what)
{
    if (peek(in))
        jsonstream_fail(in, error_new(ERROR_BAD_DATA, "expected %s, found '%.*s'", what,
                                      (int)MIN(strcspn(in->at, "\n"), 20), in->at));
    else if (!in->error)
        jsonstream_fail(in, error_new(ERROR_BAD_DATA, "the file is cut off: expected %s", what));
}

static void skip_comment(JsonStream *in)
{
    if (take(in) != '/' || peek(in) == '/') {
        while (peek(in) && take(in) != '\n')
            continue;
    } else if (take(in) == '*') {
        while (peek(in) && !(take(in) == '*' && peek(in) == '/'))
            continue;
        take(in);
    } else {
        expected(in, "a comment");
    }
}

static inline char peek_token(JsonStream *in)
{
    for (;;) {
        char c = peek(in);
        if (c == ' ' || c == '\n' || c == '\t' || c == '\x1a')
            take(in);
        else if (c == '/' || c == '#' || c == '`')
            skip_comment(in);
        else
            return c;
    }
}

static inline bool accept_token(JsonStream *in, char wanted)
{
    return peek_token(in) == wanted && take(in);
}

static gunichar read_code_unit(JsonStream *in)
{
    gunichar unit = 0;
    for (int i = 0; i < 4; i++) {
        if (!g_ascii_isxdigit(peek(in)))
            expected(in, "four hexadecimal digits");
        unit = unit << 4 | (g_ascii_xdigit_value(take(in)) & 15);
    }
    return unit;
}

/* `high` is the first half of a surrogate pair just before, or 0. Returns the same for the next. */
static gunichar read_escape(JsonStream *in, GString *text, gunichar high)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = strchrnul(letters, peek(in));
    if (!*letter && peek(in) != 'u')
        expected(in, "an escape");
    take(in);
    gunichar c = *letter ? (gunichar)meanings[letter - letters] : read_code_unit(in);
    if (high && c >> 10 == 0xdc00 >> 10) {
        g_string_truncate(text, text->len - strlen("\ufffd"));
        c = 0x10000 + ((high & 0x3ff) << 10 | (c & 0x3ff));
    }
    g_string_append_unichar(text, c && g_unichar_validate(c) ? c : 0xfffd);
    return c >> 10 == 0xd800 >> 10 ? c : 0;
}

static inline void append_run(JsonStream *in, GString *text, size_t length)
{
    g_string_append_len(text, in->at, (gssize)length);
    in->at += length;
    if (text->len > MAX_JSON_STRING_BYTES)
        jsonstream_fail(in, error_new(ERROR_LIMIT,
                                      "a value is longer than the limit of %" PRIu64 " MiB",
                                      MAX_JSON_STRING_BYTES / MIB));
}

/* Reads on from just after the opening quote. */
static void read_string(JsonStream *in, GString *text)
{
    g_string_truncate(text, 0);
    for (gunichar high = 0; !in->error;) {
        size_t length = strcspn(in->at, "\"\\\n");
        append_run(in, text, length);
        high = length ? 0 : high;
        char c = peek(in);
        if (c == '\0' || c == '\n')
            expected(in, "a closing quote");
        else if (c == '"' && take(in))
            return;
        else if (c == '\\' && take(in))
            high = read_escape(in, text, high);
    }
}

static inline bool is_word_character(char c)
{
    return g_ascii_isalnum(c) || c == '.' || c == '-' || c == '+';
}

const char *jsonstream_text(JsonStream *in)
{
    if (accept_token(in, '"')) {
        read_string(in, in->text);
        return in->text->str;
    }
    g_string_truncate(in->text, 0);
    if (!is_word_character(peek(in)))
        expected(in, "a string or a number");
    while (is_word_character(peek(in))) {
        size_t length = 1;
        while (is_word_character(in->at[length]))
            length++;
        append_run(in, in->text, length);
    }
    return strcmp(in->text->str, "null") == 0 ? "" : in->text->str;
}

double jsonstream_number(JsonStream *in)
{
    const char *text = jsonstream_text(in);
    double number = 0;
    if (!import_parse_number(text, &number))
        jsonstream_fail(
            in, error_new(ERROR_BAD_DATA, "expected a number, found '%.40s'", in->text->str));
    return in->error ? 0 : number;
}

void jsonstream_enter(JsonStream *in, char opener)
{
    in->first = accept_token(in, opener);
    in->null = !in->first;
    if (in->null && (peek(in) != 'n' || *jsonstream_text(in)))
        expected(in, opener == '{' ? "an object" : "an array");
}

static bool step(JsonStream *in, char closer)
{
    if (in->null) {
        in->null = false;
        return false;
    }
    bool separated = in->first || accept_token(in, ',');
    in->first = false;
    if (accept_token(in, closer))
        return false;
    if (!separated || !peek(in))
        expected(in, closer == '}' ? "',' or '}'" : "',' or ']'");
    return !in->error;
}

bool jsonstream_item(JsonStream *in)
{
    return step(in, ']');
}

bool jsonstream_member(JsonStream *in)
{
    if (!step(in, '}'))
        return false;
    if (!accept_token(in, '"'))
        expected(in, "a key in double quotes");
    read_string(in, in->key);
    if (!accept_token(in, ':'))
        expected(in, "':'");
    return !in->error;
}

bool jsonstream_at(const JsonStream *in, const char *key)
{
    return strcmp(in->key->str, key) == 0;
}

void jsonstream_skip(JsonStream *in)
{
    char openers[MAX_JSON_DEPTH];
    size_t depth = 0;
    do {
        char c = peek_token(in);
        if (c != '{' && c != '[')
            jsonstream_text(in);
        else if (depth == MAX_JSON_DEPTH)
            jsonstream_fail(in,
                            error_new(ERROR_LIMIT, "values are nested deeper than the limit of %d",
                                      MAX_JSON_DEPTH));
        else
            jsonstream_enter(in, openers[depth++] = c);
        while (depth > 0 &&
               !(openers[depth - 1] == '{' ? jsonstream_member(in) : jsonstream_item(in)))
            depth--;
    } while (depth > 0);
}

Error *jsonstream_finish(JsonStream *in)
{
    if (peek_token(in))
        expected(in, "the end of the file");
    return g_steal_pointer(&in->error);
}
