#include "agent/capture/counting/statements.h"

#include "agent/sampler/image_helper.h"
#include "agent/sampler/line_helper.h"
#include "agent/tracer/protocol.h"
#include "lib/base/units.h"
#include "lib/symbols/metadata.h"

/* One run of the helper answers for this many neighbouring methods. */
enum { METHODS_AT_ONCE = 512, NUMBERS_IN_POINT = 3 };
enum { MAX_BYTES_WITH_TEXT = 8 * MIB, MAX_DOCUMENT_BYTES = 32 * MIB };

struct Statements {
    Capture *capture;
    Sites *sites;
    size_t document_bytes, statement_count;

    /* Of the latest module. */
    const CountedModule *module;
    json_t *unit, *table;
    uint32_t first_token; /* of the table */
    char *refusal;
};

Statements *statements_new(Capture *capture)
{
    Statements *statements = g_new(Statements, 1);
    *statements = (Statements){capture, sites_new()};
    return statements;
}

static void forget_module(Statements *statements)
{
    g_clear_pointer(&statements->unit, json_decref);
    g_clear_pointer(&statements->table, json_decref);
    g_clear_pointer(&statements->refusal, g_free);
}

void statements_free(Statements *statements)
{
    forget_module(statements);
    sites_unref(statements->sites);
    g_free(statements);
}

Sites *statements_sites(const Statements *statements)
{
    return statements->sites;
}

/* Gives why its lines cannot be known, or NULL. */
static char *open_module(Statements *statements)
{
    const CountedModule *module = statements->module;
    if (*module->path != '/')
        return g_strdup_printf("%s is no file of its own, so it has no PDB to read", module->name);
    g_autoptr(Error) error = line_helper_identify_assembly(statements->capture->target->proc,
                                                           module->path, &statements->unit);
    if (error)
        return g_strdup(error->message);
    char mvid[2 * MD_GUID_BYTES + 1];
    guid_to_text(module->mvid, mvid);
    if (g_strcmp0(mvid, json_get_text(statements->unit, "mvid")) != 0)
        return g_strdup_printf("%s has been replaced since the process loaded it", module->path);
    if (!json_get_text(statements->unit, "pdb_id"))
        return g_strdup_printf("%s was built without a portable PDB", module->name);
    json_object_set_new(statements->unit, "path", json_text(module->path));
    return NULL;
}

/* Gives the same. */
static char *read_table(Statements *statements, uint32_t first_token)
{
    json_t *wanted = json_array();
    for (uint32_t i = 0; i < METHODS_AT_ONCE; i++)
        json_array_append_new(wanted, json_integer(first_token + i));
    json_object_set_new(statements->unit, "wanted", wanted);
    json_decref(statements->table);
    statements->table = line_helper_make_table(statements->capture->target->proc, statements->unit);
    statements->first_token = first_token;
    if (statements->table)
        return g_strdup(json_get_text(statements->table, "problem"));
    if (!target_is_alive(statements->capture->target))
        return g_strdup("the process exited before its PDB was read");
    return g_strdup_printf("there is no %s beside %s, and none embedded in it",
                           json_get_text_or(statements->unit, "pdb_name", "PDB"),
                           statements->module->path);
}

static bool is_overdue(void *capture)
{
    return capture_is_overdue(capture);
}

static void turn_to(Statements *statements, const CountedMethod *method)
{
    image_helper_set_deadline(is_overdue, statements->capture);
    if (statements->module != method->module) {
        forget_module(statements);
        statements->module = method->module;
        statements->refusal = open_module(statements);
    }
    if (!statements->refusal &&
        (!statements->table || method->token - statements->first_token >= METHODS_AT_ONCE))
        statements->refusal = read_table(statements, method->token);
    image_helper_set_deadline(NULL, NULL);
}

/* The target chooses what its PDBs hold, so the agent's memory needs a limit. */
static Error *admit_document(Statements *statements, json_t *document)
{
    if (statements->document_bytes > MAX_BYTES_WITH_TEXT)
        json_object_del(document, "text");
    statements->document_bytes += json_dumpb(document, NULL, 0, JSON_COMPACT);
    if (statements->document_bytes > MAX_DOCUMENT_BYTES)
        return error_new(ERROR_LIMIT,
                         "the chosen methods' file names are past the limit of 32 MiB");
    return NULL;
}

Error *statements_find(Statements *statements, const CountedMethod *method, GArray *sites,
                       const char **ret_skip)
{
    turn_to(statements, method);
    *ret_skip = statements->refusal;
    if (*ret_skip)
        return NULL;
    g_autofree char *key = g_strdup_printf("%u", method->token);
    const json_t *points = json_object_get(
        json_object_get(json_object_get(statements->table, "methods"), key), "points");
    size_t count = json_array_size(points) / NUMBERS_IN_POINT;
    if (count > TRACER_MAX_OFFSETS || count > TRACER_MAX_COUNTERS - statements->statement_count) {
        *ret_skip = "there are not enough counters";
        return NULL;
    }
    statements->statement_count += count;
    for (size_t i = 0; i < count; i++) {
        Site site = {.token = method->token,
                     .offset = json_integer_value(json_array_get(points, i * NUMBERS_IN_POINT))};
        size_t known = json_array_size(statements->sites->documents);
        sites_locate(statements->sites, statements->table, &site);
        if (site.document > known)
            TRY(admit_document(statements, site_document(statements->sites, site)));
        if (site.line)
            g_array_append_val(sites, site);
    }
    return NULL;
}
