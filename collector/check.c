#include "collector/check.h"

#include <inttypes.h>

#include "collector/store/consistency.h"
#include "lib/base/text.h"
#include "lib/views/table.h"

const OptionSpec check_options[] = {
    {"hashes", NULL, "for check: also read every artefact, and compare its SHA-256"},
    {"repair", NULL, "for check: remove orphan files, and mark missing artefacts as lost"},
    {0},
};

static const Table problem_table = {
    "problems",
    (const Column[]){{"Capture", "id"},
                     {"Problem", "problem"},
                     {"Repaired", "repaired"},
                     {"Detail", "detail"},
                     {0}},
    "The database and the store agree.",
};

static void print_report(const Options *options, const json_t *report)
{
    if (options_has(options, "json")) {
        g_autofree char *text = json_to_text(report);
        puts(text);
        return;
    }
    int64_t count = json_get_integer(report, "artefacts");
    g_autofree char *size = size_format(json_get_integer(report, "bytes"));
    printf("Compared the %s of %" PRId64 " artefact%s, %s.\n",
           options_has(options, "hashes") ? "SHA-256" : "size", count, text_plural(count), size);
    table_print_text(stdout, &problem_table, report);
}

Error *check_store(const Options *options)
{
    if (!options_has(options, "database") || !options_has(options, "artefacts"))
        return error_new(ERROR_MISUSE, "check needs --database DSN and --artefacts PLACE");
    /* It must not claim the store: to a mistyped one, every artefact would be missing. */
    g_autoptr(Store) store = NULL;
    TRY(store_open(options_text(options, "database"), NULL, &store));
    TRY(artefacts_open(options_text(options, "artefacts"), options, &store->artefacts));
    TRY(artefacts_recognise(store->artefacts, store->fingerprint));

    Inspection inspection = {options_has(options, "hashes"), options_has(options, "repair")};
    g_autoptr(json_t) report = NULL;
    TRY(store_inspect(store, inspection, &report));
    print_report(options, report);

    const json_t *problems = json_object_get(report, "problems");
    size_t left = 0;
    for (size_t i = 0; i < json_array_size(problems); i++)
        left += !json_get_flag(json_array_get(problems, i), "repaired");
    if (left == 0)
        return NULL;
    return error_hint(error_new(ERROR_FAILED, "found %zu problem%s", left, text_plural(left)),
                      "copy missing and damaged files back from a backup; %s",
                      inspection.repair ? "'fleetprof rm ID' deletes a capture"
                                        : "--repair gives up on missing ones, and removes orphans");
}
