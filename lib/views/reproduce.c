#include "lib/views/reproduce.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/views/stored.h"

#define HARMLESS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "%+,-./:=@_"

static char *reproduce_quote(const char *word)
{
    if (*word && *word != '=' && !word[strspn(word, HARMLESS)])
        return g_strdup(word);
    g_autofree char *printable = text_printable(word);
    if (strcmp(printable, word) == 0)
        return g_shell_quote(word);

    /* A document cannot hold these bytes as they are. */
    GString *quoted = g_string_new("$'");
    for (const char *at = word; *at; at++) {
        if (strchr(HARMLESS, *at))
            g_string_append_c(quoted, *at);
        else
            g_string_append_printf(quoted, "\\%03o", (unsigned char)*at);
    }
    return g_string_free(g_string_append_c(quoted, '\''), false);
}

char *reproduce_source(const char *source, const json_t *reading)
{
    const json_t *range = json_object_get(reading, "source");
    const char *since = json_get_text(range, "since"), *until = json_get_text(range, "until");
    g_autoptr(StoredSource) stored = NULL;
    g_autoptr(Error) error = since && until ? stored_source_parse(source, &stored) : NULL;
    g_autofree char *fixed =
        !error && stored && stored->type == STORED_SELECTION
            ? g_strdup_printf("%s@%s..%s", stored->name, since, until)
            : g_strconcat(source[0] == '-' && source[1] ? "./" : "", source, NULL);
    return reproduce_quote(fixed);
}

static void append_option(GString *command, const char *name, const char *value)
{
    g_autofree char *quoted = value ? reproduce_quote(value) : NULL;
    g_string_append_printf(command, " --%s%s%s", name, value ? "=" : "", quoted ?: "");
}

char *reproduce_command(const char *view, const char *sources, const char *focus,
                        const Options *options)
{
    GString *command = g_string_new(NULL);
    g_string_printf(command, "fleetprof %s %s", view, sources);
    if (focus)
        append_option(command, "focus", focus);
    FOR_EACH_SPEC (spec, view_find(view)->options)
        for (size_t i = 0; i < options_count(options, spec->name); i++)
            append_option(command, spec->name,
                          spec->value_name ? options_nth(options, spec->name, i) : NULL);
    return g_string_free(command, false);
}
