#include "lib/profile/sites.h"
#include "lib/symbols/assembly.h"
#include "lib/symbols/deflated.h"
#include "lib/symbols/line_table.h"
#include "tests/unit/check.h"
#include "tests/unit/symbols/pdbs.h"

/* Hidden at 0, line 20 at 2, hidden at 6, line 17 at 9. */
#define POINTS 0, 0, 0, 0, 2, 0, 5, 20, 9, 4, 0, 0, 3, 0, 5, 0x7b, 0

static Pdb *open_pdb(GBytes *taken)
{
    g_autoptr(GBytes) bytes = taken;
    Pdb *pdb = NULL;
    assert_ok(pdb_open(bytes, &pdb));
    return pdb;
}

static Site locate(Sites *sites, const Pdb *pdb, uint32_t token, uint32_t il_offset)
{
    g_autoptr(json_t) tokens = json_pack("[I]", (json_int_t)token);
    g_autoptr(json_t) table = line_table_from_pdb(pdb, tokens, false);
    Site site = {.token = token, .offset = il_offset};
    sites_locate(sites, table, &site);
    return site;
}

static void test_hidden_code_counts_for_the_statement_before_it(void **state)
{
    g_autoptr(Pdb) pdb = open_pdb(PDB_WITH_POINTS(id_numbered(1), POINTS));
    static const uint32_t lines[][2] = {{0, 20}, {2, 20}, {7, 20},
                                        {8, 20}, {9, 17}, {UINT32_MAX, 17}};
    g_autoptr(Sites) sites = sites_new();
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        Site site = locate(sites, pdb, METHOD_TOKEN(1), lines[i][0]);
        assert_int_equal(site.line, lines[i][1]);
        assert_string_equal(json_get_text(site_document(sites, site), "path"), "a.cs");
    }
    assert_int_equal(locate(sites, pdb, METHOD_TOKEN(2), 0).line, 0);
    assert_int_equal(locate(sites, pdb, 0x02000001, 0).line, 0);
}

static void test_damaged_points_are_refused(void **state)
{
    GArray *points = NULL;
    g_autoptr(Pdb) cut = open_pdb(PDB_WITH_POINTS(id_numbered(1), 0, 0, 0, 5, 20));
    assert_error(pdb_sequence_points(cut, METHOD_TOKEN(1), &points), ERROR_BAD_DATA, "need 1 byte");
    g_autoptr(Pdb) before_line_one =
        open_pdb(PDB_WITH_POINTS(id_numbered(1), 0, 0, 0, 5, 2, 9, 3, 0, 5, 0x7b, 0));
    assert_error(pdb_sequence_points(before_line_one, METHOD_TOKEN(1), &points), ERROR_BAD_DATA,
                 "out of range");
    g_autoptr(Pdb) no_document =
        open_pdb(PDB_WITH_POINTS(id_numbered(1), 0, 0, 0, 0, 0, 2, 1, 0, 0));
    assert_error(pdb_sequence_points(no_document, METHOD_TOKEN(1), &points), ERROR_BAD_DATA,
                 "out of range");
}

static void test_a_file_that_is_cut_anywhere_is_refused(void **state)
{
    g_autoptr(GBytes) whole = PDB_WITH_POINTS(id_numbered(1), POINTS);
    for (size_t size = 0; size < g_bytes_get_size(whole); size++) {
        g_autoptr(GBytes) cut = g_bytes_new(g_bytes_get_data(whole, NULL), size);
        assert_error(pdb_open(cut, &(Pdb *){0}), ERROR_BAD_DATA, "");
    }
}

