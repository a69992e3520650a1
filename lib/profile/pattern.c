#include "lib/profile/pattern.h"

#include <string.h>

/*
 * Wildcards are not translated to a regular expression, because `a*b*c*d` would then take
 * polynomial time on a long generic name. They run on a backtracker that tries each pair of step
 * and position once.
 */
typedef enum {
    STEP_CHARACTER, /* `operand`, folded */
    STEP_ANY_RUN,
    STEP_WORD_RUN,
    STEP_START,
    STEP_MARK,   /* note the position in capture slot `operand` */
    STEP_CHOICE, /* go on; should that fail, go to step `operand` unless it is 0 */
    STEP_JUMP,
    STEP_DONE,
} StepKind;

typedef struct {
    StepKind kind;
    uint32_t operand;
} Step;

/* Something to try later; a negative `step` restores capture slot ~step to `at`. */
typedef struct {
    int step, at;
} Attempt;

struct Pattern {
    char *text;
    GRegex *regex; /* or else: */
    GArray *steps;
    GArray *attempts, *tried; /* scratch */
};

static Error *bad_pattern(const char *text, const char *at, const char *problem)
{
    return error_new(ERROR_MISUSE, "%s at position %ld of the pattern '%s'", problem,
                     g_utf8_pointer_to_offset(text, at) + 1, text);
}

/* Then only the starts of lines need trying; trying the others would take quadratic time. */
static bool starts_with_any_run(const GRegex *regex)
{
    const char *text = g_regex_get_pattern(regex);
    return (g_str_has_prefix(text, ".*") || (g_str_has_prefix(text, "(.*)") && text[4] != '{')) &&
           !strchr(text, '|') && g_regex_get_max_backref(regex) == 0;
}

static Error *compile_regex(Pattern *pattern)
{
    /* Compiled alone first, so that an error's position is in the user's own text. */
    const char *expression = pattern->text + 1;
    g_autoptr(GError) failure = NULL;
    g_autoptr(GRegex) alone = g_regex_new(expression, G_REGEX_CASELESS, 0, &failure);
    if (alone) {
        /* PCRE2 limits the steps from each start, so the starts are made part of one attempt. */
        g_autofree char *bounded =
            g_strdup_printf("(*LIMIT_MATCH=%d)\\A%s\\K(?:%s\\E)", MAX_REGEX_STEPS,
                            starts_with_any_run(alone) ? "(?:.*\\n)*?" : "(?s:.*?)", expression);
        pattern->regex = g_regex_new(bounded, G_REGEX_CASELESS, 0, &failure);
    }
    if (!pattern->regex)
        return error_new(ERROR_MISUSE, "bad pattern '%s': %s", pattern->text, failure->message);
    return NULL;
}

static inline gunichar fold(gunichar character)
{
    if (character < 0x80)
        return character - 'A' < 26 ? character + ('a' - 'A') : character;
    return g_unichar_tolower(character);
}

static uint32_t emit(GArray *steps, StepKind kind, uint32_t operand)
{
    g_array_append_val(steps, ((Step){kind, operand}));
    return steps->len - 1;
}

/* The whole pattern or a capture, while it is being compiled. */
typedef struct {
    const char *opened_at;
    uint32_t capture;
    uint32_t choice;    /* the step that starts its latest alternative */
    uint32_t last_jump; /* the jumps to its end, chained through their operands; 0 ends the chain */
} Group;

static void open_group(GArray *steps, GArray *groups, const char *at, uint32_t capture)
{
    emit(steps, STEP_MARK, 2 * capture);
    Group group = {at, capture, emit(steps, STEP_CHOICE, 0)};
    g_array_append_val(groups, group);
}

static void start_alternative(GArray *steps, Group *group)
{
    group->last_jump = emit(steps, STEP_JUMP, group->last_jump);
    g_array_index(steps, Step, group->choice).operand = steps->len;
    group->choice = emit(steps, STEP_CHOICE, 0);
}

static void close_group(GArray *steps, GArray *groups)
{
    Group group = g_array_index(groups, Group, groups->len - 1);
    g_array_set_size(groups, groups->len - 1);
    while (group.last_jump) {
        Step *jump = &g_array_index(steps, Step, group.last_jump);
        group.last_jump = jump->operand;
        jump->operand = steps->len;
    }
    emit(steps, STEP_MARK, 2 * group.capture + 1);
}

