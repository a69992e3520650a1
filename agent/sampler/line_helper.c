#include "agent/sampler/line_helper.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/sampler/image_files.h"
#include "agent/sampler/image_helper.h"
#include "lib/base/child.h"
#include "lib/base/files.h"
#include "lib/base/json_file.h"
#include "lib/dotnet/line_tables.h"
#include "lib/symbols/assembly.h"
#include "lib/symbols/line_table.h"

/* They travel as arguments, of which a program may have about 2 MiB. */
enum { MAX_WANTED = 50000 };
enum { MAX_ANSWER_BYTES = 8 * MIB };

static Error *map_input(GBytes **ret)
{
    struct stat file;
    void *data = fstat(STDIN_FILENO, &file) < 0
                     ? MAP_FAILED
                     : mmap(NULL, file.st_size, PROT_READ, MAP_PRIVATE, STDIN_FILENO, 0);
    if (data == MAP_FAILED)
        return error_errno("reading it");
    *ret = g_bytes_new_static(data, file.st_size);
    return NULL;
}

static Error *identify_assembly(json_t **ret)
{
    g_autoptr(GBytes) bytes = NULL;
    g_autoptr(Assembly) assembly = NULL;
    TRY(map_input(&bytes) ?: assembly_open(bytes, &assembly));
    *ret = json_pack("{ss}", "mvid", assembly_mvid(assembly));
    PdbId id;
    const char *name = NULL;
    TRY(assembly_pdb_reference(assembly, &id, &name));
    g_autofree char *id_text = pdb_id_format(&id);
    json_object_set_new(*ret, "pdb_id", json_text(id_text));
    json_object_set_new(*ret, "pdb_name", json_text(name));
    return NULL;
}

static Error *open_pdb(Pdb **ret)
{
    g_autoptr(GBytes) bytes = NULL;
    TRY(map_input(&bytes));
    if (*(const char *)g_bytes_get_data(bytes, NULL) != 'M') /* as in "MZ" */
        return pdb_open(bytes, ret);
    g_autoptr(Assembly) assembly = NULL;
    return assembly_open(bytes, &assembly) ?: assembly_embedded_pdb(assembly, ret);
}

static Error *read_pdb(const char *id_text, const json_t *tokens, json_t **ret)
{
    PdbId id;
    if (!pdb_id_parse(id_text, &id))
        return error_new(ERROR_MISUSE, "'%s' is no PDB id", id_text);
    g_autoptr(Pdb) pdb = NULL;
    TRY(open_pdb(&pdb) ?: pdb_check_id(pdb, &id));
    *ret = line_table_from_pdb(pdb, tokens, true);
    return NULL;
}

static Error *list_units(json_t **ret)
{
    g_autoptr(Input) trace = NULL;
    json_t *units = NULL;
    TRY(input_from_fd(STDIN_FILENO, &trace) ?: line_tables_list_wanted(trace, &units));
    *ret = json_pack("{so}", "units", units);
    return NULL;
}

/* The words are "trace" or "assembly"; or "elf", "elf+debug" or a PDB's id, and then what is
 * wanted. */
static Error *answer(char **words)
{
    const char *job = *words ? *words++ : "";
    int debug_fd = strcmp(job, "elf+debug") == 0 ? CHILD_EXTRA_FD : -1;
    g_autoptr(json_t) wanted = json_array(), result = NULL;
    for (; *words; words++)
        json_array_append_new(wanted, json_integer(g_ascii_strtoll(*words, NULL, 10)));
    TRY(image_helper_enter_sandbox(debug_fd));
    Error *error = strcmp(job, "trace") == 0      ? list_units(&result)
                   : strcmp(job, "assembly") == 0 ? identify_assembly(&result)
                   : g_str_has_prefix(job, "elf")
                       ? line_table_from_dwarf(STDIN_FILENO, debug_fd, wanted, &result)
                       : read_pdb(job, wanted, &result);
    if (error && error->code != ERROR_NOT_FOUND)
        return error;
    error_free(error);
    g_autofree char *text = result ? json_to_text(result) : g_strdup("{}");
    return fd_write_all(STDOUT_FILENO, text, strlen(text), "the answer");
}

void line_helper_main(char **words)
{
    image_helper_exit(answer(words));
}

