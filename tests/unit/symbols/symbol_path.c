#include "lib/symbols/symbol_path.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/symbols/symbol_cache.h"
#include "tests/unit/check.h"
#include "tests/unit/scratch.h"
#include "tests/unit/symbols/pdbs.h"

#define ID_ONE "0403020106050807090a0b0c0d0e0f10"

static void plant(const char *path, uint8_t number)
{
    g_autofree char *directory = g_path_get_dirname(path);
    g_autoptr(GBytes) bytes = PDB_WITH_POINTS(id_numbered(number), 0);
    assert_ok(directory_ensure(directory, 0700));
    assert_ok(file_replace(path, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), 0600));
}

static Error *find_on(const char *path, const char *name)
{
    g_autoptr(Options) options = options_new();
    g_autoptr(Pdb) pdb = NULL;
    PdbQuery query = {id_numbered(1), name};
    TRY(options_add(options, OPTION_GROUPS(symbol_path_options), "symbol-path", path));
    return symbol_path_configure(options) ?: symbol_path_find(&query, &pdb) ?: pdb_check_id(pdb, &query.id);
}

static void test_every_layout_is_searched(void **state)
{
    plant("flat/Shop.pdb", 1);
    plant("store/shop.pdb/" ID_ONE "FFFFFFFF/shop.pdb", 1);
    plant("lower/shop.pdb/" ID_ONE "ffffffff/shop.pdb", 1);
    plant("windows/Shop.pdb/0403020106050807090A0B0C0D0E0F10FFFFFFFF/Shop.pdb", 1);
    plant("renamed.bin", 1);
    static const char *const paths[] = {
        "flat", "store/", "lower", "windows", "renamed.bin", " ; flat ;", "SRV*C:\\cache*store"};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        assert_ok(find_on(paths[i], "D:\\obj\\Shop.pdb"));
}

static void test_another_build_is_passed_over_and_named_if_none_matches(void **state)
{
    plant("old/Shop.pdb", 2);
    plant("new/Shop.pdb", 1);
    assert_ok(find_on("old;new", "Shop.pdb"));
    assert_error(find_on("old", "Shop.pdb"), ERROR_CONFLICT,
                 "old/Shop.pdb: the PDB is from another build");
    assert_error(find_on("old/Shop.pdb", "Shop.pdb"), ERROR_CONFLICT, "needs " ID_ONE);
    assert_error(find_on("old/Shop.pdb", "Cart.pdb"), ERROR_NOT_FOUND,
                 "found no Cart.pdb with the id " ID_ONE);
}

static void test_a_name_reaches_nothing_outside_the_path(void **state)
{
    plant("Shop.pdb", 1);
    assert_int_equal(mkdir("inner", 0700) || mkfifo("inner/Pipe.pdb", 0600), 0);
    assert_error(find_on("inner", "../Shop.pdb"), ERROR_NOT_FOUND, "found no Shop.pdb");
    assert_error(find_on("inner", "Pipe.pdb"), ERROR_NOT_FOUND, "found no Pipe.pdb");
    assert_error(find_on("inner", NULL), ERROR_NOT_FOUND, "found no PDB");
}

static void test_a_wrong_place_is_misuse(void **state)
{
    assert_error(find_on("nowhere", "Shop.pdb"), ERROR_MISUSE, "no file or directory nowhere");
    assert_error(find_on("ftp://127.0.0.1/", "Shop.pdb"), ERROR_MISUSE, "http or https");
}

static void test_a_pdb_is_found_beside_its_assembly(void **state)
{
    plant("app/Shop.pdb", 1);
    g_autofree char *assembly = g_build_filename(*state, "app/Shop.dll", NULL);
    g_autoptr(Pdb) pdb = NULL;
    assert_error(pdb_find_beside(&(PdbQuery){id_numbered(2), "Shop.pdb", assembly}, &pdb),
                 ERROR_CONFLICT, "another build");
    assert_ok(pdb_find_beside(&(PdbQuery){id_numbered(1), "/obj/Shop.pdb", assembly}, &pdb));
}

static bool is_cached(const SymbolCache *cache, uint8_t number)
{
    PdbId id = id_numbered(number);
    g_autoptr(Pdb) pdb = symbol_cache_get(cache, &id);
    return pdb;
}

static void cache_long_ago(const SymbolCache *cache, uint8_t number)
{
    g_autoptr(GBytes) bytes = PDB_WITH_POINTS(id_numbered(number), 0);
    g_autoptr(Pdb) pdb = NULL;
    assert_ok(pdb_open(bytes, &pdb));
    symbol_cache_put(cache, pdb);
    g_autofree char *id = pdb_id_format(pdb_id(pdb));
    g_autofree char *path = g_strdup_printf("%s/%s.cached", cache->directory, id);
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){{number}, {number}}, 0), 0);
}

static void test_the_cache_drops_only_its_own_least_used_files(void **state)
{
    SymbolCache cache = {"cache", 8 * KIB};
    plant("cache/Mine.pdb", 9);
    cache_long_ago(&cache, 1);
    cache_long_ago(&cache, 2);
    assert_true(is_cached(&cache, 1));
    cache_long_ago(&cache, 3);
    assert_true(is_cached(&cache, 1) && is_cached(&cache, 3));
    assert_false(is_cached(&cache, 2));
    assert_int_equal(access("cache/Mine.pdb", F_OK), 0);

    assert_int_equal(truncate("cache/" ID_ONE ".cached", 70), 0);
    assert_false(is_cached(&cache, 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(test_every_layout_is_searched),
        IN_SCRATCH(test_another_build_is_passed_over_and_named_if_none_matches),
        IN_SCRATCH(test_a_name_reaches_nothing_outside_the_path),
        IN_SCRATCH(test_a_wrong_place_is_misuse),
        IN_SCRATCH(test_a_pdb_is_found_beside_its_assembly),
        IN_SCRATCH(test_the_cache_drops_only_its_own_least_used_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