static Error *compile_wildcards(Pattern *pattern)
{
    GArray *steps = pattern->steps = g_array_new(false, false, sizeof(Step));
    pattern->attempts = g_array_new(false, false, sizeof(Attempt));
    pattern->tried = g_array_new(false, false, sizeof(uint8_t));
    g_autoptr(GArray) groups = g_array_new(false, false, sizeof(Group));
    uint32_t captures = 0;

    open_group(steps, groups, pattern->text, captures++);
    for (const char *at = pattern->text; *at; at = g_utf8_next_char(at)) {
        if (*at == '}' && groups->len == 1)
            return bad_pattern(pattern->text, at, "'}' without '{'");
        if (*at == '{')
            open_group(steps, groups, at, captures++);
        else if (*at == '}')
            close_group(steps, groups);
        else if (*at == '|')
            start_alternative(steps, &g_array_index(groups, Group, groups->len - 1));
        else if (*at == '*' || *at == '%')
            emit(steps, *at == '*' ? STEP_ANY_RUN : STEP_WORD_RUN, 0);
        else if (*at == '^')
            emit(steps, STEP_START, 0);
        else
            emit(steps, STEP_CHARACTER, fold(g_utf8_get_char(at)));
    }
    if (groups->len > 1)
        return bad_pattern(pattern->text, g_array_index(groups, Group, groups->len - 1).opened_at,
                           "'{' without '}'");
    close_group(steps, groups);
    emit(steps, STEP_DONE, 0);
    return NULL;
}

Error *pattern_compile(const char *text, Pattern **ret)
{
    const char *valid_end;
    if (strlen(text) > MAX_PATTERN_BYTES)
        return error_new(ERROR_MISUSE, "a pattern is longer than %d bytes", MAX_PATTERN_BYTES);
    if (!g_utf8_validate(text, -1, &valid_end))
        return bad_pattern(text, valid_end, "invalid UTF-8");

    g_autoptr(Pattern) pattern = g_new0(Pattern, 1);
    pattern->text = g_strdup(text);
    TRY(text[0] == '@' ? compile_regex(pattern) : compile_wildcards(pattern));
    *ret = g_steal_pointer(&pattern);
    return NULL;
}

void pattern_free(Pattern *pattern)
{
    if (!pattern)
        return;
    g_free(pattern->text);
    g_clear_pointer(&pattern->regex, g_regex_unref);
    g_clear_pointer(&pattern->steps, g_array_unref);
    g_clear_pointer(&pattern->attempts, g_array_unref);
    g_clear_pointer(&pattern->tried, g_array_unref);
    g_free(pattern);
}

static Error *match_regex(const Pattern *pattern, const char *name, PatternMatch *match)
{
    const char *end;
    g_utf8_validate_len(name, strnlen(name, MAX_REGEX_SUBJECT_BYTES), &end);
    g_autoptr(GMatchInfo) info = NULL;
    g_autoptr(GError) failure = NULL;
    match->found = g_regex_match_full(pattern->regex, name, end - name, 0, 0, &info, &failure);
    if (failure)
        return error_hint(error_new(ERROR_MISUSE, "the pattern '%s' takes too many steps to match",
                                    pattern->text),
                          "avoid nested repetition, or use * and %%, which never do");
    for (int i = 0; match->found && i < MAX_CAPTURES; i++) {
        int start, stop;
        /* `\C` can end a capture inside a character, and `\K` can reverse it. */
        if (g_match_info_fetch_pos(info, i, &start, &stop) && start >= 0 && stop > start &&
            g_utf8_validate_len(name + start, stop - start, NULL)) {
            match->start[i] = start;
            match->end[i] = stop;
        }
    }
    return NULL;
}

typedef struct {
    Pattern *pattern;
    const char *name;
    int length;
    int slots[2 * MAX_CAPTURES];
} Search;

static inline gunichar character_at(const Search *search, int at)
{
    uint8_t byte = search->name[at];
    return byte < 0x80 ? byte : g_utf8_get_char(search->name + at);
}

static inline int next_position(const Search *search, int at)
{
    return (int)(g_utf8_next_char(search->name + at) - search->name);
}

static bool is_word(gunichar character)
{
    return character == '_' || character == '.' || character == '?' || g_unichar_isalnum(character);
}

