#include <string.h>

#include "lib/formats/export.h"
#include "lib/formats/import.h"
#include "lib/formats/speedscope.h"

/* Neighbouring rows with one stack. */
typedef struct {
    StackId stack;
    double weight, count;
} Run;

/* The schema knows few units. `ret_factor` converts weights to the one returned. */
static const char *schema_unit(const char *unit, double *ret_factor)
{
    static const char *const known[] = {"nanoseconds", "microseconds", "milliseconds", "seconds",
                                        "bytes"};
    *ret_factor = 1;
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (strcmp(unit, known[i]) == 0)
            return known[i];
    if (!unit_nanoseconds(unit))
        return "none";
    *ret_factor = unit_nanoseconds(unit);
    return UNIT_NANOSECONDS;
}

static void write_stacks(const ExportTree *tree, const GArray *runs, FILE *out)
{
    g_autoptr(GArray) path = g_array_new(false, false, sizeof(FrameId));
    fputs("\"samples\":[", out);
    for (unsigned i = 0; i < runs->len; i++) {
        profile_path(tree->calls, g_array_index(runs, Run, i).stack, path);
        fputs(i ? ",\n" : "\n", out);
        for (unsigned depth = 0; depth < path->len; depth++)
            fprintf(out, "%c%u", depth ? ',' : '[', g_array_index(path, FrameId, depth) - 1);
        fputc(']', out);
    }
    fputs("],\n", out);
}

static void write_thread(const Profile *profile, const ExportTree *tree, ThreadId thread,
                         const GArray *runs, FILE *out)
{
    double factor, total = 0;
    g_autofree char *name = export_thread_name(&profile->threads[thread]);
    fprintf(out, "{\"type\":\"sampled\",\"unit\":\"%s\",\"name\":",
            schema_unit(export_unit(profile), &factor));
    export_json_string(out, name);
    fputc(',', out);
    write_stacks(tree, runs, out);
    fputs("\"weights\":[", out);
    for (unsigned i = 0; i < runs->len; i++) {
        double weight = g_array_index(runs, Run, i).weight * factor;
        fputs(i ? "," : "", out);
        export_number(out, weight);
        total += weight;
    }
    fputs("],\n\"sampleCounts\":[", out); /* our own addition, which speedscope ignores */
    for (unsigned i = 0; i < runs->len; i++) {
        fputs(i ? "," : "", out);
        export_number(out, g_array_index(runs, Run, i).count);
    }
    fputs("],\n\"startValue\":0,\"endValue\":", out);
    export_number(out, total);
    fputc('}', out);
}

static void extend_runs(GArray *runs, const Profile *profile, uint32_t row, StackId stack)
{
    if (runs->len == 0 || g_array_index(runs, Run, runs->len - 1).stack != stack)
        g_array_append_vals(runs, &(Run){stack}, 1);
    Run *run = &g_array_index(runs, Run, runs->len - 1);
    run->weight += export_weight(profile, row);
    run->count += profile_values(profile, row)[0];
}

Error *speedscope_write(const Profile *profile, FILE *out)
{
    TRY(export_check_positive(profile, "speedscope"));
    g_autoptr(ExportTree) tree = NULL;
    TRY(export_tree(profile, WITHOUT_THREAD_FRAMES, &tree));
    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\n"
          "\"exporter\":\"fleetprof@" FLEETPROF_VERSION "\",\n\"shared\":{\"frames\":[",
          out);
    for (FrameId id = 1; id < tree->calls->frames->count; id++) {
        fputs(id > 1 ? ",\n{\"name\":" : "\n{\"name\":", out);
        export_json_string(out, tree->calls->frames->frames[id].name);
        fputc('}', out);
    }
    fputs("]},\n\"profiles\":[\n", out);

    g_autofree uint32_t *order = export_order(profile);
    g_autoptr(GArray) runs = g_array_new(false, false, sizeof(Run));
    if (profile->row_count == 0) /* speedscope cannot open a file without a profile */
        write_thread(profile, tree, 0, runs, out);
    for (uint32_t i = 0; i < profile->row_count; i++) {
        ThreadId thread = profile->rows[order[i]].thread;
        extend_runs(runs, profile, order[i], tree->of_row[order[i]]);
        bool last = i + 1 == profile->row_count;
        if (!last && profile->rows[order[i + 1]].thread == thread)
            continue;
        write_thread(profile, tree, thread, runs, out);
        fputs(last ? "" : ",\n", out);
        g_array_set_size(runs, 0);
    }
    fputs("]}\n", out);
    return NULL;
}
