#include "lib/profile/rules.h"

#include <string.h>

#include "lib/base/units.h"

typedef struct {
    Pattern *pattern;  /* NULL matches nothing */
    uint64_t id;       /* of a process or thread, when the item is a number */
    char *replacement; /* of a group */
    bool entry;        /* the group's arrow is => */
} Item;

typedef enum { GROUPS, FOLDS, INCLUDES, EXCLUDES, PROCESSES, THREADS, LIST_COUNT } ListKind;

struct Rules {
    GArray *lists[LIST_COUNT];
    GroupBy group_by;
    bool just_my_code, use_directories;
    int64_t matching_us, cpu_at_start_ns;

    /* The frame in hand: its name so far, and with its directory until it is renamed. */
    GString *name, *path, *scratch;
};

static void item_clear(void *data)
{
    Item *item = data;
    pattern_free(item->pattern);
    g_free(item->replacement);
}

/* Cuts a group at its first arrow, leaving the pattern in `text`. */
static void split_group(char *text, Item *item)
{
    for (char *at = text; *at; at++) {
        if ((*at == '-' || *at == '=') && at[1] == '>') {
            item->entry = *at == '=';
            item->replacement = g_utf8_make_valid(g_strstrip(at + 2), -1);
            *at = '\0';
            return;
        }
    }
    item->replacement = g_strdup("$&");
}

static Error *add_item(Rules *rules, ListKind kind, char *text)
{
    GArray *list = rules->lists[kind];
    /* As in PerfView, an empty include item stays, and no stack can satisfy it. */
    if (!*text && kind != INCLUDES)
        return NULL;
    unsigned limit = kind == INCLUDES ? MAX_INCLUDES : MAX_PATTERNS;
    if (list->len == limit)
        return error_new(ERROR_MISUSE, "more than %u patterns", limit);

    Item *item = &g_array_index(g_array_set_size(list, list->len + 1), Item, list->len - 1);
    if (!*text || ((kind == PROCESSES || kind == THREADS) &&
                   g_ascii_string_to_unsigned(text, 10, 1, UINT64_MAX, &item->id, NULL)))
        return NULL;
    if (kind == GROUPS)
        split_group(text, item);
    TRY(pattern_compile(text, &item->pattern));
    rules->use_directories |= pattern_has_path(item->pattern);
    return NULL;
}

static Error *add_list(Rules *rules, ListKind kind, const char *const *texts)
{
    for (; texts && *texts; texts++) {
        const char *text = *texts + strspn(*texts, " \t\r\n");
        if (kind == GROUPS && text[0] == '[' && strchr(text, ']'))
            text = strchr(text, ']') + 1;
        g_auto(GStrv) items = g_strsplit(text, ";", -1);
        for (char **item = items; *item; item++)
            TRY(add_item(rules, kind, g_strstrip(*item)));
    }
    return NULL;
}

Error *rules_compile(const RuleTexts *texts, Rules **ret)
{
    g_autoptr(Rules) rules = g_new0(Rules, 1);
    rules->cpu_at_start_ns = thread_cpu_ns();
    rules->group_by = texts->group_by;
    rules->just_my_code = rules->use_directories = texts->just_my_code;
    rules->name = g_string_new(NULL);
    rules->path = g_string_new(NULL);
    rules->scratch = g_string_new(NULL);
    for (int kind = 0; kind < LIST_COUNT; kind++) {
        rules->lists[kind] = g_array_new(false, true, sizeof(Item));
        g_array_set_clear_func(rules->lists[kind], item_clear);
    }
    TRY(error_wrap(add_list(rules, GROUPS, texts->groups), "--group"));
    TRY(error_wrap(add_list(rules, FOLDS, texts->folds), "--fold"));
    TRY(error_wrap(add_list(rules, INCLUDES, texts->includes), "--include"));
    TRY(error_wrap(add_list(rules, EXCLUDES, texts->excludes), "--exclude"));
    TRY(error_wrap(add_list(rules, PROCESSES, texts->processes), "--process"));
    TRY(error_wrap(add_list(rules, THREADS, texts->threads), "--thread"));
    *ret = g_steal_pointer(&rules);
    return NULL;
}

void rules_free(Rules *rules)
{
    if (!rules)
        return;
    for (int kind = 0; kind < LIST_COUNT; kind++)
        g_array_unref(rules->lists[kind]);
    g_string_free(rules->name, true);
    g_string_free(rules->path, true);
    g_string_free(rules->scratch, true);
    g_free(rules);
}

static Error *match_item(Rules *rules, const Item *item, const char *subject, PatternMatch *ret)
{
    ret->found = false;
    if (!item->pattern)
        return NULL;
    int64_t started_us = g_get_monotonic_time();
    TRY(pattern_match(item->pattern, subject, ret));
    rules->matching_us += g_get_monotonic_time() - started_us;
    /* The cheap clock also runs while a loaded machine has this thread waiting. */
    if (rules->matching_us > MAX_MATCHING_SECONDS * G_USEC_PER_SEC &&
        thread_cpu_ns() - rules->cpu_at_start_ns > MAX_MATCHING_SECONDS * NS_PER_S)
        return error_hint(error_new(ERROR_LIMIT, "matching the patterns took more than %d s",
                                    MAX_MATCHING_SECONDS),
                          "use fewer or simpler patterns");
    return NULL;
}