/* Leaves *ret alone when the file has nothing to tell. */
static Error *ask(const char *job, int fd, int debug_fd, const json_t *wanted, json_t **ret)
{
    if (json_array_size(wanted) > MAX_WANTED)
        return error_new(ERROR_LIMIT, "the capture met more than %d places in it", MAX_WANTED);
    g_autoptr(GPtrArray) words = g_ptr_array_new_null_terminated(0, g_free, true);
    g_ptr_array_add(words, g_strdup(job));
    for (size_t i = 0; i < json_array_size(wanted); i++)
        g_ptr_array_add(words,
                        g_strdup_printf("%lld", json_integer_value(json_array_get(wanted, i))));
    int answer_fd = -1;
    TRY(image_helper_run(LINE_HELPER_COMMAND, (const char *const *)words->pdata, fd, debug_fd,
                         &answer_fd));
    g_autoptr(Input) input = NULL;
    TRY(input_from_fd(answer_fd, &input));
    if (input->size > MAX_ANSWER_BYTES)
        return error_new(ERROR_LIMIT, "its lines are past the limit of 8 MiB");
    g_autoptr(json_t) result = NULL;
    TRY(json_file_read(input, 0, input->size, &result));
    if (json_object_size(result) > 0)
        *ret = g_steal_pointer(&result);
    return NULL;
}

Error *line_helper_list_units(int trace_fd, json_t **ret)
{
    /* The helper gets no descriptor that it could write through. */
    g_autofree char *path = fd_path(trace_fd);
    AUTO_FD readable = open(path, O_RDONLY | O_CLOEXEC);
    if (readable < 0)
        return error_errno("reading the trace back");
    g_autoptr(json_t) result = NULL;
    TRY(ask("trace", readable, -1, NULL, &result));
    *ret = json_incref(json_object_get(result, "units"));
    return NULL;
}

Error *line_helper_identify_assembly(const Proc *proc, const char *path, json_t **ret)
{
    AUTO_FD fd = image_file_open_readable(proc, path);
    if (fd < 0)
        return error_new(ERROR_NOT_FOUND, "%s cannot be read", path);
    return error_wrap(ask("assembly", fd, -1, NULL, ret), "%s", path);
}

/* The search for one unit's lines. */
typedef struct {
    const Proc *proc;
    const json_t *unit;
    int elf_fd;
    json_t *table;
    Error *problem; /* the first */
} Search;

static bool try_file(Search *search, const char *name, const char *job, int fd, int debug_fd)
{
    Error *error = ask(job, fd, debug_fd, json_object_get(search->unit, "wanted"), &search->table);
    if (search->problem)
        error_free(error);
    else
        search->problem = error_wrap(error, "%s", name);
    return search->table;
}

static bool try_pdb(Search *search, const char *path)
{
    AUTO_FD fd = image_file_open_readable(search->proc, path);
    return fd >= 0 && try_file(search, path, json_get_text(search->unit, "pdb_id"), fd, -1);
}

static void search_assembly(Search *search, const char *path)
{
    g_autofree char *directory = g_path_get_dirname(path);
    g_autofree char *name = pdb_file_name(json_get_text_or(search->unit, "pdb_name", ""));
    g_autofree char *beside = g_build_filename(directory, name, NULL);
    /* The shared frameworks embed no PDBs, and most assemblies of a capture are theirs. */
    if (!(name && try_pdb(search, beside)) && !strstr(path, "/shared/Microsoft."))
        try_pdb(search, path);
}

static bool try_debug_file(void *context, int fd)
{
    Search *search = context;
    return try_file(search, json_get_text(search->unit, "path"), "elf+debug", search->elf_fd, fd);
}

static void search_native_file(Search *search, const char *path)
{
    const json_t *unit = search->unit;
    MappedFile file = {json_get_integer(unit, "start"), json_get_integer(unit, "end"),
                       .device = json_get_integer(unit, "device"),
                       .inode = json_get_integer(unit, "inode"), path};
    AUTO_FD fd = -1;
    search->problem = error_wrap(image_file_open_mapped(search->proc, &file, &fd), "%s", path);
    search->elf_fd = fd;
    if (fd < 0 || try_file(search, path, "elf", fd, -1) || search->problem)
        return;
    g_autoptr(Image) image = NULL;
    search->problem = images_find(search->proc, &file, &image);
    if (image)
        image_file_find_debug(search->proc, path, image, 0, try_debug_file, search);
}

json_t *line_helper_make_table(const Proc *proc, const json_t *unit)
{
    Search search = {proc, unit};
    const char *path = json_get_text_or(unit, "path", "");
    if (*path == '/')
        (json_get_text(unit, "pdb_id") ? search_assembly : search_native_file)(&search, path);
    g_autoptr(Error) problem = search.problem;
    if (search.table || !problem)
        return search.table;
    return json_pack("{so}", "problem", json_text(problem->message));
}
