#include "lib/spec/condition.h"

#include <math.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/spec/runtime_events.h"

#define BLANKS " \t\r\n"
#define COMPARISON_STARTS "<>=!"

enum { MAX_EXIT_STATUS = 255 };

const OptionSpec condition_host_options[] = {
    {"log-file", "PATH", "a file that log: conditions read too; may hold {service}, {pid} and *",
     .repeats = true},
    {0},
};

typedef struct Form Form;

typedef struct {
    const char *at; /* in the condition's text */
    Condition *condition;
    const Form *form; /* once it is known */
} Parser;

struct Form {
    const char *name;
    ConditionKind kind;
    Error *(*parse)(Parser *in);
    const char *example;
    const char *aliases; /* between spaces */
};

G_GNUC_PRINTF(3, 4)
NEVER_NULL static Error *malformed(const Parser *in, const char *where, const char *format, ...)
{
    g_autofree char *problem = TEXT_FORMATTED(format);
    const char *text = in->condition->text;
    Error *error = error_new(ERROR_MISUSE, "condition '%s', at position %ld: %s", text,
                             g_utf8_pointer_to_offset(text, where) + 1, problem);
    if (in->form)
        error->hint = g_strconcat("write it like ", in->form->example, NULL);
    return error;
}

static const char *skip_blanks(Parser *in)
{
    return in->at += strspn(in->at, BLANKS);
}

static bool take_if(Parser *in, const char *word)
{
    bool found = g_str_has_prefix(skip_blanks(in), word);
    in->at += found ? strlen(word) : 0;
    return found;
}

static char *take_until(Parser *in, const char *stops)
{
    const char *start = skip_blanks(in);
    in->at += strcspn(start, stops);
    return g_strchomp(g_strndup(start, in->at - start));
}

static Error *expect_end(Parser *in)
{
    if (!*skip_blanks(in))
        return NULL;
    Error *error = malformed(in, in->at, "unexpected '%s'", in->at);
    if (g_regex_match_simple("^(for\\b)", in->at, G_REGEX_CASELESS, 0))
        return error_hint(error, "--sustained says for how long");
    if (g_regex_match_simple("^([,;|&]|or\\b|and\\b)", in->at, G_REGEX_CASELESS, 0))
        return error_hint(error, "repeat the option for each condition; any one of them fires");
    return error;
}

static bool take_comparison(Parser *in)
{
    static const struct {
        const char *sign;
        unsigned comparison;
    } signs[] = {
        {">=", COMPARE_ABOVE | COMPARE_EQUAL},
        {"<=", COMPARE_BELOW | COMPARE_EQUAL},
        {"!=", COMPARE_BELOW | COMPARE_ABOVE},
        {"<>", COMPARE_BELOW | COMPARE_ABOVE},
        {"==", COMPARE_EQUAL},
        {"=", COMPARE_EQUAL},
        {">", COMPARE_ABOVE},
        {"<", COMPARE_BELOW},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(signs) && !in->condition->comparison; i++)
        if (take_if(in, signs[i].sign))
            in->condition->comparison = signs[i].comparison;
    return in->condition->comparison != 0;
}

/* `allowed` holds COMPARE_ABOVE, and perhaps COMPARE_BELOW. */
static Error *parse_direction(Parser *in, unsigned allowed)
{
    const char *where = skip_blanks(in);
    unsigned direction = take_comparison(in) ? in->condition->comparison & ~COMPARE_EQUAL : 0;
    if (direction == COMPARE_ABOVE || direction == (allowed & COMPARE_BELOW ?: COMPARE_ABOVE))
        return NULL;
    Error *error = malformed(in, where, "expected %s", allowed & COMPARE_BELOW ? "> or <" : ">");
    return *where ? error
                  : error_hint(error, "quote it, or the shell takes > for a redirection: %s",
                               in->form->example);
}

/* A number and its unit, up to where a second condition or other words would begin. */
static Error *take_amount(Parser *in, const char *what, char **ret)
{
    const char *start = skip_blanks(in), *at = start + (*start == '-');
    if (!g_ascii_isdigit(*at))
        return malformed(in, start, "expected %s", what);
    at += strspn(at, G_CSET_DIGITS ".");
    if (*at == ',' && g_ascii_isdigit(at[1]))
        return malformed(in, at, "a number takes a decimal point, and no commas");
    const char *unit = at + strspn(at, BLANKS);
    size_t length = *unit == '%' ? 1 : strspn(unit, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".+-");
    g_autofree char *word = g_ascii_strdown(unit, (gssize)length);
    bool is_unit = length && !g_strv_contains((const char *[]){"for", "or", "and", NULL}, word);
    in->at = is_unit ? unit + length : at;
    *ret = g_strndup(start, in->at - start);
    return NULL;
}