static const char *subject_for(const Rules *rules, const Item *item)
{
    bool with_path = rules->path->len && item->pattern && pattern_has_path(item->pattern);
    return with_path ? rules->path->str : rules->name->str;
}

static void take_scratch_as_name(Rules *rules)
{
    g_string_assign(rules->name, rules->scratch->str);
    g_string_truncate(rules->path, 0);
}

static Error *apply_groups(Rules *rules, FrameTable *names, Verdict *verdict, bool *ret_matched)
{
    for (unsigned i = 0; i < rules->lists[GROUPS]->len; i++) {
        const Item *group = &g_array_index(rules->lists[GROUPS], Item, i);
        const char *subject = subject_for(rules, group);
        PatternMatch match;
        TRY(match_item(rules, group, subject, &match));
        if (!match.found)
            continue;
        *ret_matched = true;
        pattern_expand(group->replacement, subject, &match, MAX_FRAME_NAME_BYTES, rules->scratch);
        if (rules->scratch->len > MAX_FRAME_NAME_BYTES)
            return error_new(ERROR_LIMIT, "--group makes a name of more than 64 KiB");
        if (rules->scratch->len == 0)
            break;
        if (group->entry) {
            verdict->group = frames_intern(names, NULL, rules->scratch->str, FRAME_OTHER);
            g_string_append_printf(rules->scratch, " <<%s>>", rules->name->str);
        }
        take_scratch_as_name(rules);
        if (group->entry)
            break;
    }
    return NULL;
}

/* Sets a bit for each item that matches; in a list of more than 64 the bits wrap around. */
static Error *match_list(Rules *rules, ListKind kind, uint64_t *ret_bits)
{
    *ret_bits = 0;
    for (unsigned i = 0; i < rules->lists[kind]->len; i++) {
        const Item *item = &g_array_index(rules->lists[kind], Item, i);
        PatternMatch match;
        TRY(match_item(rules, item, subject_for(rules, item), &match));
        *ret_bits |= (uint64_t)match.found << i % 64;
    }
    return NULL;
}

static Owner owner_of(const Frame *frame, const char *directory)
{
    if (frame->kind == FRAME_MARKER)
        return OWNER_NOBODY;
    if (preset_is_framework(frame, directory))
        return OWNER_FRAMEWORK;
    bool has_module = *frame->module && strcmp(frame->module, UNNAMED) != 0;
    return frame_is_unnamed(frame) && !has_module ? OWNER_NOBODY : OWNER_USER;
}

Error *rules_judge(Rules *rules, const Frame *frame, const char *directory, FrameTable *names,
                   Verdict *ret)
{
    g_string_assign(rules->name, frame->name);
    g_string_truncate(rules->path, 0);
    if (*directory)
        g_string_printf(rules->path, "%s%s%s", directory, strchr(directory, '\\') ? "\\" : "/",
                        frame->name);

    Verdict verdict = {0};
    bool grouped = false;
    TRY(apply_groups(rules, names, &verdict, &grouped));
    if (!grouped && rules->just_my_code)
        verdict.owner = owner_of(frame, directory);
    if (!grouped && preset_group_name(rules->group_by, frame, rules->scratch))
        take_scratch_as_name(rules);

    uint64_t excludes, folds;
    TRY(match_list(rules, EXCLUDES, &excludes));
    TRY(match_list(rules, FOLDS, &folds));
    TRY(match_list(rules, INCLUDES, &verdict.includes));
    verdict.excluded = excludes != 0;
    verdict.folded = folds != 0;
    verdict.name = strcmp(rules->name->str, frame->name) == 0
                       ? frames_intern(names, frame->module, frame->function, frame->kind)
                       : frames_intern(names, NULL, rules->name->str, FRAME_OTHER);
    if (names->overflowed)
        return error_new(ERROR_LIMIT,
                         "the result is past the limit of %d frame names, of 64 KiB each and 1 GiB "
                         "in all",
                         MAX_FRAMES);
    *ret = verdict;
    return NULL;
}

uint64_t rules_all_includes(const Rules *rules)
{
    unsigned count = rules->lists[INCLUDES]->len;
    return count ? UINT64_MAX >> (64 - count) : 0;
}

bool rules_only_name(const Rules *rules)
{
    for (ListKind kind = GROUPS; kind <= EXCLUDES; kind++)
        if (rules->lists[kind]->len > 0)
            return false;
    return !rules->just_my_code && !rules->use_directories;
}

bool rules_use_directories(const Rules *rules)
{
    return rules->use_directories;
}

static Error *want(Rules *rules, ListKind kind, uint64_t id, const char *name, bool *ret)
{
    *ret = rules->lists[kind]->len == 0;
    for (unsigned i = 0; !*ret && i < rules->lists[kind]->len; i++) {
        const Item *item = &g_array_index(rules->lists[kind], Item, i);
        PatternMatch match;
        TRY(match_item(rules, item, name, &match));
        *ret = match.found || (id && id == item->id);
    }
    return NULL;
}

Error *rules_want_process(Rules *rules, uint64_t pid, const char *name, bool *ret)
{
    return want(rules, PROCESSES, pid, name, ret);
}

Error *rules_want_thread(Rules *rules, uint64_t tid, const char *name, bool *ret)
{
    return want(rules, THREADS, tid, name, ret);
}
