#include "lib/symbols/symbol_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/symbols/pdb_files.h"

/* The directory may be one that a user keeps other things in, and only ours are ever removed. */
#define SUFFIX ".cached"
enum { KEY_DIGITS = 32, MISSING_FOR_S = 300, LEAST_FILE_BYTES = 4096 };

typedef struct {
    char *path;
    uint64_t bytes;
    int64_t used_ns;
} Entry;

static char *path_of_pdb(const SymbolCache *cache, const PdbId *id)
{
    g_autofree char *key = pdb_id_format(id);
    return g_strdup_printf("%s/%s" SUFFIX, cache->directory, key);
}

static char *path_of_url(const SymbolCache *cache, const char *url)
{
    g_autofree char *key = g_compute_checksum_for_string(G_CHECKSUM_SHA256, url, -1);
    return g_strdup_printf("%s/%.*s" SUFFIX, cache->directory, KEY_DIGITS, key);
}

static void clear_entry(void *entry)
{
    g_free(((Entry *)entry)->path);
}

static int newest_first(const void *a, const void *b)
{
    int64_t first = ((const Entry *)a)->used_ns, second = ((const Entry *)b)->used_ns;
    return (first < second) - (first > second);
}

static GArray *list_entries(const SymbolCache *cache)
{
    GArray *entries = g_array_new(false, false, sizeof(Entry));
    g_array_set_clear_func(entries, clear_entry);
    g_autoptr(GDir) directory = g_dir_open(cache->directory, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        g_autofree char *key = g_strndup(name, KEY_DIGITS);
        g_autofree char *path = g_build_filename(cache->directory, name, NULL);
        struct stat file;
        if (!text_is_hex(key, KEY_DIGITS) || !g_str_equal(name + KEY_DIGITS, SUFFIX) ||
            stat(path, &file) < 0)
            continue;
        Entry entry = {g_steal_pointer(&path), MAX(file.st_size, LEAST_FILE_BYTES),
                       file.st_mtim.tv_sec * NS_PER_S + file.st_mtim.tv_nsec};
        g_array_append_val(entries, entry);
    }
    return entries;
}

/* Makes room first, so that the new file is never the one to go. */
static void store(const SymbolCache *cache, const char *path, const void *data, size_t size)
{
    uint64_t total = MAX(size, LEAST_FILE_BYTES);
    if (total > cache->max_bytes)
        return;
    g_autoptr(GArray) entries = list_entries(cache);
    g_array_sort(entries, newest_first);
    for (size_t i = 0; i < entries->len; i++) {
        const Entry *entry = &g_array_index(entries, Entry, i);
        total += entry->bytes;
        if (total > cache->max_bytes)
            unlink(entry->path);
    }
    log_failure("could not write to the symbol cache",
                directory_ensure(cache->directory, 0700) ?: file_replace(path, data, size, 0600));
}

Pdb *symbol_cache_get(const SymbolCache *cache, const PdbId *id)
{
    g_autofree char *path = path_of_pdb(cache, id);
    Pdb *pdb = NULL;
    error_free(pdb_read(path, id, &pdb));
    if (pdb)
        utimensat(AT_FDCWD, path, NULL, 0);
    return pdb;
}

void symbol_cache_put(const SymbolCache *cache, const Pdb *pdb)
{
    g_autofree char *path = path_of_pdb(cache, pdb_id(pdb));
    store(cache, path, g_bytes_get_data(pdb_bytes(pdb), NULL), g_bytes_get_size(pdb_bytes(pdb)));
}

void symbol_cache_note_missing(const SymbolCache *cache, const char *url)
{
    g_autofree char *path = path_of_url(cache, url);
    store(cache, path, "", 0);
}

bool symbol_cache_is_missing(const SymbolCache *cache, const char *url)
{
    g_autofree char *path = path_of_url(cache, url);
    struct stat file;
    return stat(path, &file) == 0 && labs(time(NULL) - file.st_mtime) < MISSING_FOR_S;
}
