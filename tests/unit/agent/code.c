/* What the unwinder knows of a process's code: mappings and prologs. */
#include "agent/sampler/arch.h"
#include "agent/sampler/mappings.h"
#include "tests/unit/check.h"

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_new_mapping_cuts_into_an_old_one),
#ifdef __x86_64__
        cmocka_unit_test(test_each_instruction_of_a_method_has_its_frame),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
