#include "lib/spec/choice.h"

#include <string.h>

struct NativeChoice {
    GPtrArray *naming;  /* the labels by which the selector names programs */
    GHashTable *dotnet; /* their values in each .NET match */
};

bool kind_reaches_native(const char *kind, const char *engine)
{
    return kind && g_strv_contains((const char *[]){"cpu", "wall", "native", NULL}, kind) &&
           g_strcmp0(engine, "runtime") != 0;
}

/* `runtime=""` asks for native processes outright, and a pattern such as `.+` for none. */
static bool names_programs(const Matcher *matcher)
{
    static const char *const labels[] = {"service", "process", "pid", "container",
                                         "pod",     "unit",    NULL};
    if (matcher->negated)
        return false;
    if (strcmp(matcher->name, "runtime") == 0)
        return !*matcher->value;
    return g_strv_contains(labels, matcher->name) && *matcher->value &&
           !(matcher->regex && g_regex_match(matcher->regex, "\x01", 0, NULL));
}

NativeChoice *native_choice_new(const Selector *selector)
{
    g_autoptr(NativeChoice) choice = g_new(NativeChoice, 1);
    choice->naming = g_ptr_array_new();
    choice->dotnet = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < selector->matchers->len; i++) {
        const Matcher *matcher = selector->matchers->pdata[i];
        if (names_programs(matcher))
            g_ptr_array_add(choice->naming, matcher->name);
    }
    return choice->naming->len ? g_steal_pointer(&choice) : NULL;
}

void native_choice_free(NativeChoice *choice)
{
    if (!choice)
        return;
    g_ptr_array_unref(choice->naming);
    g_hash_table_unref(choice->dotnet);
    g_free(choice);
}

static char *name_of(const NativeChoice *choice, const json_t *labels)
{
    GString *name = g_string_new(NULL);
    for (size_t i = 0; i < choice->naming->len; i++)
        g_string_append_printf(name, "%s\n",
                               json_get_text_or(labels, choice->naming->pdata[i], ""));
    return g_string_free(name, false);
}

void native_choice_note_dotnet(NativeChoice *choice, const json_t *labels)
{
    if (choice)
        g_hash_table_add(choice->dotnet, name_of(choice, labels));
}

bool native_choice_takes(const NativeChoice *choice, const json_t *labels)
{
    g_autofree char *name = choice ? name_of(choice, labels) : NULL;
    return name && !g_hash_table_contains(choice->dotnet, name);
}
