#include "cli/build_output.h"

#include <elf.h>
#include <unistd.h>

#include "lib/symbols/pdb_files.h"
#include "lib/views/source.h"

typedef struct {
    char *name;
    Pdb *pdb;
} Found;

static void found_clear(Found *found)
{
    g_free(found->name);
    pdb_free(found->pdb);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Found, found_clear)

static bool has_extension(const char *path, const char *extension)
{
    return g_ascii_strcasecmp(strrchr(path, '.') ?: "", extension) == 0;
}

static Error *check_against(const char *path, const Pdb *pdb)
{
    g_autoptr(GBytes) bytes = NULL;
    g_autoptr(Assembly) assembly = NULL;
    PdbId id = {0};
    const char *name = NULL;
    g_autoptr(Error) none = symbol_file_read(path, &bytes) ?: assembly_open(bytes, &assembly) ?: assembly_pdb_reference(assembly, &id, &name);
    return none ? NULL : error_wrap(pdb_check_id(pdb, &id), "for %s", path);
}

/* A stale PDB would do no harm, but whoever uploads it believes that the build has lines. */
static Error *read_pdb(const char *path, GBytes *bytes, Found *found)
{
    if (g_bytes_get_size(bytes) >= SELFMAG &&
        !memcmp(g_bytes_get_data(bytes, NULL), ELFMAG, SELFMAG))
        return error_hint(
            error_new(ERROR_BAD_DATA, "it is native code, and only PDBs can be uploaded"),
            "agents fetch native debug files from debuginfod; see the agent's --debuginfod");
    if (has_extension(path, ".snupkg") || has_extension(path, ".nupkg"))
        return error_hint(error_new(ERROR_BAD_DATA, "it is a package"),
                          "unzip it, and upload the directory");
    TRY(pdb_open(bytes, &found->pdb));
    found->name = pdb_file_name(path) ?: g_strdup("unnamed.pdb");
    if (!has_extension(path, ".pdb"))
        return NULL;
    int stem = (int)(strrchr(path, '.') - path);
    g_autofree char *library = g_strdup_printf("%.*s.dll", stem, path);
    g_autofree char *program = g_strdup_printf("%.*s.exe", stem, path);
    return check_against(access(library, F_OK) == 0 ? library : program, found->pdb);
}

static Error *read_assembly(const char *path, GBytes *bytes, bool looks_beside, Found *found)
{
    g_autoptr(Assembly) assembly = NULL;
    PdbId id = {0};
    const char *name = NULL;
    TRY(assembly_open(bytes, &assembly) ?: assembly_pdb_reference(assembly, &id, &name));
    found->name = g_strdup(name);
    g_autoptr(Error) error = assembly_embedded_pdb(assembly, &found->pdb);
    if (!error || error->code != ERROR_NOT_FOUND || !looks_beside)
        return g_steal_pointer(&error);
    g_autofree char *directory = g_path_get_dirname(path);
    g_autofree char *beside = g_build_filename(directory, name, NULL);
    return pdb_read(beside, &id, &found->pdb);
}

static Error *search_file(const char *path, bool was_named, const PdbVisitor *visitor)
{
    g_autoptr(GBytes) bytes = NULL;
    g_auto(Found) found = {0};
    Error *error = symbol_file_read(path, &bytes);
    if (!error)
        error = symbol_file_is_pe(bytes) ? read_assembly(path, bytes, was_named, &found)
                                         : read_pdb(path, bytes, &found);
    if (!error)
        return visitor->found(path, found.name, found.pdb, visitor->context);

    /* Packages bring assemblies without PDBs, and native libraries with Windows PDBs. */
    bool is_others =
        !was_named && (!has_extension(path, ".pdb") || (bytes && pdb_is_for_windows(bytes)));
    if (is_others && error->code == ERROR_NOT_FOUND)
        error_free(error);
    else
        visitor->refused(path, bytes ? error_wrap(error, "%s", path) : error, is_others,
                         visitor->context);
    return NULL;
}

/* Links to directories are not followed, so that none can lead in a circle. */
static Error *search_directory(const char *directory, GPtrArray *pending, const PdbVisitor *visitor)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    TRY(source_list_directory(directory, paths));
    for (size_t i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        bool is_directory = g_file_test(path, G_FILE_TEST_IS_DIR);
        if (is_directory && !g_file_test(path, G_FILE_TEST_IS_SYMLINK))
            g_ptr_array_add(pending, g_strdup(path));
        if (!is_directory && (has_extension(path, ".pdb") || has_extension(path, ".dll") ||
                              has_extension(path, ".exe")))
            TRY(search_file(path, false, visitor));
    }
    return NULL;
}

Error *build_output_search(const char *path, const PdbVisitor *visitor)
{
    if (!g_file_test(path, G_FILE_TEST_IS_DIR))
        return search_file(path, true, visitor);
    g_autoptr(GPtrArray) pending = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(pending, g_strdup(path));
    for (size_t i = 0; i < pending->len; i++)
        TRY(search_directory(pending->pdata[i], pending, visitor));
    return NULL;
}
