/* What the sampler knows of a process's code: methods, mappings, prologs and tracepoints. */
#include "agent/sampler/arch.h"
#include "agent/sampler/mappings.h"
#include "agent/sampler/methods.h"
#include "agent/sampler/tracefs.h"
#include "lib/base/units.h"
#include "lib/dotnet/encoder.h"
#include "tests/unit/check.h"

static GByteArray *method_event(uint64_t start, uint32_t size, const char *name)
{
    GByteArray *payload = g_byte_array_new();
    const uint64_t words[] = {1, 2, start};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        append_little_endian(payload, words[i], 8);
    append_little_endian(payload, size, 4);
    append_little_endian(payload, 0, 8);
    for (int i = 0; i < 3; i++)
        append_utf16(payload, name);
    return payload;
}

static void assert_method(Methods *methods, uint64_t address, int64_t time_ns, GByteArray *wanted)
{
    g_autoptr(GBytes) found = methods_describe(methods, address, time_ns);
    assert_int_equal(found ? g_bytes_get_size(found) : 0, wanted ? wanted->len : 0);
    if (found && wanted)
        assert_memory_equal(g_bytes_get_data(found, NULL), wanted->data, wanted->len);
}

static void test_a_map_joins_its_method_from_either_side(void **state)
{
    Methods *methods = NULL;
    assert_ok(methods_new(&methods));
    g_autoptr(GByteArray) map = g_byte_array_new();
    append_little_endian(map, 1, 8);
    append_little_endian(map, 0, 8);
    g_autoptr(GByteArray) listed = method_event(100, 50, "A"), loaded = method_event(200, 50, "B");
    assert_ok(methods_add_il_map(methods, cursor_over_array(map)));
    assert_ok(methods_add(methods, cursor_over_array(listed), 0, 10));
    assert_ok(methods_add(methods, cursor_over_array(loaded), 20, 20));
    assert_null(methods_describe_il_map(methods, 200, 30));
    append_little_endian(map, 0, 1);
    assert_ok(methods_add_il_map(methods, cursor_over_array(map)));

    g_autoptr(GBytes) early = methods_describe_il_map(methods, 100, 30);
    g_autoptr(GBytes) late = methods_describe_il_map(methods, 200, 30);
    assert_int_equal(g_bytes_get_size(early), 16);
    assert_int_equal(g_bytes_get_size(late), 17);
    assert_method(methods, 100, 30, listed);
    assert_method(methods, 200, 30, loaded);
    methods_free(methods);
}

static void test_a_rundown_brings_the_map_that_a_load_lacked(void **state)
{
    Methods *methods = NULL;
    assert_ok(methods_new(&methods));
    g_autoptr(GByteArray) map = g_byte_array_new(), event = method_event(100, 50, "A");
    append_little_endian(map, 1, 8);
    append_little_endian(map, 0, 8);
    assert_ok(methods_add(methods, cursor_over_array(event), 20, 20));
    assert_true(methods_awaits_map(methods, 100, 30));
    for (uint64_t start = 1000; start < 1100; start++) { /* so that it is no recent load */
        g_autoptr(GByteArray) other = method_event(start, 1, "B");
        other->data[0] = 2; /* the method's id */
        assert_ok(methods_add(methods, cursor_over_array(other), 20, 20));
    }

    assert_ok(methods_add_il_map(methods, cursor_over_array(map)));
    assert_ok(methods_add(methods, cursor_over_array(event), 0, 40));
    assert_false(methods_awaits_map(methods, 100, 30));
    g_autoptr(GBytes) found = methods_describe_il_map(methods, 100, 30);
    assert_int_equal(g_bytes_get_size(found), map->len);
    assert_method(methods, 100, 30, event);
    methods_free(methods);
}

static void test_a_reused_address_has_the_method_of_its_time(void **state)
{
    Methods *methods = NULL;
    assert_ok(methods_new(&methods));
    g_autoptr(GByteArray) a = method_event(100, 50, "A"), b = method_event(120, 50, "Bee");
    g_autoptr(GByteArray) c = method_event(90, 40, "Cecil");
    assert_ok(methods_add(methods, cursor_over_array(a), 10, 10));
    methods_remove(methods, cursor_over_array(a), 20);
    assert_ok(methods_add(methods, cursor_over_array(b), 30, 30));
    assert_ok(methods_add(methods, cursor_over_array(c), 40, 40)); /* no unload was seen */
    assert_method(methods, 125, 15, a);
    assert_method(methods, 125, 35, b);
    assert_method(methods, 125, 45, c);
    assert_method(methods, 160, 45, NULL);
    methods_free(methods);
}

static void test_names_survive_a_churn_that_compacts_the_file(void **state)
{
    Methods *methods = NULL;
    assert_ok(methods_new(&methods));
    g_autofree char *long_name = g_strnfill(5000, 'x');
    g_autoptr(GByteArray) passing = method_event(100, 50, long_name);
    g_autoptr(GByteArray) lasting = method_event(500, 50, "Lasting");
    for (int64_t second = 1; second < 1000; second++) {
        assert_ok(methods_add(methods, cursor_over_array(passing), 0, second * NS_PER_S));
        methods_remove(methods, cursor_over_array(passing), second * NS_PER_S + 1);
        if (second == 100)
            assert_ok(methods_add(methods, cursor_over_array(lasting), 0, second * NS_PER_S));
    }
    assert_method(methods, 510, 999 * NS_PER_S, lasting);
    assert_method(methods, 110, 999 * NS_PER_S, passing);
    methods_free(methods);
}