/* Gives what follows the number. */
static const char *read_number(const char *amount, double *ret)
{
    char *end = NULL;
    *ret = g_ascii_strtod(amount, &end);
    return end + strspn(end, BLANKS);
}

static Error *read_percent(Parser *in, const char *where, const char *amount, double most)
{
    double *percent = &in->condition->limit;
    const char *unit = read_number(amount, percent);
    if (*unit && strcmp(unit, "%") != 0)
        return malformed(in, where, "'%s' is no percentage", amount);
    if (!*unit && *percent > 0 && *percent <= 1)
        return malformed(in, where, "%s could mean %s%% or %g%%", amount, amount, *percent * 100);
    if (*percent < 0 || *percent > most)
        return malformed(in, where, "it must be from 0%% to %g%%", most);
    return NULL;
}

static Error *parse_cpu(Parser *in)
{
    enum { MAX_CORES = 4096 };
    TRY(parse_direction(in, COMPARE_ABOVE | COMPARE_BELOW));
    const char *where = skip_blanks(in);
    g_autofree char *amount = NULL;
    TRY(take_amount(in, "a percentage", &amount));
    return read_percent(in, where, amount,
                        in->condition->kind == CONDITION_CPU ? 100.0 * MAX_CORES : 100);
}

static Error *read_size(Parser *in, const char *where, const char *amount)
{
    uint64_t bytes = 0;
    g_autoptr(Error) error = size_parse(amount, &bytes);
    in->condition->limit = (double)bytes;
    return error ? malformed(in, where, "'%s' is no size", amount) : NULL;
}

static Error *parse_memory(Parser *in)
{
    TRY(parse_direction(in, COMPARE_ABOVE | COMPARE_BELOW));
    const char *where = skip_blanks(in);
    g_autofree char *amount = NULL;
    TRY(take_amount(in, "a size or a percentage", &amount));
    in->condition->is_share = g_str_has_suffix(amount, "%");
    if (in->condition->is_share)
        return read_percent(in, where, amount, 100);
    TRY(read_size(in, where, amount));
    /* Other tools mean megabytes by it. */
    if (g_ascii_isdigit(in->at[-1]) && in->condition->limit < (double)MIB)
        return malformed(in, in->at, "%s needs a unit, such as M, G or %%", amount);
    return NULL;
}

static Error *parse_longer_than(Parser *in)
{
    TRY(parse_direction(in, COMPARE_ABOVE));
    const char *where = skip_blanks(in);
    g_autofree char *amount = NULL;
    TRY(take_amount(in, "a duration", &amount));
    int64_t ns = 0;
    g_autoptr(Error) error = duration_parse(amount, &ns);
    in->condition->limit = (double)ns / NS_PER_MS;
    return error ? malformed(in, where, "'%s' is no duration with a unit, such as ms or s", amount)
                 : NULL;
}

static Error *parse_request(Parser *in)
{
    if (take_if(in, ":") || *in->at == '/') {
        const char *where = skip_blanks(in);
        const char *path = in->condition->path = take_until(in, "<>");
        if (*path != '/' && *path != '*')
            return malformed(in, where, "a path starts with / or *");
        const char *query = strchr(path, '?');
        if (query)
            return malformed(in, where + (query - path), "a query is no part of the path");
        if (strstr(path, "/.*") || strpbrk(path, "{}"))
            return malformed(in, where, "in a path, * alone stands for any text");
    }
    return parse_longer_than(in);
}

static Error *parse_gen2(Parser *in)
{
    if (!take_if(in, ":"))
        return NULL;
    in->condition->blocking_only = take_if(in, "blocking");
    return in->condition->blocking_only ? NULL : malformed(in, in->at, "expected blocking");
}

static Error *parse_expression(Parser *in)
{
    if (!*skip_blanks(in))
        return NULL;
    if (!take_if(in, ":"))
        return malformed(in, in->at, "expected : and a regular expression");
    if (!*skip_blanks(in))
        return malformed(in, in->at, "expected a regular expression");
    const char *pattern = in->at, *fault = pattern;
    in->at += strlen(pattern);
    g_autoptr(Error) error = expression_compile(pattern, &fault, &in->condition->expression);
    if (error && *pattern == '*')
        return error_hint(malformed(in, fault, "%s", error->message),
                          "this is a regular expression, which may match anywhere: drop the *");
    return error ? malformed(in, fault, "%s", error->message) : NULL;
}

static Error *parse_log(Parser *in)
{
    return *skip_blanks(in) ? parse_expression(in)
                            : malformed(in, in->at, "expected : and a regular expression");
}

