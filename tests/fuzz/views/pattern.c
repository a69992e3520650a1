/*
 * The input is a pattern list, a newline and a frame's name. The list runs as every kind of rule,
 * and as one wildcard pattern it must agree with its translation to a regular expression.
 */
#include <string.h>

#include "lib/profile/rules.h"
#include "tests/fuzz/fuzz.h"

static void judge(const char *list, const char *name)
{
    const char *const lists[] = {list, NULL};
    RuleTexts texts = {lists, lists, lists, lists, lists, lists, strlen(name) % 4, true};
    g_autoptr(Rules) rules = NULL;
    g_autoptr(Error) error = rules_compile(&texts, &rules);
    if (error) {
        g_assert(error->code == ERROR_MISUSE);
        return;
    }
    g_autoptr(FrameTable) frames = frames_new();
    g_autoptr(FrameTable) names = frames_new();
    FrameId id = frames_intern_name(frames, name, strlen(name), FRAME_MANAGED);
    Verdict verdict;
    error = rules_judge(rules, &frames->frames[id], "/opt/app", names, &verdict);
    g_assert(error || (verdict.name > 0 && verdict.name < names->count));
}

static char *translate(const char *wildcards)
{
    static const char *const meanings[128] = {
        ['*'] = "(?s:.*)", ['%'] = "[\\w.?]*", ['^'] = "\\A", ['|'] = "|", ['{'] = "(", ['}'] = ")",
    };
    GString *expression = g_string_new("@");
    for (const char *at = wildcards; *at; at++) {
        if (meanings[(int)*at])
            g_string_append(expression, meanings[(int)*at]);
        else
            g_string_append_printf(expression, "\\x%02x", *at);
    }
    return g_string_free(expression, false);
}

static void compare_with_regex(const char *text, const char *name)
{
    g_autofree char *expression = translate(text);
    g_autoptr(Pattern) wildcards = NULL;
    g_autoptr(Pattern) regex = NULL;
    PatternMatch ours = {0}, theirs = {0};
    g_autoptr(Error) error = pattern_compile(text, &wildcards) ?: pattern_compile(expression, &regex)
                             ?: pattern_match(regex, name, &theirs) ?: pattern_match(wildcards, name, &ours);
    g_assert(error || ours.found == theirs.found);
    for (int i = 0; !error && i < MAX_CAPTURES; i++) {
        g_assert(ours.end[i] - ours.start[i] == theirs.end[i] - theirs.start[i]);
        g_assert(ours.start[i] == theirs.start[i] || ours.start[i] == ours.end[i]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *list = g_strndup(size ? (const char *)data : "", size);
    char *name = strchr(list, '\n');
    if (!name)
        return 0;
    *name++ = '\0';
    judge(list, name);
    if (list[0] != '@' && g_str_is_ascii(list) && g_str_is_ascii(name) &&
        strlen(name) <= MAX_REGEX_SUBJECT_BYTES)
        compare_with_regex(list, name);
    return 0;
}
