#include "lib/spec/provider.h"

#include <string.h>

#include "lib/base/json.h"
#include "lib/base/text.h"

enum { MAX_NAME_BYTES = 256, MAX_QUOTED_CHARACTERS = 200 };

typedef struct {
    const char *text, *at;
} Parser;

ProviderList *provider_list_new(void)
{
    ProviderList *list = g_new0(ProviderList, 1);
    list->text = g_string_chunk_new(MAX_NAME_BYTES);
    return list;
}

void provider_list_free(ProviderList *list)
{
    if (!list)
        return;
    g_string_chunk_free(list->text);
    g_free(list);
}

const Provider *provider_find(const Provider *providers, const char *name)
{
    for (; providers && providers->name; providers++)
        if (strcmp(providers->name, name) == 0)
            return providers;
    return NULL;
}

G_GNUC_PRINTF(3, 4)
static NEVER_NULL Error *malformed(const Parser *in, const char *where, const char *format, ...)
{
    g_autofree char *problem = TEXT_FORMATTED(format);
    g_autofree char *quoted = g_utf8_substring(
        in->text, 0, MIN(g_utf8_strlen(in->text, -1), (long)MAX_QUOTED_CHARACTERS));
    return error_hint(error_new(ERROR_MISUSE, "--provider '%s', at position %ld: %s", quoted,
                                g_utf8_pointer_to_offset(in->text, where) + 1, problem),
                      "the form is NAME[:KEYWORDS[:LEVEL[:KEY=VALUE;...]]]");
}

static bool is_blank(gunichar character)
{
    return g_unichar_isspace(character) || character == 0xfeff || character == 0x200b;
}

static const char *skip_blanks(Parser *in)
{
    while (is_blank(g_utf8_get_char(in->at)))
        in->at = g_utf8_next_char(in->at);
    return in->at;
}

/* The text before the next of `ends`, without the blanks around it. */
static char *take_until(Parser *in, const char *ends)
{
    const char *start = skip_blanks(in), *end = start + strcspn(start, ends);
    in->at = end;
    while (end > start && is_blank(g_utf8_get_char(g_utf8_prev_char(end))))
        end = g_utf8_prev_char(end);
    return g_strndup(start, end - start);
}

static bool take_if(Parser *in, const char *choices)
{
    bool found = *skip_blanks(in) && strchr(choices, *in->at);
    in->at += found;
    return found;
}

/* PerfView lets arguments follow the name or the keywords at once. */
static bool take_field(Parser *in)
{
    if (*in->at != ':' || in->at[1 + strcspn(in->at + 1, ":,=")] == '=')
        return false;
    in->at++;
    return true;
}

static Error *parse_name(Parser *in, char **ret)
{
    take_if(in, "*"); /* PerfView's mark of an EventSource */
    const char *start = skip_blanks(in);
    g_autofree char *name = take_until(in, ":,");
    g_autofree char *bare = g_strdelimit(g_strdup(name), "{}", ' ');
    const KnownProvider *known = catalogue_find(g_strstrip(bare));
    if (!*name)
        return malformed(in, start, "the provider's name is missing");
    if (!known && g_uuid_string_is_valid(bare))
        return malformed(in, start, "on Linux a provider is found by its name, not by a GUID");
    if (strlen(name) > MAX_NAME_BYTES)
        return malformed(in, start, "a name has at most %d bytes", MAX_NAME_BYTES);
    for (const char *at = name; *at && !known; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (!g_unichar_isalnum(character) && !strchr(" .-_/+`", *at))
            return malformed(in, start + (at - name), "a provider's name cannot hold '%.*s'",
                             (int)(g_utf8_next_char(at) - at), at);
    }
    *ret = g_strdup(known ? known->name : name);
    return NULL;
}

