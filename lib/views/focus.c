#include "lib/views/focus.h"

#include <string.h>

enum { MAX_CANDIDATES_NAMED = 10 };

typedef struct {
    const char *name;
    FrameId id;
    double cost;
} Candidate;

int focus_closeness(const Frame *frame, const char *typed)
{
    g_autofree char *valid = g_utf8_make_valid(typed, -1);
    if (strcmp(frame->name, valid) == 0)
        return 4;
    if (strcmp(frame->function, valid) == 0)
        return 3;
    if (strstr(frame->name, valid))
        return 2;
    g_autofree char *name = g_utf8_casefold(frame->name, -1);
    g_autofree char *folded = g_utf8_casefold(valid, -1);
    return strstr(name, folded) != NULL;
}

static int compare_candidates(const void *a, const void *b)
{
    const Candidate *left = a, *right = b;
    return compare_costs(left->cost, left->name, right->cost, right->name);
}

static Error *ambiguous(const char *typed, GArray *candidates)
{
    g_array_sort(candidates, compare_candidates);
    g_autoptr(GString) list = g_string_new(NULL);
    for (unsigned i = 0; i < MIN(candidates->len, MAX_CANDIDATES_NAMED); i++)
        g_string_append_printf(list, "%s'%s'", i ? ", " : "",
                               g_array_index(candidates, Candidate, i).name);
    return error_hint(error_new(ERROR_MISUSE, "--focus '%s' is part of %u names: %s%s", typed,
                                candidates->len, list->str,
                                candidates->len > MAX_CANDIDATES_NAMED ? ", ..." : ""),
                      "give more of the name");
}

Error *focus_find(const Tally *tally, const FrameTable *names, const char *typed, FrameId *ret)
{
    g_autofree char *valid = g_utf8_make_valid(typed, -1);
    g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(Candidate));
    int best = 1;
    for (FrameId name = 1; name < names->count; name++) {
        NameCost cost = tally_cost(tally, name);
        int score = cost.seen ? focus_closeness(&names->frames[name], valid) : 0;
        if (score > best)
            g_array_set_size(candidates, 0);
        best = MAX(best, score);
        if (score == best)
            g_array_append_val(candidates,
                               ((Candidate){tree_name(names, name), name, cost.inclusive}));
    }
    if (candidates->len == 0)
        return error_hint(error_new(ERROR_NOT_FOUND, "no name contains '%s'", valid),
                          "`top --limit 0` with the same options lists the names");
    if (candidates->len > 1)
        return ambiguous(valid, candidates);
    *ret = g_array_index(candidates, Candidate, 0).id;
    return NULL;
}

Error *focus_find_in_tree(const CallTree *tree, const char *typed, FrameId *ret)
{
    if (tree->profile->row_count == 0)
        return NULL;
    CallTree unsliced = *tree;
    unsliced.thread_slices = NULL;
    g_auto(Tally) tally = {0};
    tally_add(&tally, &unsliced);
    return focus_find(&tally, tree->names, typed, ret);
}
