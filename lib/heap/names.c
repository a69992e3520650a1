#include "lib/heap/names.h"

#include <string.h>

#define DIGITS "0123456789"

/* The length of "[]" or "[,]" at `at`, in these brackets; or 0. */
static size_t rank_length(const char *at, char open, char close)
{
    size_t commas = *at == open ? strspn(at + 1, ",") : 0;
    return *at == open && at[1 + commas] == close ? commas + 2 : 0;
}

char *heap_name_from_runtime(const char *name)
{
    GString *out = g_string_new(NULL);
    for (const char *at = name; *at;) {
        size_t rank = rank_length(at, '[', ']');
        if (rank)
            g_string_append_len(out, at, (gssize)rank);
        else if (*at == '`' && g_ascii_isdigit(at[1]))
            at += strspn(at + 1, DIGITS);
        else
            g_string_append_c(out, *at == '[' ? '<' : *at == ']' ? '>' : *at);
        at += rank ?: 1;
    }
    return g_string_free(out, false);
}

/* dotnet-gcdump adds " (Bytes > 1K)", and PerfView also "(NoPtrs,ElemSize=1)" and the like. */
size_t heap_name_unbucketed_length(const char *name)
{
    static const char *const starts[] = {" (Bytes > ", " (NoPtrs", " (Ptrs", " (ElemSize"};
    const char *open = g_str_has_suffix(name, ")") ? g_strrstr(name, " (") : NULL;
    for (size_t i = 0; open && i < G_N_ELEMENTS(starts); i++)
        if (g_str_has_prefix(open, starts[i]))
            return open - name;
    return strlen(name);
}

char *heap_name_tidy(const char *name)
{
    g_autofree char *whole = g_strndup(name, heap_name_unbucketed_length(name));
    GString *out = g_string_new(NULL);
    for (const char *at = whole; *at;) {
        size_t rank = rank_length(at, '<', '>');
        if (g_str_has_prefix(at, "+[]") || (at == whole && g_str_has_prefix(at, "[]"))) {
            g_string_append(out, *at == '+' ? ".<>" : "<>"); /* dotnet-gcdump took it for a rank */
            at += *at == '+' ? 3 : 2;
        } else if (rank > 2) { /* and this for type arguments */
            g_string_append_printf(out, "[%.*s]", (int)rank - 2, at + 1);
            at += rank;
        } else if (g_str_has_prefix(at, ">d__") || g_str_has_prefix(at, "__DisplayClass")) {
            const char *kept = *at == '>' ? ">d" : "__DisplayClass";
            g_string_append(out, kept);
            at += strlen(kept);
            at += strspn(at, DIGITS "_");
        } else {
            g_string_append_c(out, *at == '+' ? '.' : *at);
            at++;
        }
    }
    return g_string_free(out, false);
}

char *heap_module_tidy(const char *path)
{
    if (!path || !*path || g_str_has_prefix(path, "Module(0x"))
        return NULL;
    const char *leaf = path + strlen(path);
    while (leaf > path && leaf[-1] != '/' && leaf[-1] != '\\')
        leaf--;
    bool has_extension = g_str_has_suffix(leaf, ".dll") || g_str_has_suffix(leaf, ".exe");
    return g_strndup(leaf, strlen(leaf) - (has_extension ? strlen(".dll") : 0));
}

int heap_name_closeness(const char *name, const char *typed)
{
    if (strcmp(name, typed) == 0)
        return 4;
    g_autofree char *tidy_name = heap_name_tidy(name);
    g_autofree char *tidy = heap_name_tidy(typed);
    if (strcmp(tidy_name, tidy) == 0)
        return 3;
    if (g_str_has_suffix(tidy_name, tidy) && tidy_name[strlen(tidy_name) - strlen(tidy) - 1] == '.')
        return 2;
    return strcasestr(tidy_name, tidy) != NULL;
}

static bool is_microsofts(const char *name)
{
    return g_str_has_prefix(name, "System.") || g_str_has_prefix(name, "Microsoft.");
}

/* The runtime names a nested type without its namespace, so the module has to tell. */
bool heap_name_is_framework(const char *module, const char *name)
{
    return heap_name_is_marker(name) || g_str_has_suffix(name, "]") || is_microsofts(name) ||
           is_microsofts(module) || strcmp(module, "mscorlib") == 0;
}