static Error *unknown_keyword(const Parser *in, const char *where, const char *provider,
                              const char *word)
{
    const KnownProvider *known = catalogue_find(provider);
    Error *error = malformed(in, where, "'%s' is no %s", word,
                             known && known->keywords ? "keyword of this provider"
                                                      : "hexadecimal mask of up to 64 bits");
    if (!known || !known->keywords)
        return error_hint(error, "give this provider's keywords as a mask such as 0x1f, or *");
    for (const Keyword *keyword = known->keywords; keyword->name; keyword++)
        if (text_resembles(word, keyword->name))
            return error_hint(error, "did you mean %s?", keyword->name);
    return error_hint(error, "'fleetprof providers %s' lists them", known->alias ?: known->name);
}

static Error *parse_keyword(Parser *in, const char *provider, uint64_t *ret)
{
    const char *start = skip_blanks(in);
    g_autofree char *word = take_until(in, ":,+|-");
    const Keyword *named = catalogue_find_keyword(catalogue_find(provider), word);
    const char *digits = word + (g_ascii_strncasecmp(word, "0x", 2) == 0 ? 2 : 0);
    if (named)
        *ret = named->bits;
    else if (strcmp(word, "*") == 0 || g_ascii_strcasecmp(word, "all") == 0)
        *ret = UINT64_MAX;
    else if (!*word)
        return malformed(in, start, "a keyword is missing");
    else if (!*digits || !g_ascii_string_to_unsigned(digits, 16, 0, UINT64_MAX, ret, NULL))
        return unknown_keyword(in, start, provider, word);
    return NULL;
}

static Error *parse_keywords(Parser *in, Provider *provider)
{
    if (strchr(":,", *skip_blanks(in)))
        return NULL;
    if (g_str_has_prefix(in->at, "-1") && strchr(":,", in->at[2])) {
        in->at += 2;
        provider->keywords = UINT64_MAX;
        return NULL;
    }
    provider->keywords = 0;
    for (bool removes = false;; removes = in->at[-1] == '-') {
        uint64_t bits = 0;
        TRY(parse_keyword(in, provider->name, &bits));
        provider->keywords = removes ? provider->keywords & ~bits : provider->keywords | bits;
        if (!take_if(in, "+|-"))
            return NULL;
    }
}

static Error *parse_level(Parser *in, Provider *provider)
{
    static const char *const names[][2] = {
        {"LogAlways", "Always"}, {"Critical", "Critical"},  {"Error", "Error"},
        {"Warning", "Warn"},     {"Informational", "Info"}, {"Verbose", "*"},
    };
    const char *start = skip_blanks(in);
    g_autofree char *word = take_until(in, ":,");
    uint64_t level = 0;
    if (!*word)
        return NULL;
    if (g_ascii_string_to_unsigned(word, 10, 0, UINT8_MAX, &level, NULL)) {
        provider->level = MIN(level, LEVEL_VERBOSE);
        return NULL;
    }
    for (provider->level = 0; provider->level < G_N_ELEMENTS(names); provider->level++)
        if (g_ascii_strcasecmp(word, names[provider->level][0]) == 0 ||
            g_ascii_strcasecmp(word, names[provider->level][1]) == 0)
            return NULL;
    return error_hint(malformed(in, start, "'%s' is no level", word),
                      "give 1 to 5, or Critical, Error, Warning, Informational or Verbose");
}

/* A comma starts the next provider, except in the one value that is itself a list of names. */
static char *take_bare_value(Parser *in, const char *key)
{
    GString *value = g_string_new(NULL);
    for (;; g_string_append_c(value, *in->at++)) {
        g_autofree char *part = take_until(in, ";,\"");
        g_string_append(value, part);
        if (*in->at != ',' || strcmp(key, "Metrics") != 0 ||
            in->at[1 + strcspn(in->at + 1, ";,:")] == ':')
            return g_string_free(value, false);
    }
}

static Error *parse_value(Parser *in, const char *key, GString *value)
{
    const char *start = skip_blanks(in);
    if (take_if(in, "\"")) {
        const char *end = strchr(in->at, '"');
        if (!end)
            return malformed(in, start, "the quote is never closed");
        g_string_append_len(value, in->at, end - in->at);
        in->at = end + 1;
    } else {
        g_autofree char *bare = take_bare_value(in, key);
        g_string_append(value, bare);
    }
    if (!strchr(";,", *skip_blanks(in)))
        return malformed(in, in->at, "quotes must go around the whole value");
    g_string_replace(value, "\\n", "\n", 0);
    g_string_replace(value, "\\r", "\r", 0);
    return NULL;
}

