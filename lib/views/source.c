#include "lib/views/source.h"

#include <dirent.h>
#include <string.h>

#include "lib/base/labels.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/formats/formats.h"
#include "lib/formats/unpack.h"
#include "lib/symbols/line_table.h"
#include "lib/symbols/symbol_path.h"

enum { MAX_SKIPPED_FILES_NAMED = 5 };

static Error *parse(const Input *input, const char *path, const ReadOptions *options, Profile **ret)
{
    bool is_stdin = strcmp(path, "-") == 0;
    TRY(error_wrap(formats_read(input, options, ret), "reading %s", is_stdin ? "stdin" : path));
    g_autofree char *name = g_path_get_basename(path);
    labels_set((*ret)->origin.labels, "file", name);
    return NULL;
}

typedef struct {
    int64_t start_us, end_us;
} Window;

typedef struct {
    const ReadOptions *options;
    PartVisitor visit;
    void *context;
    GHashTable *cuts; /* arrays of Window, by process; NULL outside a directory */
    json_t *warnings;
    bool visited;
} Reading;

/* `record` leaves the cuts of a ring side by side. Those that only touch are no matter. */
static void warn_of_overlap(const Reading *reading, const Origin *origin)
{
    if (!reading->cuts || !origin->kind || !json_object_get(origin->settings, "ring"))
        return;
    char *process = g_strjoin(" ", origin->kind, json_get_text_or(origin->labels, "host", ""),
                              json_get_text_or(origin->labels, "pid", ""), NULL);
    GArray *windows = g_hash_table_lookup(reading->cuts, process);
    windows = windows ? g_array_ref(windows) : g_array_new(false, false, sizeof(Window));
    g_hash_table_replace(reading->cuts, process, windows);

    int64_t start_us = CLAMP(origin->started_at_us, 0, INT64_MAX / 2);
    Window own = {start_us, start_us + MAX(origin->duration_ns, 0) / NS_PER_US};
    for (unsigned i = 0; i < windows->len; i++) {
        Window other = g_array_index(windows, Window, i);
        int64_t shorter_us = MIN(own.end_us - own.start_us, other.end_us - other.start_us);
        if (MIN(own.end_us, other.end_us) - MAX(own.start_us, other.start_us) > shorter_us / 10) {
            json_append_once(reading->warnings, "some files are cuts of one ring that overlap, so "
                                                "their shared time counts twice; read one of them");
            break;
        }
    }
    g_array_append_val(windows, own);
}

static Error *read_part(const Input *input, const char *path, void *context)
{
    Reading *reading = context;
    g_autoptr(Profile) part = NULL;
    TRY(parse(input, path, reading->options, &part));
    reading->visited = true;
    warn_of_overlap(reading, &part->origin);
    return reading->visit(part, reading->context);
}

static Error *read_file(const char *path, Reading *reading)
{
    g_autoptr(Input) input = NULL;
    TRY(input_open(path, &input));
    return bundle_for_each(input, path, read_part, reading);
}

Error *source_list_directory(const char *directory, GPtrArray *paths)
{
    DIR *listing = opendir(directory);
    if (!listing)
        return error_errno("opening %s", directory);
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (entry->d_name[0] != '.')
            g_ptr_array_add(paths, g_build_filename(directory, entry->d_name, NULL));
    closedir(listing);
    g_ptr_array_sort(paths, text_compare_elements);
    return NULL;
}

static Error *read_entry(const char *path, Reading *reading)
{
    /* Opening a pipe would wait for ever. */
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return error_new(ERROR_BAD_DATA, "%s is not a regular file", path);
    return read_file(path, reading);
}

static Error *read_directory(const char *directory, const ReadOptions *options, PartVisitor visit,
                             void *context, json_t *warnings)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    TRY(source_list_directory(directory, paths));

    unsigned skipped = 0;
    g_autofree char *first_reason = NULL;
    g_autoptr(GHashTable) cuts =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    for (unsigned i = 0; i < paths->len; i++) {
        Reading reading = {options, visit, context, cuts, warnings};
        g_autoptr(Error) error = read_entry(paths->pdata[i], &reading);
        if (!error)
            continue;
        if (error->code != ERROR_BAD_DATA || reading.visited) /* too late to skip it */
            return g_steal_pointer(&error);
        first_reason = first_reason ?: g_strdup(error->message);
        if (++skipped <= MAX_SKIPPED_FILES_NAMED)
            json_append_once(warnings, "skipped a file: %s", error->message);
    }
    if (skipped == paths->len)
        return error_new(ERROR_NOT_FOUND, "%s holds no profile: %s", directory,
                         first_reason ?: "it is empty");
    if (skipped > MAX_SKIPPED_FILES_NAMED)
        json_append_once(warnings, "skipped %u more file%s of %s",
                         skipped - MAX_SKIPPED_FILES_NAMED,
                         text_plural(skipped - MAX_SKIPPED_FILES_NAMED), directory);
    return NULL;
}

static Error *read_files(Resolver *self, const char *source, const ReadOptions *options,
                         PartVisitor visit, void *context, json_t *report)
{
    if (strcmp(source, "-") != 0 && g_file_test(source, G_FILE_TEST_IS_DIR))
        return read_directory(source, options, visit, context, json_object_get(report, "warnings"));
    Error *error = read_file(source, &(Reading){options, visit, context});
    if (error && !error->hint && g_ascii_isalpha(*source) && !strpbrk(source, "./") &&
        !g_file_test(source, G_FILE_TEST_EXISTS))
        return error_hint(error, "for a service's stored captures, write service=%s", source);
    return error;
}

static Error *find_lines(Resolver *self, const PdbQuery *query, const json_t *tokens,
                         bool with_text, json_t **ret_table)
{
    g_autoptr(Pdb) pdb = NULL;
    TRY(pdb_find_locally(query, &pdb));
    *ret_table = line_table_from_pdb(pdb, tokens, with_text);
    return NULL;
}

Resolver *file_resolver(void)
{
    static Resolver resolver = {read_files, .reads_files = true, .find_lines = find_lines};
    return &resolver;
}
