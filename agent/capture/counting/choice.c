#include "agent/capture/counting/choice.h"

#include <string.h>

#include "lib/profile/pattern.h"

typedef struct {
    Pattern *whole, *module; /* the second may be NULL */
    bool names_framework, applies;
} Alternative;

struct MethodChoice {
    GArray *alternatives;
    GHashTable *outer; /* names, up to their parameters, whose inner methods match */
};

static void alternative_clear(void *data)
{
    Alternative *alternative = data;
    pattern_free(alternative->whole);
    pattern_free(alternative->module);
}

static bool starts_with(const char *text, const char *prefix)
{
    return g_ascii_strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static Error *add_alternative(MethodChoice *choice, const char *text)
{
    GArray *all = g_array_set_size(choice->alternatives, choice->alternatives->len + 1);
    Alternative *added = &g_array_index(all, Alternative, all->len - 1);
    TRY(pattern_compile(text, &added->whole));
    const char *start = text + strspn(text, "@^*"), *bang = strchr(text, '!');
    added->names_framework =
        bang || starts_with(start, "System.") || starts_with(start, "Microsoft.");
    if (!bang || *text == '@' || strpbrk(text, "|{"))
        return NULL;
    g_autofree char *module = g_strndup(text, bang + 1 - text);
    return pattern_compile(module, &added->module);
}

/* "A|B" is taken apart too, so that each side says for itself where it looks. */
Error *method_choice_new(const char *patterns, MethodChoice **ret)
{
    g_autoptr(MethodChoice) choice = g_new(MethodChoice, 1);
    choice->alternatives = g_array_new(false, true, sizeof(Alternative));
    g_array_set_clear_func(choice->alternatives, alternative_clear);
    choice->outer = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_auto(GStrv) texts = g_strsplit(patterns, ";", 0);
    for (char **text = texts; *text; text++) {
        bool is_plain = *g_strstrip(*text) != '@' && !strchr(*text, '{');
        g_auto(GStrv) sides = g_strsplit(*text, "|", is_plain ? 0 : 1);
        for (char **side = sides; *side; side++)
            if (**side)
                TRY(error_wrap(add_alternative(choice, *side), "--methods"));
    }
    *ret = g_steal_pointer(&choice);
    return NULL;
}

void method_choice_free(MethodChoice *choice)
{
    if (!choice)
        return;
    g_array_unref(choice->alternatives);
    g_hash_table_unref(choice->outer);
    g_free(choice);
}

static Alternative *alternative_at(const MethodChoice *choice, size_t index)
{
    return &g_array_index(choice->alternatives, Alternative, index);
}

static bool is_in_module(const Alternative *alternative, const char *module)
{
    g_autofree char *prefix = g_strconcat(module, "!", NULL);
    PatternMatch match = {.found = true};
    if (alternative->module)
        error_free(pattern_match(alternative->module, prefix, &match));
    return match.found;
}

bool method_choice_may_reach_core(const MethodChoice *choice)
{
    for (size_t i = 0; i < choice->alternatives->len; i++)
        if (alternative_at(choice, i)->names_framework &&
            is_in_module(alternative_at(choice, i), "System.Private.CoreLib"))
            return true;
    return false;
}

static bool is_framework(const char *module)
{
    static const char *const prefixes[] = {"System.", "Microsoft.", "mscorlib.", "netstandard."};
    g_autofree char *dotted = g_strconcat(module, ".", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(dotted, prefixes[i]))
            return true;
    return false;
}

bool method_choice_enter(MethodChoice *choice, const CountedModule *module)
{
    bool any = false;
    for (size_t i = 0; i < choice->alternatives->len; i++) {
        Alternative *each = alternative_at(choice, i);
        each->applies = (each->names_framework || !is_framework(module->name)) &&
                        is_in_module(each, module->name);
        any |= each->applies;
    }
    return any;
}

/* Inner methods are named "Outer(...)" and "Outer(...)+inner(int)", and compilers put them later.
 */
#define INNER_MARK "(...)"

void method_choice_add_inner(MethodChoice *choice, const char *name)
{
    if (!strstr(name, INNER_MARK))
        g_hash_table_add(choice->outer, g_strndup(name, strcspn(name, "(")));
}

static bool is_inner_of_chosen(const MethodChoice *choice, const char *name)
{
    const char *mark = strstr(name, INNER_MARK);
    g_autofree char *outer = mark ? g_strndup(name, mark - name) : NULL;
    return outer && g_hash_table_contains(choice->outer, outer);
}

Error *method_choice_match(MethodChoice *choice, const char *name, bool *ret)
{
    PatternMatch match = {.found = is_inner_of_chosen(choice, name)};
    for (size_t i = 0; i < choice->alternatives->len && !match.found; i++)
        if (alternative_at(choice, i)->applies)
            TRY(error_wrap(pattern_match(alternative_at(choice, i)->whole, name, &match),
                           "--methods"));
    *ret = match.found;
    return NULL;
}
