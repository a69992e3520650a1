/* providers: the known providers, or the keywords of one. */
#include <inttypes.h>

#include "cli/command.h"
#include "lib/base/text.h"
#include "lib/spec/catalogue.h"

static json_t *describe_keywords(const KnownProvider *provider)
{
    json_t *rows = json_array();
    for (const Keyword *keyword = provider->keywords; keyword && keyword->name; keyword++) {
        g_autofree char *mask = g_strdup_printf("0x%" PRIx64, keyword->bits);
        if (keyword->summary)
            json_array_append_new(rows, json_pack("{ss ss ss}", "name", keyword->name, "mask", mask,
                                                  "summary", keyword->summary));
    }
    return rows;
}

static json_t *describe_provider(const KnownProvider *provider)
{
    return json_pack("{ss ss? ss so}", "name", provider->name, "alias", provider->alias, "summary",
                     provider->summary, "keywords", describe_keywords(provider));
}

static Error *unknown_provider(const char *name)
{
    Error *error = error_new(ERROR_NOT_FOUND, "'%s' is not among the known providers", name);
    for (const KnownProvider *known = known_providers; known->name; known++)
        if (text_resembles(name, known->name))
            return error_hint(error, "did you mean %s?", known->name);
    return error_hint(error, "--provider also takes the name of any EventSource of a program");
}

static const Column provider_columns[] = {
    {"PROVIDER", "name"},
    {"ALIAS", "alias"},
    {"RECORDS", "summary"},
    {0},
};
static const Table provider_table = {"providers", provider_columns};

static const Column keyword_columns[] = {
    {"KEYWORD", "name"},
    {"MASK", "mask"},
    {"RECORDS", "summary"},
    {0},
};
static const Table keyword_table = {"keywords", keyword_columns,
                                    "No keyword of it has a name here; leave them out to get all."};

static Error *list_keywords(const Invocation *invocation, const char *name)
{
    const KnownProvider *provider = catalogue_find(name);
    if (!provider)
        return unknown_provider(name);
    g_autoptr(json_t) report = describe_provider(provider);
    command_print(&(Invocation){&(Command){.table = &keyword_table}, invocation->options}, report);
    return NULL;
}

static Error *list_providers(Invocation *invocation)
{
    const char *name = options_argument(invocation->options, 0);
    if (name)
        return list_keywords(invocation, name);
    json_t *rows = json_array();
    for (const KnownProvider *known = known_providers; known->name; known++)
        json_array_append_new(rows, describe_provider(known));
    g_autoptr(json_t) report = json_pack("{so}", "providers", rows);
    command_print(invocation, report);
    if (wants_text(invocation))
        print_note("'fleetprof providers clr' lists keywords such as GC, Jit and Contention.");
    return NULL;
}

const Command provider_commands[] = {
    {"providers", "[NAME]", 0, 1, "List the known event providers, or the keywords of one",
     .details = "Any trace takes them as --provider NAME[:KEYWORDS[:LEVEL[:KEY=VALUE;...]]].\n",
     .examples =
         "fleetprof providers clr\n"
         "fleetprof record events --name orders --provider clr:GC+Contention:4 -o a.nettrace",
     .local = true, .table = &provider_table, .run = list_providers},
    {0},
};