static Error *parse_argument(Parser *in, json_t *arguments)
{
    const char *start = skip_blanks(in);
    g_autofree char *key = take_until(in, "=;,\"");
    if (!*key || !take_if(in, "="))
        return error_hint(malformed(in, start, "an argument must be KEY=VALUE"),
                          "put double quotes around a value that holds ; or ,");
    g_autoptr(GString) value = g_string_new(NULL);
    TRY(parse_value(in, key, value));
    if (g_ascii_strcasecmp(key, "@StacksEnabled") == 0)
        return NULL; /* on Linux, events always have stacks */
    if (key[strspn(key, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "._-")])
        return malformed(in, start, key[0] == '@' ? "%s works only on Windows" : "'%s' is no key",
                         key);
    if (json_object_get(arguments, key))
        return malformed(in, start, "%s is given twice", key);
    json_object_set_new(arguments, key, json_text(value->str));
    return NULL;
}

static Error *parse_arguments(Parser *in, json_t *arguments)
{
    while (!strchr(",", *skip_blanks(in)))
        if (!take_if(in, ";"))
            TRY(parse_argument(in, arguments));
    return NULL;
}

/* The runtime cuts a value at an unquoted ; or =, and knows no escapes. */
static char *format_arguments(json_t *arguments)
{
    GString *text = g_string_new(NULL);
    const char *key;
    json_t *value;
    json_object_foreach (arguments, key, value)
        g_string_append_printf(text, "%s%s=\"%s\"", text->len ? ";" : "", key,
                               json_string_value(value));
    return g_string_free(text, text->len == 0);
}

static json_t *arguments_of(const Provider *provider)
{
    json_t *arguments = json_object();
    const char *text = provider->arguments ?: "";
    error_free(parse_arguments(&(Parser){text, text}, arguments));
    return arguments;
}

char *provider_argument(const Provider *provider, const char *key)
{
    g_autoptr(json_t) arguments = arguments_of(provider);
    return g_strdup(json_get_text(arguments, key));
}

static size_t text_bytes(const Provider *provider)
{
    return strlen(provider->name ?: "") + strlen(provider->arguments ?: "");
}

Error *provider_list_add(ProviderList *list, const Provider *provider)
{
    const Provider *listed = provider_find(list->rows, provider->name);
    Provider *row = &list->rows[listed ? (size_t)(listed - list->rows) : list->count];
    if (row == &list->rows[MAX_PROVIDERS])
        return error_new(ERROR_MISUSE, "a capture takes at most %d providers", MAX_PROVIDERS);
    g_autoptr(json_t) arguments = arguments_of(row);
    json_object_update_new(arguments, arguments_of(provider));
    g_autofree char *text = format_arguments(arguments);
    Provider merged = {provider->name, row->keywords | provider->keywords,
                       MAX(row->level, provider->level), text};
    if (listed && (!listed->level || !provider->level))
        merged.level = LEVEL_VERBOSE; /* to the runtime, level 0 means every level */

    size_t bytes = text_bytes(&merged);
    for (const Provider *other = list->rows; other->name; other++)
        bytes += other == row ? 0 : text_bytes(other);
    if (bytes > MAX_PROVIDER_LIST_BYTES)
        return error_new(ERROR_MISUSE, "the providers' names and arguments take more than %d bytes",
                         MAX_PROVIDER_LIST_BYTES);
    merged.name = g_string_chunk_insert_const(list->text, merged.name);
    merged.arguments = text ? g_string_chunk_insert_const(list->text, text) : NULL;
    *row = merged;
    list->count += !listed;
    return NULL;
}

Error *provider_list_add_all(ProviderList *list, const Provider *providers)
{
    for (; providers && providers->name; providers++)
        TRY(provider_list_add(list, providers));
    return NULL;
}

