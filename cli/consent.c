#include "cli/consent.h"

#include <inttypes.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/base/units.h"

const OptionSpec consent_options[] = {
    {"yes", NULL, "do not ask before deleting stored data", 'y'},
    {"dry-run", NULL, "only say what it would delete"},
    {0},
};

static const Column group_columns[] = {
    {"SERVICE", "service"},
    {"KIND", "kind"},
    {"CAPTURES", "captures", CELL_NUMBER},
    {"ARTEFACTS", "artefacts", CELL_NUMBER},
    {"SIZE", "bytes", CELL_BYTES},
    {"PINNED", "pinned", CELL_NUMBER},
    {"OLDEST", "oldest", CELL_TIME},
    {"NEWEST", "newest", CELL_TIME},
    {0},
};

char *deletions_format(const json_t *counts)
{
    static const struct {
        const char *key, *noun;
    } things[] = {
        {"captures", "capture"},
        {"artefacts", "artefact"},
        {"baseline_profiles", "baseline profile"},
        {"findings", "finding"},
        {"frames", "unused frame"},
        {"jobs", "finished job"},
        {"orphans", "orphan file"},
    };
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(things); i++) {
        int64_t count = json_get_integer(counts, things[i].key);
        if (count > 0)
            g_string_append_printf(text, "%s%" PRId64 " %s%s", text->len ? ", " : "", count,
                                   things[i].noun, text_plural(count));
    }
    g_autofree char *size = size_format(json_get_integer(counts, "bytes"));
    if (json_get_integer(counts, "bytes") > 0)
        g_string_append_printf(text, " (%s of artefacts)", size);
    return g_string_free(text, text->len == 0);
}

void deletions_preview(FILE *out, const json_t *deletes)
{
    g_autofree char *summary = deletions_format(deletes);
    text_print_line(out, "This would delete %s.", summary ?: "nothing");
    if (json_array_size(json_object_get(deletes, "groups")) > 0)
        table_print_text(out, &(Table){"groups", group_columns}, deletes);
    const json_t *baselines = json_object_get(deletes, "baselines");
    for (size_t i = 0; json_nth_text(baselines, i); i++)
        text_print_line(out, "It reaches the baseline %s.", json_nth_text(baselines, i));
}

Error *consent_ask(const Invocation *invocation)
{
    if (options_has(invocation->options, "yes"))
        return NULL;
    if (!isatty(STDIN_FILENO))
        return error_hint(error_new(ERROR_MISUSE, "nothing was changed: that needs confirmation"),
                          "add --yes to go ahead");
    fputs("Go ahead? [y/N] ", stderr);
    char line[16] = "";
    const char *answer = fgets(line, sizeof(line), stdin) ? g_strstrip(line) : "";
    return g_ascii_strcasecmp(answer, "y") == 0 || g_ascii_strcasecmp(answer, "yes") == 0
               ? NULL
               : error_new(ERROR_FAILED, "nothing was changed");
}

static Error *send_with(HttpClient *client, HttpRequest call, const char *flag, json_t **ret)
{
    g_autoptr(json_t) query = flag ? json_pack("{ss}", flag, "true") : NULL;
    call.query = query;
    call.patience_s = RETENTION_PATIENCE_S;
    return http_send(client, &call, ret);
}

Error *consent_call(const Invocation *invocation, HttpRequest call, const char *done)
{
    g_autoptr(HttpClient) client = NULL;
    g_autoptr(json_t) preview = NULL;
    TRY(connection_open(invocation, &client));
    TRY(send_with(client, call, "dry-run", &preview));
    const json_t *deletes = json_object_get(preview, "deletes");
    if (options_has(invocation->options, "dry-run")) {
        if (wants_json(invocation))
            print_json(preview);
        else
            deletions_preview(stdout, deletes);
        print_warnings(preview);
        return NULL;
    }

    g_autofree char *planned = deletions_format(deletes);
    if (planned) {
        deletions_preview(stderr, deletes);
        TRY(consent_ask(invocation));
    }
    bool confirmed = planned || options_has(invocation->options, "yes");
    g_autoptr(json_t) answer = NULL;
    TRY(send_with(client, call, confirmed ? "yes" : NULL, &answer));
    g_autofree char *deleted = deletions_format(json_object_get(answer, "deletes"));
    command_confirm(invocation, answer, "%s; that deletes %s.", done, deleted ?: "nothing now");
    return NULL;
}
