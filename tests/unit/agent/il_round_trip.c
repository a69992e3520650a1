/*
 * usage: il-round-trip ASSEMBLY...
 * Decodes and encodes every method, rewrites it too, and prints a line for each fault and then the
 * totals.
 */
#include <stdio.h>

#include "tests/unit/agent/il_faithful.h"
#include "tests/unit/symbols/method_bodies.h"

static struct {
    unsigned assemblies, methods, with_clauses, with_switches, faults;
} totals;

static const char *fault_in(const uint8_t *body, size_t size)
{
    g_auto(IlMethod) method = {0};
    const char *why = il_decode(body, size, &method);
    if (why)
        return why;
    totals.with_clauses += method.clause_count > 0;
    totals.with_switches += method.switch_target_count > 0;
    if (method.decoded_bytes != size)
        return "the assembly's reader gives it another size";
    return il_round_trips(body, size) ? il_rewriting_fault(body, size, 3) : "its bytes changed";
}

static Error *check_assembly(const char *path)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, NULL);
    if (!file)
        return error_new(ERROR_BAD_DATA, "cannot read %s", path);
    g_autoptr(GBytes) bytes = g_mapped_file_get_bytes(file);
    MethodBodies bodies;
    TRY(method_bodies_open(bytes, &bodies));
    totals.assemblies++;
    for (uint32_t row = 1; row <= bodies.count; row++) {
        const uint8_t *body = (const uint8_t *)"";
        size_t size = 0;
        g_autoptr(Error) error = method_body(&bodies, METHOD_TOKEN(row), &body, &size);
        if (error && error->code == ERROR_NOT_FOUND)
            continue;
        totals.methods++;
        const char *fault = error ? error->message : fault_in(body, size);
        if (fault) {
            totals.faults++;
            fprintf(stderr, "%s: method %u: %s\n", path, row, fault);
        }
    }
    return NULL;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        Error *error = check_assembly(argv[i]);
        if (error)
            return error_report(error);
    }
    printf("{\"assemblies\": %u, \"methods\": %u, \"with_clauses\": %u, \"with_switches\": %u}\n",
           totals.assemblies, totals.methods, totals.with_clauses, totals.with_switches);
    return totals.faults > 0;
}