/* These would end a value, or start another, in the arguments that the runtime gets. */
static Error *take_name(Parser *in, const char *stops, const char *what, char **ret)
{
    const char *start = skip_blanks(in);
    *ret = take_until(in, stops);
    const char *odd = strpbrk(*ret, "\";,=\\*\r\n");
    if (odd)
        return malformed(in, start + (odd - *ret), "'%c' cannot be part of %s", *odd, what);
    return **ret ? NULL : malformed(in, start, "expected %s", what);
}

static Error *parse_provider(Parser *in)
{
    if (!take_if(in, ":"))
        return malformed(in, in->at, "expected :PROVIDER/NAME");
    char **provider = &in->condition->provider;
    const char *where = skip_blanks(in);
    TRY(take_name(in, "/[:" COMPARISON_STARTS, "a provider's name", provider));
    const KnownProvider *known = catalogue_find(*provider);
    if (known) {
        g_free(*provider);
        *provider = g_strdup(known->name);
    }
    if (strcmp(*provider, PROVIDER_SAMPLER) == 0 || strcmp(*provider, PROVIDER_METRICS) == 0 ||
        strcmp(*provider, PROVIDER_DIAGNOSTICS) == 0 ||
        (in->condition->kind == CONDITION_COUNTER && known &&
         (known->filters || strcmp(*provider, PROVIDER_RUNTIME) == 0)))
        return malformed(in, where, "a condition cannot read %s", *provider);
    return NULL;
}

static Error *parse_counter_limit(Parser *in)
{
    if (!take_comparison(in))
        return parse_direction(in, COMPARE_ABOVE | COMPARE_BELOW);
    const char *where = skip_blanks(in);
    g_autofree char *amount = NULL;
    TRY(take_amount(in, "a number", &amount));
    const char *unit = read_number(amount, &in->condition->limit);
    /* Counters differ in their units: working-set is in MB, so 2G would be out of reach. */
    if ((*unit && strcmp(unit, "%") != 0) || !isfinite(in->condition->limit))
        return malformed(in, where, "expected a plain number, in the counter's own unit");
    return NULL;
}

/* PROVIDER[NAME] is how dotnet-counters spells it. */
static Error *parse_counter(Parser *in)
{
    Condition *condition = in->condition;
    TRY(parse_provider(in));
    bool bracketed = take_if(in, "[");
    if (!bracketed && !take_if(in, "/"))
        return malformed(in, in->at, "expected / and the counter's name");
    TRY(take_name(in, "]{" COMPARISON_STARTS, "the counter's name", &condition->name));
    if (bracketed && !take_if(in, "]"))
        return malformed(in, in->at, "expected ]");
    if (take_if(in, "{")) {
        condition->tags = take_until(in, "}");
        if (!take_if(in, "}"))
            return malformed(in, in->at, "expected }");
    }
    return parse_counter_limit(in);
}

static Error *unknown_runtime_event(const Parser *in, const char *where)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (const RuntimeEvent *event = runtime_events; event->name; event++)
        text_list_add(names, event->name);
    return error_hint(malformed(in, where,
                                "'%s' is none of the runtime's events that can be watched",
                                in->condition->name),
                      "they are %s", names->str);
}

static Error *parse_event(Parser *in)
{
    TRY(parse_provider(in));
    if (!take_if(in, "/"))
        return malformed(in, in->at, "expected / and the event's name");
    const char *where = skip_blanks(in);
    TRY(take_name(in, ":" COMPARISON_STARTS BLANKS, "the event's name", &in->condition->name));
    if (strcmp(in->condition->provider, PROVIDER_RUNTIME) == 0 &&
        !runtime_event_find(in->condition->name))
        return unknown_runtime_event(in, where);
    return parse_expression(in);
}

static Error *parse_exit(Parser *in)
{
    if (!take_comparison(in))
        return NULL;
    const char *where = skip_blanks(in);
    g_autofree char *amount = NULL;
    TRY(take_amount(in, "an exit status", &amount));
    guint64 status = 0;
    if (!g_ascii_string_to_unsigned(amount, 10, 0, MAX_EXIT_STATUS, &status, NULL))
        return malformed(in, where, "an exit status is from 0 to %d", MAX_EXIT_STATUS);
    in->condition->limit = (double)status;
    return NULL;
}