static void test_a_new_mapping_cuts_into_an_old_one(void **state)
{
    g_autoptr(Mappings) mappings = mappings_new(NULL);
    mappings_add(mappings, &(MappedFile){100, 400, 1000, .path = "/a.so"});
    mappings_add(mappings, &(MappedFile){200, 300, .path = "/memfd:doublemapper (deleted)"});
    assert_int_equal(mapping_offset(mappings_find(mappings, 199), 199), 1099);
    assert_int_equal(mappings_find(mappings, 200)->kind, MAPPING_ANONYMOUS);
    assert_int_equal(mapping_offset(mappings_find(mappings, 300), 300), 1200);
    assert_null(mappings_find(mappings, 400));
    mappings_add(mappings, &(MappedFile){50, 500, .path = "/b.dll"});
    assert_int_equal(mappings_find(mappings, 250)->kind, MAPPING_ASSEMBLY);
    assert_null(mappings_next(mappings, mappings_next(mappings, NULL)));
}

#ifdef __x86_64__
/* The distance from the stack pointer to the caller's, or 0 when the frame pointer gives it. */
static int frame_at(const char *code, size_t size, size_t offset)
{
    uint8_t padded[128] = {0};
    memcpy(padded + ARCH_BEFORE_BYTES, code, size);
    CodeSample sample = {.offset = offset, .interrupted = true};
    memcpy(sample.prolog, padded + ARCH_BEFORE_BYTES, sizeof(sample.prolog));
    memcpy(sample.around, padded + offset, sizeof(sample.around));
    UnwindRule rule = arch_frame_shape(&sample).rule;
    return rule.cfa_register == arch.dwarf_sp ? rule.cfa_offset : 0;
}

static void test_each_instruction_of_a_method_has_its_frame(void **state)
{
    /* push rbp; push r15; sub rsp,24; lea rbp,[rsp+32]; nop; add rsp,24; pop r15; pop rbp; jmp rax
     */
    static const char framed[] = "\x55\x41\x57\x48\x83\xec\x18\x48\x8d\x6c\x24\x20\x90\x48\x83\xc4"
                                 "\x18\x41\x5f\x5d\x48\xff\xe0";
    static const int framed_sizes[][2] = {{0, 8},  {1, 16},  {3, 24},  {7, 48}, {12, 0},
                                          {13, 0}, {17, 24}, {19, 16}, {20, 8}};
    for (size_t i = 0; i < G_N_ELEMENTS(framed_sizes); i++)
        assert_int_equal(frame_at(framed, sizeof(framed), framed_sizes[i][0]), framed_sizes[i][1]);

    /* push rbx; sub rsp,16; jmp to the next; add rsp,16; pop rbx; ret */
    static const char bare[] = "\x53\x48\x83\xec\x10\xe9\0\0\0\0\x48\x83\xc4\x10\x5b\xc3";
    static const int bare_sizes[][2] = {{0, 8}, {1, 16}, {5, 32}, {10, 32}, {14, 16}, {15, 8}};
    for (size_t i = 0; i < G_N_ELEMENTS(bare_sizes); i++)
        assert_int_equal(frame_at(bare, sizeof(bare), bare_sizes[i][0]), bare_sizes[i][1]);
}
#endif

static void test_a_tracepoints_fields_are_read_by_its_format(void **state)
{
    g_autoptr(Tracepoint) point = NULL;
    assert_error(tracepoint_parse("name: x\n", &point), ERROR_BAD_DATA, "no ID");
    assert_ok(
        tracepoint_parse("name: x\nID: 77\nformat:\n"
                         "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
                         "\tfield:short level;\toffset:2;\tsize:2;\tsigned:1;\n"
                         "\tfield:char comm[4];\toffset:4;\tsize:4;\tsigned:0;\n"
                         "\tfield:__data_loc char[] path;\toffset:8;\tsize:4;\tsigned:0;\n"
                         "\tfield:__u8 peer[2];\toffset:12;\tsize:2;\tsigned:0;\n",
                         &point));
    assert_int_equal(point->id, 77);
    assert_int_equal(point->fields->len, 4);
    const TracepointField *fields = (const TracepointField *)point->fields->data;
    Cursor record = cursor_over("\0\0\7\0ab\0z\16\0\3\0\x7f\1/x", 17, 0);
    assert_int_equal(tracepoint_number(&fields[0], record), 7);
    assert_text(tracepoint_text(&fields[1], record), "ab");
    assert_text(tracepoint_text(&fields[2], record), "/x");
    assert_text(tracepoint_text(&fields[3], record), "7f01");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_map_joins_its_method_from_either_side),
        cmocka_unit_test(test_a_rundown_brings_the_map_that_a_load_lacked),
        cmocka_unit_test(test_a_reused_address_has_the_method_of_its_time),
        cmocka_unit_test(test_names_survive_a_churn_that_compacts_the_file),
        cmocka_unit_test(test_a_new_mapping_cuts_into_an_old_one),
#ifdef __x86_64__
        cmocka_unit_test(test_each_instruction_of_a_method_has_its_frame),
#endif
        cmocka_unit_test(test_a_tracepoints_fields_are_read_by_its_format),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