static void test_another_build_is_refused_by_id(void **state)
{
    g_autoptr(Pdb) pdb = open_pdb(PDB_WITH_POINTS(id_numbered(1), POINTS));
    PdbId id = {0};
    assert_true(pdb_id_parse("0403020106050807090a0b0c0d0e0f10", &id));
    assert_ok(pdb_check_id(pdb, &id));
    id.stamp = 0x99;
    assert_error(pdb_check_id(pdb, &id), ERROR_CONFLICT,
                 "stamp is 00001234, and the assembly needs 00000099");
    id = id_numbered(0xff);
    assert_error(pdb_check_id(pdb, &id), ERROR_CONFLICT,
                 "its id is 0403020106050807090a0b0c0d0e0f10, and the assembly needs 040302ff");
    assert_false(pdb_id_parse("0403", &id));
}

static void test_a_windows_pdb_is_named(void **state)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static("Microsoft C/C++ MSF 7.00\r\n", 26);
    assert_error(pdb_open(bytes, &(Pdb *){0}), ERROR_BAD_DATA, "Windows PDB");
}

static void test_a_file_name_never_leaves_its_directory(void **state)
{
    assert_text(pdb_file_name("C:\\build\\obj/Shop.pdb"), "Shop.pdb");
    static const char *const refused[] = {"", "obj/", "a/..", ".", "a\n.pdb", "\xff.pdb"};
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
        assert_null(pdb_file_name(refused[i]));
}

static void test_a_checkout_may_change_line_endings(void **state)
{
    g_autofree char *digits = g_compute_checksum_for_string(G_CHECKSUM_SHA256, "a\r\n\r\nb", -1);
    g_autofree char *checksum = g_strconcat("sha256:", digits, NULL);
    g_autoptr(GBytes) same = g_bytes_new_static("a\n\nb", 4),
                      edited = g_bytes_new_static("a\nb", 3);
    assert_true(source_has_checksum(same, checksum));
    assert_false(source_has_checksum(edited, checksum));
}

static void test_compressed_data_must_have_its_stated_size(void **state)
{
    Cursor stored_block = cursor_over("\1\2\0\xfd\xffhi", 7, 0);
    g_autoptr(GBytes) text = NULL;
    assert_error(deflated_read(stored_block, 1, MIB, &text), ERROR_BAD_DATA, "damaged");
    assert_error(deflated_read(stored_block, 3, MIB, &text), ERROR_BAD_DATA, "damaged");
    assert_error(deflated_read(stored_block, MIB, MIB, &text), ERROR_BAD_DATA, "cut short");
    assert_error(deflated_read(stored_block, 2 * MIB, MIB, &text), ERROR_LIMIT, "larger than");
    assert_ok(deflated_read(stored_block, 2, MIB, &text));
    assert_memory_equal(g_bytes_get_data(text, NULL), "hi", 2);
}

#define assert_decodes(bytes)                                                                      \
    do {                                                                                           \
        g_autoptr(GBytes) file_ = g_bytes_new_static(bytes, sizeof(bytes) - 1);                    \
        assert_text(source_text_decode(file_), "é\nz");                                            \
    } while (0)

static void test_source_reads_the_same_however_it_was_saved(void **state)
{
    assert_decodes("é\nz");
    assert_decodes("\xef\xbb\xbfé\r\nz");
    assert_decodes("\xe9\rz");
    assert_decodes("\xff\xfe\xe9\0\r\0\n\0z\0");
    assert_decodes("\xfe\xff\0\xe9\0\n\0z");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_hidden_code_counts_for_the_statement_before_it),
        cmocka_unit_test(test_damaged_points_are_refused),
        cmocka_unit_test(test_a_file_that_is_cut_anywhere_is_refused),
        cmocka_unit_test(test_another_build_is_refused_by_id),
        cmocka_unit_test(test_a_windows_pdb_is_named),
        cmocka_unit_test(test_a_file_name_never_leaves_its_directory),
        cmocka_unit_test(test_a_checkout_may_change_line_endings),
        cmocka_unit_test(test_compressed_data_must_have_its_stated_size),
        cmocka_unit_test(test_source_reads_the_same_however_it_was_saved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
