#include "lib/views/census.h"

#include <math.h>
#include <string.h>

#include "lib/heap/names.h"
#include "lib/heap/paths.h"
#include "lib/heap/query.h"
#include "lib/heap/snapshot.h"

enum { MAX_CANDIDATES_NAMED = 10 };

#define LEAST_PATH_SHARE 1e-4

void type_sum_add(TypeSum *to, const TypeSum *more, double weight)
{
    to->count += more->count * weight;
    to->bytes += more->bytes * weight;
    to->retained += more->retained * weight;
    to->charged += more->charged * weight;
    to->unreachable_count += more->unreachable_count * weight;
    to->unreachable_bytes += more->unreachable_bytes * weight;
}

/* Where a node of the snapshot's tree is in the census. */
typedef struct {
    StackId path;
    StackId owner; /* the path up to its innermost type of the application, or 0 */
    bool is_unreachable;
} Place;

static Place *place_nodes(Census *census, const CallTree *tree)
{
    g_autofree FrameId *types = g_new0(FrameId, tree->names->count);
    Place *places = g_new0(Place, tree->node_count);
    for (StackId node = 1; node < tree->node_count; node++) {
        FrameId name = tree->nodes[node].frame;
        const char *text = tree->names->frames[name].function;
        const char *module = tree->names->frames[name].module;
        types[name] = types[name] ?: frames_intern(census->paths->frames, NULL, text, FRAME_OTHER);
        Place above = places[tree->nodes[node].caller];
        StackId path = profile_stack(census->paths, above.path, types[name]);
        places[node] = (Place){path, heap_name_is_framework(module, text) ? above.owner : path,
                               above.is_unreachable || strcmp(text, UNREACHABLE_MARKER) == 0};
    }
    return places;
}

static void sum_rows(Census *census, const CallTree *tree, const Place *places, Snapshot *snapshot)
{
    const Profile *part = tree->profile;
    int count = profile_find_metric(part, METRIC_HEAP_COUNT);
    int bytes = profile_find_metric(part, METRIC_HEAP_BYTES);
    int retained = profile_find_metric(part, METRIC_HEAP_RETAINED);
    g_autofree TypeSum *sums = g_new0(TypeSum, census_type_count(census));
    g_autofree double *charged = g_new0(double, census->paths->stack_count);
    for (uint32_t row = 0; row < part->row_count; row++) {
        if (tree->row_nodes[row] == STACK_DROPPED)
            continue;
        Place place = places[tree->row_nodes[row]];
        FrameId type = census->paths->stacks[place.path].frame;
        const double *values = profile_values(part, row);
        TypeSum sum = {values[count], values[bytes], values[retained],
                       .unreachable_count = place.is_unreachable ? values[count] : 0,
                       .unreachable_bytes = place.is_unreachable ? values[bytes] : 0};
        type_sum_add(&sums[type], &sum, 1);
        StackId payer = place.owner ?: place.path;
        sums[census->paths->stacks[payer].frame].charged += census_own(census, &sum);
        charged[payer] += census_own(census, &sum);
        PathSum *path = &g_array_index(census->path_sums, PathSum, place.path);
        path->count[snapshot->side] += sum.count;
        path->bytes[snapshot->side] += sum.bytes;
    }
    for (FrameId type = 0; type < census_type_count(census); type++) {
        if (sums[type].count > 0 || sums[type].charged > 0)
            g_array_append_val(snapshot->entries, ((TypeEntry){type, sums[type]}));
        type_sum_add(&snapshot->total, &sums[type], 1);
    }
    for (StackId path = 1; path < census->paths->stack_count; path++)
        if (charged[path] > LEAST_PATH_SHARE * snapshot->total.charged)
            g_array_append_val(snapshot->paths, ((PathEntry){path, charged[path]}));
}

static void clear_snapshot(void *element)
{
    Snapshot *snapshot = element;
    json_decref(snapshot->labels);
    g_array_unref(snapshot->entries);
    g_array_unref(snapshot->paths);
}

Error *census_add(Census *census, const CallTree *tree)
{
    if (!census->snapshots) {
        census->snapshots = g_array_new(false, false, sizeof(Snapshot));
        g_array_set_clear_func(census->snapshots, clear_snapshot);
        census->paths = profile_new(NULL, NULL);
        census->path_sums = g_array_new(false, true, sizeof(PathSum));
        census->answers = json_array();
    }
    g_autofree Place *places = place_nodes(census, tree);
    TRY(profile_check(census->paths));
    g_array_set_size(census->path_sums, census->paths->stack_count);

    const Origin *origin = &tree->profile->origin;
    Snapshot snapshot = {tree->negated ? SIDE_BASE : SIDE_TEST,
                         origin->started_at_us,
                         json_copy(origin->labels),
                         origin->quality.complete,
                         g_array_new(false, false, sizeof(TypeEntry)),
                         g_array_new(false, false, sizeof(PathEntry))};
    snapshot.is_of_dump = heap_spaces_from_figures(origin->figures, snapshot.spaces);
    census->by_count = strcmp(tree->profile->metrics[tree->metric].unit, "bytes") != 0;
    sum_rows(census, tree, places, &snapshot);
    g_array_append_val(census->snapshots, snapshot);
    census->sizes[snapshot.side]++;

    json_t *answer = json_object_get(origin->answer, HEAP_KIND);
    if (answer)
        json_array_append_new(census->answers,
                              json_pack("{sO sO}", "labels", snapshot.labels, "answer", answer));
    census->entries += snapshot.entries->len + snapshot.paths->len;
    if (census->entries > MAX_CENSUS_ENTRIES)
        return error_hint(error_new(ERROR_LIMIT,
                                    "the snapshots have more than %d types and paths between them",
                                    MAX_CENSUS_ENTRIES),
                          "narrow the selector or the range");
    return NULL;
}