static inline bool is_first_try(Search *search, int step, int at)
{
    size_t bit = (size_t)step * (search->length + 1) + at;
    uint8_t *byte = &g_array_index(search->pattern->tried, uint8_t, bit / 8);
    bool first = !(*byte & 1U << bit % 8);
    *byte |= 1U << bit % 8;
    return first;
}

static void try_later(Search *search, int step, int at)
{
    g_array_append_val(search->pattern->attempts, ((Attempt){step, at}));
}

/* Follows the preferred path until it matches or fails. */
static bool follow(Search *search, int index, int at)
{
    while (is_first_try(search, index, at)) {
        Step step = g_array_index(search->pattern->steps, Step, index++);
        bool more = at < search->length;
        switch (step.kind) {
        case STEP_CHARACTER:
            if (!more || fold(character_at(search, at)) != step.operand)
                return false;
            at = next_position(search, at);
            break;
        case STEP_ANY_RUN:
        case STEP_WORD_RUN:
            if (more && (step.kind == STEP_ANY_RUN || is_word(character_at(search, at)))) {
                try_later(search, index--, at);
                at = next_position(search, at);
            }
            break;
        case STEP_START:
            if (at > 0)
                return false;
            break;
        case STEP_MARK:
            if (step.operand < G_N_ELEMENTS(search->slots)) {
                try_later(search, ~(int)step.operand, search->slots[step.operand]);
                search->slots[step.operand] = at;
            }
            break;
        case STEP_CHOICE:
            if (step.operand)
                try_later(search, (int)step.operand, at);
            break;
        case STEP_JUMP:
            index = (int)step.operand;
            break;
        case STEP_DONE:
            return true;
        }
    }
    return false;
}

static bool matches_from(Search *search, int start)
{
    GArray *attempts = g_array_set_size(search->pattern->attempts, 0);
    try_later(search, 0, start);
    while (attempts->len > 0) {
        Attempt attempt = g_array_index(attempts, Attempt, attempts->len - 1);
        g_array_set_size(attempts, attempts->len - 1);
        if (attempt.step < 0)
            search->slots[~attempt.step] = attempt.at;
        else if (follow(search, attempt.step, attempt.at))
            return true;
    }
    return false;
}

/* Most patterns have one alternative, whose first step rules out most starts at a glance. */
static bool may_start_at(const Search *search, int start)
{
    const Step *choice = &g_array_index(search->pattern->steps, Step, 1), *first = choice + 1;
    if (choice->operand)
        return true;
    if (first->kind == STEP_CHARACTER)
        return fold(character_at(search, start)) == first->operand;
    return first->kind != STEP_START || start == 0;
}

static void match_wildcards(Pattern *pattern, const char *name, PatternMatch *match)
{
    Search search = {pattern, name, (int)strlen(name)};
    g_array_set_size(pattern->tried, (size_t)pattern->steps->len * (search.length + 1) / 8 + 1);
    memset(pattern->tried->data, 0, pattern->tried->len);

    for (int at = 0; !match->found && at <= search.length; at = next_position(&search, at))
        match->found = may_start_at(&search, at) && matches_from(&search, at);
    for (int i = 0; match->found && i < MAX_CAPTURES; i++) {
        match->start[i] = search.slots[2 * i];
        match->end[i] = search.slots[2 * i + 1];
    }
}

Error *pattern_match(Pattern *pattern, const char *name, PatternMatch *ret)
{
    *ret = (PatternMatch){0};
    if (pattern->regex)
        return match_regex(pattern, name, ret);
    match_wildcards(pattern, name, ret);
    return NULL;
}

bool pattern_has_path(const Pattern *pattern)
{
    return strchr(pattern->text, '/') || strstr(pattern->text, pattern->regex ? "\\\\" : "\\");
}

void pattern_expand(const char *template, const char *name, const PatternMatch *match, size_t limit,
                    GString *out)
{
    g_string_truncate(out, 0);
    for (const char *at = template; *at && out->len <= limit; at++) {
        if (at[0] == '$' && (at[1] == '&' || g_ascii_isdigit(at[1]))) {
            int capture = *++at == '&' ? 0 : *at - '0';
            g_string_append_len(out, name + match->start[capture],
                                match->end[capture] - match->start[capture]);
        } else {
            g_string_append_c(out, *at);
            at += at[0] == '$' && at[1] == '$';
        }
    }
}
