#include <unistd.h>

#include "lib/symbols/table.h"
#include "tests/unit/symbols/images.h"

static int file_with(const void *data, size_t size)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    assert_ok(fd_write_all(fd, data, size, "the input"));
    lseek(fd, 0, SEEK_SET);
    return fd;
}

static const char *name_at(const Image *image, uint64_t offset)
{
    ImageSymbol symbol;
    return image_find_symbol(image, offset, &symbol) ? symbol.name : "(none)";
}

static void test_a_static_function_is_named_to_its_last_byte(void **state)
{
    g_autoptr(Image) image = image_of("/proc/self/exe");
    ImageSymbol symbol = {0};
    assert_true(image_find_entry(image, "name_at", &symbol.start));
    AUTO_FD program = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    uint8_t code[64];
    assert_int_equal(pread(program, code, sizeof(code), (off_t)symbol.start), sizeof(code));
    assert_memory_equal(code, (const void *)name_at, sizeof(code));
    assert_true(image_find_symbol(image, symbol.start, &symbol));
    assert_string_equal(name_at(image, symbol.start + symbol.size - 1), "name_at");
    assert_string_not_equal(name_at(image, symbol.start + symbol.size), "name_at");
    assert_true(image_has_all_symbols(image));
}

static void test_every_alias_finds_a_function_and_the_known_one_names_it(void **state)
{
    const char *paths[] = {libc_path(), ARM64_LIBC};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autoptr(Image) image = image_of(paths[i]);
        uint64_t offset = 0, alias = 1;
        assert_true(image_find_entry(image, "malloc", &offset));
        assert_true(image_find_entry(image, "__libc_malloc", &alias));
        assert_int_equal(offset, alias);
        assert_string_equal(name_at(image, offset), "malloc");
        assert_true(image_find_entry(image, "cfree", &alias));
        assert_string_equal(name_at(image, alias), "free");
        assert_false(image_find_entry(image, "memmove", &offset)); /* an indirect function */
        assert_false(image_find_entry(image, "mallo", &offset));
        assert_int_equal(strlen(image_build_id(image)), 40);
    }
}

/* Lines are "INDEX: ADDRESS SIZE TYPE …". A stripped library has gaps between its symbols. */
static void test_code_between_symbols_gets_no_neighbours_name(void **state)
{
    g_autoptr(Image) image = image_of(ARM64_LIBC);
    g_auto(GStrv) lines =
        lines_from((const char *[]){"readelf", "--dyn-syms", "--wide", ARM64_LIBC, NULL});
    size_t gaps = 0;
    for (char **line = lines; *line; line++) {
        if (!strstr(*line, " FUNC ") || strstr(*line, " UND "))
            continue;
        char *at = strchr(*line, ':') + 1;
        uint64_t start = g_ascii_strtoull(at, &at, 16), size = g_ascii_strtoull(at, NULL, 0);
        ImageSymbol symbol = {0};
        assert_true(image_find_symbol(image, start + size - 1, &symbol));
        assert_int_equal(symbol.start + symbol.size, start + size);
        gaps += !image_find_symbol(image, start + size, &symbol);
    }
    assert_true(gaps > 100);
}

static void test_linkage_stubs_are_named_after_their_callee(void **state)
{
    const char *paths[] = {libc_path(), ARM64_LIBC};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autoptr(Image) image = image_of(paths[i]);
        uint64_t offset = 0;
        while (offset < 1 << 20 && strcmp(name_at(image, offset), "realloc@plt") != 0)
            offset += 8;
        assert_true(offset < 1 << 20);
    }
}

static void assert_refused(const void *data, size_t size, const char *why)
{
    AUTO_FD input = file_with(data, size);
    AUTO_FD table = file_with("", 0);
    assert_error(convert_elf(input, -1, table), ERROR_BAD_DATA, why);
}

