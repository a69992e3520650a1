#include "lib/base/config.h"

#include <string.h>

#include "lib/base/files.h"
#include "lib/base/units.h"

#define MAX_CONFIG_BYTES MIB

static Error *decode(const char *bytes, size_t size, GString **ret)
{
    const char *encoding = "UTF-8";
    if (size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || (bytes[0] && !bytes[1])))
        encoding = "UTF-16LE";
    else if (size >= 2 && (memcmp(bytes, "\xfe\xff", 2) == 0 || (!bytes[0] && bytes[1])))
        encoding = "UTF-16BE";
    else if (!memchr(bytes, 0, size) && !g_utf8_validate_len(bytes, size, NULL))
        encoding = "WINDOWS-1252";

    gsize length = 0;
    g_autofree char *text = g_convert(bytes, (gssize)size, "UTF-8", encoding, NULL, &length, NULL);
    if (!text || strlen(text) != length)
        return error_new(ERROR_MISUSE, "it is not a text file");
    GString *lines = g_string_new(text);
    g_string_replace(lines, "\xef\xbb\xbf", "", 0);
    g_string_replace(lines, "\xc2\xa0", " ", 0); /* no-break spaces come with pasting from a page */
    g_string_replace(lines, "\r\n", "\n", 0);
    g_strdelimit(lines->str, "\r\x1a", '\n');
    *ret = lines;
    return NULL;
}

static Error *unquote(char **value)
{
    char *text = g_strstrip(*value);
    if (*text != '"' && *text != '\'') {
        for (char *at = text; *at; at++) {
            if (*at == '#' && (at == text || g_ascii_isspace(at[-1]))) {
                *at = '\0';
                break;
            }
        }
        g_strchomp(text);
        return NULL;
    }
    char *close = strchr(text + 1, *text);
    if (!close)
        return error_new(ERROR_MISUSE, "a quote is never closed");
    char after = close[1 + strspn(close + 1, " \t")];
    if (after && after != '#')
        return error_new(ERROR_MISUSE, "unexpected text after the closing quote");
    *close = '\0';
    *value = text + 1;
    return NULL;
}

static Error *parse_line(Options *options, OptionGroups groups, char *line)
{
    g_strstrip(line);
    if (!*line || strchr("#;", *line) || (*line == '[' && g_str_has_suffix(line, "]")))
        return NULL;
    char *value = strchr(line, '=');
    if (!value)
        return error_new(ERROR_MISUSE, "expected name = value");
    *value++ = '\0';
    TRY(unquote(&value));
    g_autofree char *name = g_strdelimit(g_ascii_strdown(g_strchomp(line), -1), "_", '-');
    if (!*value)
        return error_new(ERROR_MISUSE, "%s has no value", name);
    return options_add(options, groups, name, value);
}

Error *config_parse(Options *options, OptionGroups groups, const char *text, size_t size)
{
    g_autoptr(GString) decoded = NULL;
    TRY(decode(text, size, &decoded));
    g_autoptr(Options) from_file = options_new();
    char *rest = decoded->str;
    for (int number = 1; rest; number++)
        TRY(error_wrap(parse_line(from_file, groups, strsep(&rest, "\n")), "line %d", number));
    json_object_update_missing(options->values, from_file->values);
    return NULL;
}

Error *config_read(Options *options, OptionGroups groups, const char *path)
{
    g_autofree char *text = NULL;
    size_t size = 0;
    TRY(file_read(path, MAX_CONFIG_BYTES, &text, &size));
    return error_wrap(config_parse(options, groups, text, size), "%s", path);
}

Error *config_read_secret(const char *path, char **ret)
{
    g_autofree char *text = NULL;
    size_t size = 0;
    TRY(file_read(path, MAX_CONFIG_BYTES, &text, &size));
    g_autoptr(GString) decoded = NULL;
    TRY(error_wrap(decode(text, size, &decoded), "%s", path));
    *ret = g_strdup(g_strstrip(decoded->str));
    return NULL;
}

Error *config_load(OptionGroups groups, char *const *words, Options **ret)
{
    g_autoptr(Options) options = options_new();
    TRY(options_add_words(options, groups, words));
    if (options_argument(options, 0))
        return error_hint(
            error_new(ERROR_MISUSE, "unexpected argument '%s'", options_argument(options, 0)),
            "put a value that has spaces in single quotes");
    if (options_has(options, "config"))
        TRY(config_read(options, groups, options_text(options, "config")));
    *ret = g_steal_pointer(&options);
    return NULL;
}

const char *environment_text(const char *name)
{
    const char *value = g_getenv(name);
    return value && *value ? value : NULL;
}