static Error *check_agreement(const Parser *in, const char *where, const Provider *earlier,
                              json_t *arguments)
{
    g_autoptr(json_t) given = earlier ? arguments_of(earlier) : NULL;
    const char *key;
    json_t *value;
    json_object_foreach (given, key, value)
        if (json_object_get(arguments, key) && !json_equal(value, json_object_get(arguments, key)))
            return malformed(in, where, "the provider already has another %s", key);
    return NULL;
}

/* PerfView's old way to ask for stacks. */
static void skip_stacks_field(Parser *in)
{
    Parser ahead = *in;
    g_autofree char *word = take_field(&ahead) ? take_until(&ahead, ":,") : NULL;
    if (word && g_strv_contains((const char *[]){"", "stack", "stacks", NULL}, word))
        *in = ahead;
}

static Error *parse_provider(Parser *in, ProviderList *list)
{
    const char *start = skip_blanks(in);
    g_autofree char *name = NULL;
    TRY(parse_name(in, &name));
    /* Every keyword would be the wrong default for the runtime: some of them stop the process. */
    const Keyword *usual = catalogue_find_keyword(catalogue_find(name), "Default");
    Provider provider = {name, usual ? usual->bits : UINT64_MAX, LEVEL_VERBOSE};
    if (take_field(in))
        TRY(parse_keywords(in, &provider));
    if (take_field(in))
        TRY(parse_level(in, &provider));
    skip_stacks_field(in);

    g_autoptr(json_t) arguments = json_object();
    if (take_if(in, ":"))
        TRY(parse_arguments(in, arguments));
    TRY(check_agreement(in, start, provider_find(list->rows, name), arguments));
    g_autofree char *text = format_arguments(arguments);
    provider.arguments = text;
    return provider_list_add(list, &provider);
}

Error *provider_list_parse(ProviderList *list, const char *text)
{
    const char *invalid;
    if (strlen(text) > (size_t)4 * MAX_PROVIDER_LIST_BYTES)
        return error_new(ERROR_MISUSE, "--provider is longer than %d bytes",
                         4 * MAX_PROVIDER_LIST_BYTES);
    if (!g_utf8_validate(text, -1, &invalid))
        return error_new(ERROR_MISUSE, "--provider, at position %ld: the text is not UTF-8",
                         g_utf8_strlen(text, invalid - text) + 1);
    Parser in = {text, text};
    do
        TRY(parse_provider(&in, list));
    while (take_if(&in, ",") && *skip_blanks(&in));
    return NULL;
}

char *provider_list_format(const ProviderList *list)
{
    GString *text = g_string_new(NULL);
    for (const Provider *row = list->rows; row->name; row++)
        g_string_append_printf(text, "%s%s:0x%" G_GINT64_MODIFIER "x:%u%s%s", text->len ? "," : "",
                               row->name, row->keywords, row->level, row->arguments ? ":" : "",
                               row->arguments ?: "");
    g_string_replace(text, "\n", "\\n", 0);
    g_string_replace(text, "\r", "\\r", 0);
    return g_string_free(text, false);
}

static json_t *shared_settings(const Provider *provider)
{
    json_t *settings = arguments_of(provider);
    /* Clients of the shared Metrics session may each add Meters of their own. */
    if (g_strcmp0(json_get_text(settings, "SessionId"), "SHARED") == 0) {
        json_object_del(settings, "ClientId");
        json_object_del(settings, "Metrics");
    }
    return settings;
}

const char *providers_conflict(const Provider *ours, const Provider *theirs)
{
    for (; ours->name; ours++) {
        const Provider *other = provider_find(theirs, ours->name);
        const KnownProvider *known = catalogue_find(ours->name);
        if (!other || ((!ours->arguments || !other->arguments) && !(known && known->filters)))
            continue;
        g_autoptr(json_t) wanted = shared_settings(ours), present = shared_settings(other);
        if (!json_equal(wanted, present))
            return ours->name;
    }
    return NULL;
}
