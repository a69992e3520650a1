#include "lib/spec/counting.h"

#include <string.h>

enum { MAX_METHODS_BYTES = 8192 };

const char *const inlining_names[] = {"off", "on", NULL};

static Error *parse_methods(const Options *options, CountingSpec *spec)
{
    g_autoptr(GString) all = g_string_new(NULL);
    for (size_t i = 0; i < options_count(options, "methods"); i++) {
        const char *given = options_nth(options, "methods", i);
        if (!given[strspn(given, "; \t")])
            return error_new(ERROR_MISUSE, "--methods is empty (an unset shell variable?)");
        g_string_append_printf(all, "%s%s", i ? ";" : "", given);
    }
    if (all->len > MAX_METHODS_BYTES || !g_utf8_validate(all->str, -1, NULL))
        return error_new(ERROR_MISUSE, "--methods takes UTF-8 text of at most %d bytes",
                         MAX_METHODS_BYTES);
    spec->methods = all->len ? g_strdup(all->str) : NULL;
    return NULL;
}

Error *counting_spec_parse(const char *kind, const Options *options, bool launched,
                           CountingSpec *spec)
{
    int inlining = 0;
    TRY(parse_methods(options, spec));
    TRY(options_choice(options, "inlining", inlining_names, &inlining));
    spec->inlining = inlining;
    spec->sampled = options_has(options, "sampled");
    if (!launched && (spec->inlining || spec->sampled))
        return error_hint(
            error_new(ERROR_MISUSE, "%s is for the call tree of a launched command",
                      spec->sampled ? "--sampled" : "--inlining on"),
            "in a running process every call of the --methods is counted, and none is timed");
    if (options_has(options, "children"))
        return error_new(ERROR_MISUSE, "kind %s counts in one process, and takes no --children",
                         kind);
    if (!spec->methods && !launched)
        return error_hint(
            error_new(ERROR_MISUSE, "kind %s needs --methods in a running process", kind),
            "name them as 'top' shows them, such as --methods 'Orders.Cart.*'");
    spec->methods = spec->methods ?: g_strdup("*");
    return NULL;
}

void counting_spec_settings(const CountingSpec *spec, bool is_tree, json_t *settings)
{
    json_object_set_new(settings, "methods", json_text(spec->methods));
    if (is_tree)
        json_object_set_new(settings, "inlining", json_text(inlining_names[spec->inlining]));
    if (spec->sampled)
        json_object_set_new(settings, "sampled", json_text("true"));
}
