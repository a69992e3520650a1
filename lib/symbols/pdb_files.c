#include "lib/symbols/pdb_files.h"

#include <errno.h>
#include <sys/stat.h>

#include "lib/base/files.h"

Error *symbol_file_read(const char *path, GBytes **ret)
{
    struct stat file;
    if (stat(path, &file) < 0)
        return errno == ENOTDIR || errno == ENAMETOOLONG
                   ? error_new(ERROR_NOT_FOUND, "there is no file %s", path)
                   : error_errno("reading %s", path);
    /* Those of /proc and /sys have no size, and reading some of them never ends. */
    if (!S_ISREG(file.st_mode) || file.st_size == 0)
        return error_new(ERROR_NOT_FOUND, "%s is empty, or no regular file", path);
    if ((uint64_t)file.st_size > PDB_MAX_BYTES)
        return error_new(ERROR_LIMIT, "%s is larger than the limit of %d MiB", path,
                         (int)(PDB_MAX_BYTES / MIB));
    char *data = NULL;
    size_t size = 0;
    TRY(file_read(path, PDB_MAX_BYTES, &data, &size));
    *ret = g_bytes_new_take(data, size);
    return NULL;
}

bool symbol_file_is_pe(GBytes *bytes)
{
    return g_bytes_get_size(bytes) >= 2 && memcmp(g_bytes_get_data(bytes, NULL), "MZ", 2) == 0;
}

static Error *open_either(GBytes *bytes, Pdb **ret)
{
    if (!symbol_file_is_pe(bytes))
        return pdb_open(bytes, ret);
    g_autoptr(Assembly) assembly = NULL;
    return assembly_open(bytes, &assembly) ?: assembly_embedded_pdb(assembly, ret);
}

Error *pdb_read(const char *path, const PdbId *id, Pdb **ret)
{
    g_autoptr(GBytes) bytes = NULL;
    g_autoptr(Pdb) pdb = NULL;
    TRY(symbol_file_read(path, &bytes));
    TRY(error_wrap(open_either(bytes, &pdb) ?: pdb_check_id(pdb, id), "%s", path));
    *ret = g_steal_pointer(&pdb);
    return NULL;
}

bool pdb_search_ends(Error *outcome, Error **reason)
{
    if (!outcome)
        return true;
    if (*reason || outcome->code == ERROR_NOT_FOUND)
        error_free(outcome);
    else
        *reason = outcome;
    return false;
}

Error *pdb_search_failure(const PdbQuery *query, Error **reason)
{
    if (*reason)
        return g_steal_pointer(reason);
    g_autofree char *id = pdb_id_format(&query->id), *name = pdb_file_name(query->name ?: "");
    return error_hint(error_new(ERROR_NOT_FOUND, "found no %s with the id %s", name ?: "PDB", id),
                      "give its directory with --symbol-path, or for stored captures run "
                      "'fleetprof symbols upload'");
}

Error *pdb_find_beside(const PdbQuery *query, Pdb **ret)
{
    g_autoptr(Error) reason = NULL;
    const char *assembly = query->assembly_path;
    if (!assembly || *assembly != '/')
        return pdb_search_failure(query, &reason);
    g_autofree char *name = pdb_file_name(query->name ?: "");
    g_autofree char *directory = g_path_get_dirname(assembly);
    g_autofree char *beside = name ? g_build_filename(directory, name, NULL) : NULL;
    if ((beside && pdb_search_ends(pdb_read(beside, &query->id, ret), &reason)) ||
        pdb_search_ends(pdb_read(assembly, &query->id, ret), &reason))
        return NULL;
    return pdb_search_failure(query, &reason);
}
