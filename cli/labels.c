/* labels. */
#include "lib/base/labels.h"
#include "cli/history.h"
#include "lib/base/selector.h"

static const Column name_columns[] = {
    {"LABEL", "name"},
    {"VALUES", "values", CELL_NUMBER},
    {"CAPTURES", "captures", CELL_NUMBER},
    {0},
};
static const Column value_columns[] = {
    {"VALUE", "value"},
    {"CAPTURES", "captures", CELL_NUMBER},
    {0},
};
static const Table name_table = {"labels", name_columns, "No captures match."};
static const Table value_table = {"values", value_columns, "No matching capture has that label."};

static Error *list_labels(Invocation *invocation)
{
    const Options *options = invocation->options;
    const char *first = options_argument(options, 0);
    const char *name = first && label_name_is_valid(first) ? first : NULL;
    if (!name && options_argument(options, 1))
        return error_hint(error_new(ERROR_MISUSE, "'%s' is not the name of a label", first),
                          "the name comes first; a selector with several parts needs quotes");
    const char *text = options_argument(options, name != NULL) ?: "{}";
    g_autoptr(Selector) selector = NULL;
    TRY(selector_parse(text, &selector));
    g_autoptr(json_t) query = json_pack("{so}", "selector", json_text(text));
    TRY(query_add_range(query, options));

    g_autofree char *path = name ? http_path("labels", name, "") : g_strdup("/labels");
    g_autoptr(HttpClient) client = NULL;
    g_autoptr(json_t) report = NULL;
    TRY(connection_open(invocation, &client));
    TRY(http_send(client, &(HttpRequest){"GET", path, query}, &report));
    command_print(
        &(Invocation){&(Command){.table = name ? &value_table : &name_table}, invocation->options},
        report);
    return NULL;
}

const Command label_commands[] = {
    {"labels", "[NAME] [SELECTOR]", 0, 2, "List the labels of stored captures, or one's values",
     .examples = "fleetprof labels\nfleetprof labels version service=orders --since 7d",
     .options = OPTION_GROUPS(start_options), .table = &name_table, .run = list_labels},
    {0},
};