static const Form forms[] = {
    {"cpu", CONDITION_CPU, parse_cpu, "'cpu>80%'", ""},
    {"rss", CONDITION_RSS, parse_memory, "'rss>2G' or 'rss>90%'", "memory mem"},
    {"host-cpu", CONDITION_HOST_CPU, parse_cpu, "'host-cpu>90%'", ""},
    {"host-memory", CONDITION_HOST_MEMORY, parse_memory, "'host-memory>50G' or 'host-memory>90%'",
     "hostmem"},
    {"counter", CONDITION_COUNTER, parse_counter,
     "'counter:System.Runtime/threadpool-queue-length>100'", "meter metric"},
    {"gc-pause", CONDITION_GC_PAUSE, parse_longer_than, "'gc-pause>200ms'", ""},
    {"gen2-gc", CONDITION_GEN2_GC, parse_gen2, "gen2-gc or gen2-gc:blocking", "gen2"},
    {"request", CONDITION_REQUEST, parse_request, "'request>2s' or 'request:/api/*>2s'",
     "requests"},
    {"exception", CONDITION_EXCEPTION, parse_expression, "'exception:SqlException.*deadlock'",
     "exceptions"},
    {"log", CONDITION_LOG, parse_log, "'log:payment .* failed'", "logs"},
    {"event", CONDITION_EVENT, parse_event, "event:System.Net.Http/RequestFailed", ""},
    {"exit", CONDITION_EXIT, parse_exit, "'exit!=0'", "exitcode exitstatus"},
    {"crash", CONDITION_CRASH, NULL, "crash", ""},
    {0},
};

/* Host_CPU and hostcpu are host-cpu. */
static char *squeeze(const char *name)
{
    GString *letters = g_string_new(NULL);
    for (; *name; name++)
        if (g_ascii_isalnum(*name))
            g_string_append_c(letters, g_ascii_tolower(*name));
    return g_string_free(letters, false);
}

static Error *parse_form(Parser *in)
{
    const char *start = in->at;
    in->at += strspn(start, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_");
    g_autofree char *typed = g_strndup(start, in->at - start), *wanted = squeeze(typed);
    const Form *likely = NULL;
    for (const Form *form = forms; form->name; form++) {
        g_autofree char *name = squeeze(form->name);
        g_auto(GStrv) aliases = g_strsplit(form->aliases, " ", 0);
        if (strcmp(name, wanted) == 0 || g_strv_contains((const char **)aliases, wanted)) {
            in->form = form;
            return NULL;
        }
        if (!likely && *typed && text_resembles(typed, form->name))
            likely = form;
    }
    Error *error = *typed ? malformed(in, start, "there is no condition '%s'", typed)
                          : malformed(in, start, "expected the name of a condition");
    if (likely)
        return error_hint(error, "did you mean %s?", likely->example);
    g_autoptr(GString) names = g_string_new(NULL);
    for (const Form *form = forms; form->name; form++)
        text_list_add(names, form->name);
    return error_hint(error, "the conditions are %s", names->str);
}

/* Quotes stay on a condition that is copied from a shell's command into a form or a file. */
static char *unwrap(const char *text)
{
    g_autofree char *bare = g_strstrip(g_strdup(text));
    size_t length = strlen(bare);
    if (length >= 2 && strchr("'\"", bare[0]) && bare[length - 1] == bare[0])
        return g_strstrip(g_strndup(bare + 1, length - 2));
    return g_steal_pointer(&bare);
}

static Error *condition_parse(const char *text, Condition *condition)
{
    const char *invalid = NULL;
    if (strlen(text) > MAX_CONDITION_BYTES)
        return error_new(ERROR_MISUSE, "a condition is longer than %d bytes", MAX_CONDITION_BYTES);
    if (!g_utf8_validate(text, -1, &invalid))
        return error_new(ERROR_MISUSE, "a condition, at position %ld: the text is not UTF-8",
                         g_utf8_strlen(text, invalid - text) + 1);
    condition->text = unwrap(text);
    Parser in = {condition->text, condition};
    TRY(parse_form(&in));
    condition->kind = in.form->kind;
    if (in.form->parse)
        TRY(in.form->parse(&in));
    return expect_end(&in);
}

Error *conditions_parse(char *const *texts, Conditions **ret)
{
    g_autoptr(Conditions) conditions = g_new0(Conditions, 1);
    for (; texts && *texts; texts++) {
        if (conditions->count == MAX_CONDITIONS)
            return error_new(ERROR_MISUSE, "there are more than %d conditions", MAX_CONDITIONS);
        TRY(condition_parse(*texts, &conditions->rows[conditions->count++]));
    }
    *ret = g_steal_pointer(&conditions);
    return NULL;
}

void conditions_free(Conditions *conditions)
{
    for (size_t i = 0; conditions && i < conditions->count; i++) {
        Condition *condition = &conditions->rows[i];
        g_free(condition->text);
        g_free(condition->provider);
        g_free(condition->name);
        g_free(condition->tags);
        g_free(condition->path);
        expression_free(condition->expression);
    }
    g_free(conditions);
}

bool condition_holds(const Condition *condition, double value)
{
    return (condition->comparison & COMPARE_BELOW && value < condition->limit) ||
           (condition->comparison & COMPARE_EQUAL && value == condition->limit) ||
           (condition->comparison & COMPARE_ABOVE && value > condition->limit);
}