void census_clear(Census *census)
{
    g_clear_pointer(&census->snapshots, g_array_unref);
    g_clear_pointer(&census->path_sums, g_array_unref);
    profile_free(census->paths);
    json_decref(census->answers);
}

uint32_t census_count_dumps(const Census *census)
{
    uint32_t dumps = 0;
    FOR_EACH_SNAPSHOT (snapshot, census)
        dumps += snapshot->is_of_dump;
    return dumps;
}

void census_warn_of_mixture(const Census *census, json_t *warnings)
{
    uint32_t dumps = census_count_dumps(census);
    if (dumps > 0 && dumps < census->snapshots->len)
        json_append_once(warnings,
                         "this mixes dumps and heap snapshots: only a dump has garbage, and "
                         "names a nested type with its outer one, so such a type shows twice");
}

TypeSum *census_means(const Census *census, Side side, TypeSum *ret_total)
{
    TypeSum *means = g_new0(TypeSum, census_type_count(census));
    *ret_total = (TypeSum){0};
    FOR_EACH_SNAPSHOT (snapshot, census) {
        if (snapshot->side != side)
            continue;
        FOR_EACH_ENTRY (entry, snapshot)
            type_sum_add(&means[entry->type], &entry->sum, 1 / census->sizes[side]);
        type_sum_add(ret_total, &snapshot->total, 1 / census->sizes[side]);
    }
    return means;
}

StackId *census_main_paths(const Census *census)
{
    StackId *paths = g_new0(StackId, census_type_count(census));
    g_autofree double *most = g_new0(double, census_type_count(census));
    for (StackId path = 1; path < census->paths->stack_count; path++) {
        const PathSum *sum = &g_array_index(census->path_sums, PathSum, path);
        const double *sides = census->by_count ? sum->count : sum->bytes;
        double growth = sides[SIDE_TEST] / census->sizes[SIDE_TEST] -
                        sides[SIDE_BASE] / fmax(census->sizes[SIDE_BASE], 1);
        FrameId type = census->paths->stacks[path].frame;
        if (sides[SIDE_TEST] > 0 && (!paths[type] || growth > most[type])) {
            paths[type] = path;
            most[type] = growth;
        }
    }
    return paths;
}

void snapshot_add_paths(const Snapshot *snapshot, double weight, double *amounts)
{
    for (uint32_t i = 0; i < snapshot->paths->len; i++) {
        const PathEntry *entry = &g_array_index(snapshot->paths, PathEntry, i);
        amounts[entry->path] += weight * entry->charged;
    }
}

StackId *census_leading_paths(const Census *census, const double *amounts)
{
    const double rounding = 1e-3; /* means of equal amounts need not cancel exactly */
    StackId *paths = census_main_paths(census);
    g_autofree double *most = g_new0(double, census_type_count(census));
    for (StackId path = 1; path < census->paths->stack_count; path++) {
        FrameId type = census->paths->stacks[path].frame;
        if (amounts[path] > most[type] + rounding) {
            paths[type] = path;
            most[type] = amounts[path];
        }
    }
    return paths;
}

json_t *census_path(const Census *census, StackId path)
{
    g_autoptr(GArray) types = g_array_new(false, false, sizeof(FrameId));
    profile_path(census->paths, path, types);
    json_t *names = json_array();
    for (uint32_t i = 0; i < types->len; i++)
        json_array_append_new(names,
                              json_text(census_name(census, g_array_index(types, FrameId, i))));
    return names;
}

Error *census_find_type(const Census *census, const char *option, const char *typed, FrameId *ret)
{
    TypeSum total;
    g_autofree TypeSum *means = census_means(census, SIDE_TEST, &total);
    g_autofree char *valid = g_utf8_make_valid(typed, -1);
    g_autoptr(GString) names = g_string_new(NULL);
    int best = 1, ties = 0;
    for (FrameId type = 1; type < census_type_count(census); type++) {
        int closeness =
            means[type].count > 0 ? heap_name_closeness(census_name(census, type), valid) : 0;
        if (closeness > best) {
            g_string_truncate(names, 0);
            best = closeness;
            ties = 0;
        }
        if (closeness < best)
            continue;
        *ret = type;
        if (ties++ < MAX_CANDIDATES_NAMED)
            g_string_append_printf(names, "%s'%s'", names->len ? ", " : "",
                                   census_name(census, type));
    }
    if (ties == 0)
        return error_hint(error_new(ERROR_NOT_FOUND, "no object's type contains '%s'", valid),
                          "`heap --limit 0` with the same options lists the types");
    if (ties > 1)
        return error_hint(error_new(ERROR_MISUSE, "--%s '%s' is part of %d types: %s%s", option,
                                    valid, ties, names->str,
                                    ties > MAX_CANDIDATES_NAMED ? ", ..." : ""),
                          "give more of the name");
    return NULL;
}

char *snapshot_process(const Snapshot *snapshot)
{
    return g_strjoin("\n", json_get_text_or(snapshot->labels, "host", ""),
                     json_get_text_or(snapshot->labels, "service", ""),
                     json_get_text_or(snapshot->labels, "pid", ""), NULL);
}

json_t *census_amount(double value)
{
    return json_amount(round(100 * value) / 100);
}
