#include "lib/views/source.h"

#include <dirent.h>
#include <string.h>

#include "lib/base/labels.h"
#include "lib/base/text.h"
#include "lib/formats/formats.h"
#include "lib/formats/unpack.h"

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
    const ReadOptions *options;
    PartVisitor visit;
    void *context;
    bool visited;
} Reading;

static Error *read_part(const Input *input, const char *path, void *context)
{
    Reading *reading = context;
    g_autoptr(Profile) part = NULL;
    TRY(parse(input, path, reading->options, &part));
    reading->visited = true;
    return reading->visit(part, reading->context);
}

static Error *read_file(const char *path, Reading *reading)
{
    g_autoptr(Input) input = NULL;
    TRY(input_open(path, &input));
    return bundle_for_each(input, path, read_part, reading);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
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
    g_ptr_array_sort(paths, compare_paths);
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
    for (unsigned i = 0; i < paths->len; i++) {
        Reading reading = {options, visit, context};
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
    return read_file(source, &(Reading){options, visit, context});
}

Resolver *file_resolver(void)
{
    static Resolver resolver = {read_files, .reads_files = true};
    return &resolver;
}
