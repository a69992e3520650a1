#include "lib/dumps/core.h"

#include <elf.h>

#include "tests/unit/check.h"

enum { PAGE = 4096, BASE = 0x10000, PIECES = 3 };

/* A file of four pages is mapped at BASE. The core has the first two, and the last. */
typedef struct {
    Elf64_Ehdr header;
    Elf64_Phdr notes, pieces[PIECES];
    Elf64_Nhdr note;
    char owner[8];
    uint32_t mapping[10];
    char path[12];
    uint8_t memory[PIECES][PAGE];
} Sample;

static Sample *sample_new(void)
{
    Sample *sample = g_new(Sample, 1);
    *sample = (Sample){
        .header = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
                   ET_CORE,
                   .e_phoff = offsetof(Sample, notes),
                   .e_phnum = 1 + PIECES},
        .notes = {PT_NOTE, .p_offset = offsetof(Sample, note),
                  .p_filesz = offsetof(Sample, memory) - offsetof(Sample, note)},
        .note = {sizeof("CORE"), sizeof(sample->mapping) + sizeof(sample->path), NT_FILE},
        .owner = "CORE",
        .mapping = {1, 0, PAGE, 0, BASE, 0, BASE + 4 * PAGE},
        .path = "/app/A.dll",
    };
    for (size_t i = 0; i < PIECES; i++) {
        sample->pieces[i] = (Elf64_Phdr){PT_LOAD, .p_offset = offsetof(Sample, memory) + i * PAGE,
                                         BASE + (i == 2 ? 3 : i) * PAGE, .p_filesz = PAGE};
        memset(sample->memory[i], 'a' + (int)i, PAGE);
    }
    return sample;
}

static void test_neighbours_are_one_piece_and_a_hole_ends_a_read(void **state)
{
    g_autofree Sample *sample = sample_new();
    g_autoptr(Core) core = NULL;
    assert_ok(core_parse((uint8_t *)sample, sizeof(*sample), &core));
    assert_memory_equal(core_view(core, BASE + PAGE - 1, 2), "ab", 2);
    assert_null(core_view(core, BASE + 2 * PAGE - 1, 2));
    char buffer[8];
    assert_int_equal(core_read(core, BASE + 2 * PAGE - 3, buffer, sizeof(buffer)), 3);
    assert_int_equal(core_word(core, BASE + 2 * PAGE - 3), 0);
    assert_int_equal(core_count_held(core, BASE + 1, BASE + 3 * PAGE + 1), 2 * PAGE);
}

static void test_only_the_same_file_fills_holes_and_the_core_wins(void **state)
{
    g_autofree Sample *sample = sample_new();
    g_autoptr(Core) core = NULL;
    assert_ok(core_parse((uint8_t *)sample, sizeof(*sample), &core));
    uint8_t file[4 * PAGE];
    char buffer[2];
    memset(file, 'f', sizeof(file));
    core_add_file(core, "/app/A.dll", file, sizeof(file));
    assert_int_equal(core_read(core, BASE + 3 * PAGE - 1, buffer, 2), 0);

    memset(file, 'a', PAGE);
    core_add_file(core, "/app/A.dll", file, sizeof(file));
    assert_int_equal(core_read(core, BASE + 3 * PAGE - 1, buffer, 2), 2);
    assert_memory_equal(buffer, "fc", 2);
}

static void test_a_file_is_taken_unchecked_where_the_core_has_no_header(void **state)
{
    g_autofree Sample *sample = sample_new();
    sample->pieces[0].p_filesz = 0;
    g_autoptr(Core) core = NULL;
    assert_ok(core_parse((uint8_t *)sample, sizeof(*sample), &core));
    const uint8_t file[PAGE] = {7};
    assert_false(core_add_file(core, "/app/A.dll", file, sizeof(file)));
    assert_int_equal(core_word(core, BASE), 7);
}

static void test_a_build_id_is_found_beyond_the_first_page(void **state)
{
    enum { LINKED_AT = 0x400000 };
    struct {
        Elf64_Ehdr header;
        Elf64_Phdr first, notes;
    } head = {
        {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3}, .e_phoff = sizeof(Elf64_Ehdr), .e_phnum = 2},
        {PT_LOAD, .p_vaddr = LINKED_AT},
        {PT_NOTE, .p_offset = 2 * PAGE, LINKED_AT + 3 * PAGE, .p_filesz = 20},
    };
    struct {
        Elf64_Nhdr header;
        char owner[4], id[4];
    } note = {{4, 4, NT_GNU_BUILD_ID}, "GNU", "\1\2\3"};
    g_autofree Sample *sample = sample_new();
    memcpy(sample->memory[0], &head, sizeof(head));
    memcpy(sample->memory[2], &note, sizeof(note));

    g_autoptr(Core) core = NULL;
    assert_ok(core_parse((uint8_t *)sample, sizeof(*sample), &core));
    g_autofree char *mapped = core_build_id(core, core->files->pdata[0]);
    g_autofree char *on_disk = core_build_id_in((uint8_t *)sample->memory, sizeof(sample->memory));
    assert_string_equal(mapped, "01020300");
    assert_string_equal(on_disk, "01020300");
}

static void test_a_cut_anywhere_is_named(void **state)
{
    g_autofree Sample *sample = sample_new();
    for (size_t size = 18; size < offsetof(Sample, memory) + sizeof(sample->memory); size += 7) {
        g_autoptr(Core) core = NULL;
        g_autofree uint8_t *cut = g_memdup2(sample, size);
        assert_error(core_parse(cut, size, &core), ERROR_BAD_DATA, "it is cut off after");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_neighbours_are_one_piece_and_a_hole_ends_a_read),
        cmocka_unit_test(test_only_the_same_file_fills_holes_and_the_core_wins),
        cmocka_unit_test(test_a_file_is_taken_unchecked_where_the_core_has_no_header),
        cmocka_unit_test(test_a_build_id_is_found_beyond_the_first_page),
        cmocka_unit_test(test_a_cut_anywhere_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
