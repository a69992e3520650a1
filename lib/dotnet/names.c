#include "lib/dotnet/names.h"

#include <string.h>

#include "lib/dotnet/spelling.h"

bool dotnet_split_symbol(const char *symbol, char **ret_module, char **ret_method)
{
    const char *colons = strstr(symbol, "::");
    const char *close = colons ? g_strrstr_len(symbol, colons - symbol, "] ") : NULL;
    const char *open = close ? g_strrstr_len(symbol, close - symbol, " [") : NULL;
    const char *end = strrchr(symbol, ')');
    if (!open || !end || end < colons || (end[1] != '\0' && end[1] != '['))
        return false;
    *ret_module = g_strndup(open + 2, close - open - 2);
    *ret_method = g_strndup(close + 2, end + 1 - (close + 2));
    return true;
}

/* NULL when `function` is not shaped like a method. */
static char *respell(const char *function, bool known_il)
{
    const char *open = strchr(function, '('), *end = function + strlen(function);
    if (!open || end[-1] != ')' || strstr(function, UNKNOWN_PARAMETERS))
        return NULL;
    g_autoptr(GString) out = g_string_new(NULL);
    if (!spell_method((Text){function, open}, (Text){open + 1, end - 1}, known_il, out))
        return NULL;
    return g_strdup(out->str);
}

/* Refuses the freak names that a second tidying would change again. */
static char *tidy(const char *function, bool known_il)
{
    g_autofree char *once = respell(function, known_il);
    if (!once || strlen(once) > MAX_FRAME_NAME_BYTES / 2 || strstr(once, "::"))
        return NULL;
    g_autofree char *twice = respell(once, false);
    return !twice || strcmp(once, twice) == 0 ? g_steal_pointer(&once) : NULL;
}

/* The poll and its helpers, by their tidy names. */
static bool is_gc_poll(const char *function)
{
    return g_str_has_prefix(function, "System.Threading.Thread.PollGC");
}

static FrameId intern_method(FrameTable *table, const char *module, const char *function)
{
    return is_gc_poll(function) ? 0 : frames_intern(table, module, function, FRAME_MANAGED);
}

/* The perf map's form has the true module inside; the frame's own is just the map file. */
static char *tidy_symbol(const char *symbol, char **ret_module)
{
    g_autofree char *method = NULL;
    if (!dotnet_split_symbol(symbol, ret_module, &method))
        return NULL;
    g_autoptr(GString) dotted = g_string_new(method);
    g_string_replace(dotted, "::", ".", 1);
    return tidy(dotted->str, true);
}

FrameId dotnet_tidy_frame(const Frame *frame, FrameTable *table, void *unused)
{
    if (is_gc_poll(frame->function))
        return 0;
    if (frame->kind != FRAME_MARKER && frame->kind != FRAME_KERNEL) {
        g_autofree char *module = NULL;
        g_autofree char *from_symbol = tidy_symbol(frame->function, &module);
        if (from_symbol)
            return intern_method(table, module, from_symbol);

        g_autofree char *tidied = tidy(frame->function, false);
        bool changed = tidied && strcmp(tidied, frame->function) != 0;
        if (changed || (tidied && g_str_has_prefix(tidied, "System.")))
            return intern_method(table, frame->module, tidied);
    }
    return frames_intern(table, frame->module, frame->function, frame->kind);
}

FrameId dotnet_tidy_method(const char *module, const char *function, FrameTable *table)
{
    g_autofree char *tidied = tidy(function, true);
    const char *name = tidied ?: function;
    return dotnet_tidy_frame(&(Frame){name, module, name, FRAME_MANAGED}, table, NULL);
}