static void test_other_files_are_refused_with_the_reason(void **state)
{
    g_autofree char *elf = NULL;
    size_t size = 0;
    assert_ok(file_read(ARM64_LIBC, TABLE_MAX_BYTES, &elf, &size));
    assert_refused("#!/bin/sh\nexit 0\n", 17, "not an ELF file");
    assert_refused(elf, 64, "malformed");
    elf[18] = 8; /* e_machine */
    assert_refused(elf, size, "not for x86-64 or arm64");
}

static void test_a_debug_file_of_another_build_is_refused(void **state)
{
    AUTO_FD program = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    AUTO_FD other = open(libc_path(), O_RDONLY | O_CLOEXEC);
    AUTO_FD table = file_with("", 0);
    assert_error(convert_elf(program, other, table), ERROR_CONFLICT, "another build");
}

static Error *kernel_image(const char *text, Image **ret)
{
    AUTO_FD input = file_with(text, strlen(text));
    AUTO_FD table = file_with("", 0);
    return convert_kallsyms(input, table) ?: image_open(table, ret);
}

static void test_kernel_functions_end_where_the_next_symbol_begins(void **state)
{
    g_autoptr(Image) image = NULL;
    assert_ok(kernel_image("0000000000000000 A fixed_percpu_data\n"
                           "ffffffff81000000 T _stext\n"
                           "ffffffff81000000 T startup_64\n"
                           "ffffffff81000200 T _etext\n"
                           "ffffffff81000100 t vfs_read.isra.0\n"
                           "ffffffff810000f0 t __pfx_vfs_read.isra.0\n"
                           "ffffffffc0001000 t xfs_write\t[xfs]\n",
                           &image));
    assert_string_equal(name_at(image, 0xffffffff81000010), "startup_64");
    assert_string_equal(name_at(image, 0xffffffff810001ff), "vfs_read");
    assert_string_equal(name_at(image, 0xffffffff81000200), "(none)");
    assert_string_equal(name_at(image, 0xffffffffc0001010), "xfs_write");
    assert_string_equal(name_at(image, 0xffffffffc0100000), "(none)");
    assert_error(kernel_image("0000000000000000 T vfs_read\n", &image), ERROR_FORBIDDEN, "hidden");
}

/* The helper may have been taken over by the file that it read. */
static void test_a_damaged_table_is_refused_or_gives_harmless_answers(void **state)
{
    AUTO_FD table = table_of("/proc/self/exe");
    size_t size = lseek(table, 0, SEEK_END), named = 0;
    g_autofree uint8_t *bytes = g_malloc(size);
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (int round = 0; round < 200; round++) {
        assert_int_equal(pread(table, bytes, size, 0), size);
        for (size_t i = 0; i < size / 50; i++)
            bytes[g_rand_int_range(random, 0, (int)size)] = g_rand_int(random);
        AUTO_FD damaged = file_with(bytes, size);
        g_autoptr(Image) image = NULL;
        g_autoptr(Error) refused = image_open(damaged, &image);
        for (uint64_t offset = 0; !refused && offset < 1 << 18; offset += 251) {
            UnwindRule rule = {0};
            image_find_rule(image, offset, &rule);
            assert_in_range(rule.kind, UNWIND_PLAIN, UNWIND_SIGNAL);
            assert_true(g_utf8_validate(name_at(image, offset), -1, NULL));
            named += *name_at(image, offset) != '(';
        }
    }
    assert_true(named > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_static_function_is_named_to_its_last_byte),
        cmocka_unit_test(test_every_alias_finds_a_function_and_the_known_one_names_it),
        cmocka_unit_test(test_code_between_symbols_gets_no_neighbours_name),
        cmocka_unit_test(test_linkage_stubs_are_named_after_their_callee),
        cmocka_unit_test(test_other_files_are_refused_with_the_reason),
        cmocka_unit_test(test_a_debug_file_of_another_build_is_refused),
        cmocka_unit_test(test_kernel_functions_end_where_the_next_symbol_begins),
        cmocka_unit_test(test_a_damaged_table_is_refused_or_gives_harmless_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
