#include "lib/base/selector.h"

#include <string.h>

#include "lib/base/labels.h"

typedef struct {
    const char *text, *at;
    bool braced;
} Parser;

static void matcher_free(void *data)
{
    Matcher *matcher = data;
    g_free(matcher->name);
    g_free(matcher->value);
    if (matcher->regex)
        g_regex_unref(matcher->regex);
    g_free(matcher);
}

Selector *selector_everything(void)
{
    Selector *selector = g_new0(Selector, 1);
    selector->matchers = g_ptr_array_new_with_free_func(matcher_free);
    return selector;
}

void selector_free(Selector *selector)
{
    if (selector)
        g_ptr_array_unref(selector->matchers);
    g_free(selector);
}

static Error *fault(const Parser *parser, const char *problem)
{
    return error_hint(error_new(ERROR_MISUSE, "bad selector '%s' at position %ld: %s", parser->text,
                                g_utf8_pointer_to_offset(parser->text, parser->at) + 1, problem),
                      "write it like service=orders or '{service=\"orders\",host=~\"web-.*\"}'; "
                      "'{}' matches everything");
}

/* Skips spaces, then `token` if it comes next. */
static bool take(Parser *parser, const char *token)
{
    while (g_ascii_isspace(*parser->at))
        parser->at++;
    if (!g_str_has_prefix(parser->at, token))
        return false;
    parser->at += strlen(token);
    return true;
}

/* Only the quote and the backslash are escapes, so that "\d" needs no doubling. */
static Error *parse_quoted(Parser *parser, GString *value)
{
    char quote = *parser->at;
    const char *at = parser->at + 1;
    for (; *at != quote; at++) {
        if (!*at)
            return fault(parser, "this quote is never closed");
        if (*at == '\\' && quote != '`' && (at[1] == quote || at[1] == '\\'))
            at++;
        g_string_append_c(value, *at);
    }
    parser->at = at + 1;
    return NULL;
}

/* Commas and braces inside a regular expression's own brackets, as in a{1,2}, belong to it. */
static Error *parse_bare(Parser *parser, bool is_regex, GString *value)
{
    int depth = 0;
    for (; *parser->at; parser->at++) {
        char c = *parser->at;
        if (depth == 0 && (c == ',' || (c == '}' && parser->braced)))
            break;
        if (c == '=' && !is_regex)
            return fault(parser,
                         "unexpected '='; separate matchers with a comma, or quote the value");
        if (is_regex && strchr("({[", c))
            depth++;
        else if (depth > 0 && strchr(")}]", c))
            depth--;
        g_string_append_c(value, c);
    }
    g_string_truncate(value, strlen(g_strchomp(value->str)));
    if (value->len == 0)
        return fault(parser, "the value is empty (an unset shell variable?); "
                             "write \"\" to match a missing label");
    return NULL;
}

static Error *compile(const Parser *parser, Matcher *matcher)
{
    /* Alone first: inside the anchors, "a)|(b" would compile and match too much. */
    g_autoptr(GError) failure = NULL;
    g_autoptr(GRegex) alone = g_regex_new(matcher->value, 0, 0, &failure);
    g_autofree char *anchored =
        g_strdup_printf("(*LIMIT_MATCH=100000)\\A(?:%s)\\z", matcher->value);
    if (alone)
        matcher->regex = g_regex_new(anchored, G_REGEX_DOTALL, 0, &failure);
    return matcher->regex ? NULL : fault(parser, failure->message);
}

static Error *parse_matcher(Parser *parser, Matcher *matcher)
{
    take(parser, "");
    size_t length = label_name_length(parser->at);
    if (length == 0)
        return fault(parser, "expected a label name");
    matcher->name = g_strndup(parser->at, length);
    parser->at += length;

    matcher->negated = take(parser, "!");
    bool is_regex = take(parser, matcher->negated ? "~" : "=~");
    if (!is_regex && !take(parser, "="))
        return fault(parser, "expected =, !=, =~ or !~");

    take(parser, "");
    Parser at_value = *parser;
    g_autoptr(GString) value = g_string_new(NULL);
    bool quoted = *parser->at && strchr("\"'`", *parser->at);
    TRY(quoted ? parse_quoted(parser, value) : parse_bare(parser, is_regex, value));
    matcher->value = g_strdup(value->str);
    return is_regex ? compile(&at_value, matcher) : NULL;
}

static bool at_close(Parser *parser)
{
    take(parser, "");
    return !*parser->at || (parser->braced && *parser->at == '}');
}

Error *selector_parse(const char *text, Selector **ret)
{
    if (strlen(text) > MAX_SELECTOR_BYTES)
        return error_new(ERROR_MISUSE, "the selector is longer than %d bytes", MAX_SELECTOR_BYTES);
    if (!g_utf8_validate(text, -1, NULL))
        return error_new(ERROR_MISUSE, "the selector is not valid UTF-8");

    Parser parser = {.text = text, .at = text};
    parser.braced = take(&parser, "{");
    if (!parser.braced && at_close(&parser))
        return fault(&parser, "it is empty (an unset shell variable?)");

    g_autoptr(Selector) selector = selector_everything();
    while (!at_close(&parser)) {
        Matcher *matcher = g_new0(Matcher, 1);
        g_ptr_array_add(selector->matchers, matcher);
        TRY(parse_matcher(&parser, matcher));
        if (!take(&parser, ",") && !at_close(&parser))
            return fault(&parser, "expected a comma");
    }
    if (parser.braced && !take(&parser, "}"))
        return fault(&parser, "expected '}'");
    take(&parser, "");
    if (*parser.at)
        return fault(&parser, "unexpected text after '}'");
    *ret = g_steal_pointer(&selector);
    return NULL;
}

bool selector_is_likely(const char *text)
{
    Parser parser = {.text = text, .at = text};
    if (take(&parser, "{"))
        return true;
    size_t length = label_name_length(parser.at);
    parser.at += length;
    return length > 0 && (take(&parser, "=") || take(&parser, "!=") || take(&parser, "!~"));
}

static bool matcher_accepts(const Matcher *matcher, const char *value)
{
    if (!matcher->regex)
        return (strcmp(matcher->value, value) == 0) != matcher->negated;
    /* An expression that runs out of steps selects nothing, also when negated. */
    g_autoptr(GError) failure = NULL;
    bool found = g_regex_match_full(matcher->regex, value, -1, 0, 0, NULL, &failure);
    return !failure && found != matcher->negated;
}

bool selector_matches(const Selector *selector, const json_t *labels)
{
    for (unsigned i = 0; i < selector->matchers->len; i++) {
        const Matcher *matcher = selector->matchers->pdata[i];
        if (!matcher_accepts(matcher, json_get_text_or(labels, matcher->name, "")))
            return false;
    }
    return true;
}

void selector_require(Selector *selector, const char *name, const char *value)
{
    Matcher matcher = {g_strdup(name), g_strdup(value)};
    g_ptr_array_add(selector->matchers, g_memdup2(&matcher, sizeof(matcher)));
}

bool selector_mentions(const Selector *selector, const char *name)
{
    for (unsigned i = 0; i < selector->matchers->len; i++)
        if (strcmp(((const Matcher *)selector->matchers->pdata[i])->name, name) == 0)
            return true;
    return false;
}

json_t *selector_required_labels(const Selector *selector)
{
    json_t *labels = json_object();
    for (unsigned i = 0; i < selector->matchers->len; i++) {
        const Matcher *matcher = selector->matchers->pdata[i];
        if (!matcher->regex && !matcher->negated && *matcher->value)
            json_object_set_new(labels, matcher->name, json_text(matcher->value));
    }
    return labels;
}
