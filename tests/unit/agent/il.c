#include "tests/unit/agent/il_faithful.h"
#include "tests/unit/check.h"

#define BYTES(...) (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})
#define U32(n) (uint8_t)(n), (uint8_t)((n) >> 8), (uint8_t)((n) >> 16), (uint8_t)((n) >> 24)
#define TINY(code_bytes) ((code_bytes) << 2 | 2)
#define FAT(flags, max_stack, code_bytes) 3 | (flags), 0x30, max_stack, 0, U32(code_bytes), U32(0)
#define COUNTER(address) 0x21, U32(address), U32(0), 0xe0, 0x28, U32(FAITHFUL_TOKEN), 0x26

enum {
    NOP = 0x00,
    LDARG_0 = 0x02,
    POP = 0x26,
    CALL = 0x28,
    RET = 0x2a,
    BR_S = 0x2b,
    BRTRUE_S = 0x2d
};
enum { BRTRUE = 0x3a, SWITCH = 0x45, LEAVE_S = 0xde, INIT_LOCALS = 0x10, FINALLY = 2 };

static const char *refusal(const uint8_t *body, size_t size, uint32_t offset)
{
    g_auto(IlRewritten) rewritten = {0};
    const char *why =
        il_rewrite(body, size, &(IlCounter){offset, 1}, 1, FAITHFUL_TOKEN, &rewritten);
    return why ? why : "accepted";
}

static void assert_body(const IlRewritten *rewritten, const uint8_t *expected, size_t size)
{
    assert_int_equal(rewritten->size, size);
    assert_memory_equal(rewritten->body, expected, size);
}

static void test_a_jump_to_the_start_passes_its_counter_but_not_the_entrys(void **state)
{
    const IlCounter counters[] = {{3, 0x33}, {0, 0x22}, {IL_ENTRY, 0x11}};
    g_auto(IlRewritten) rewritten = {0};
    assert_null(il_rewrite(BYTES(TINY(4), LDARG_0, BRTRUE_S, 0xfd, RET), counters, 3,
                           FAITHFUL_TOKEN, &rewritten));
    assert_body(&rewritten, BYTES(FAT(0, 9, 52), COUNTER(0x11), COUNTER(0x22), LDARG_0, BRTRUE_S,
                                  256 - 19, COUNTER(0x33), RET));
    const IlMapEntry map[] = {{0, 0, 1}, {1, 33, 1}, {3, 35, 1}};
    assert_int_equal(rewritten.map_count, 3);
    assert_memory_equal(rewritten.map, map, sizeof map);
}

static void test_a_switch_leads_to_the_counters_of_its_cases(void **state)
{
    const IlCounter counters[] = {{14, 1}, {15, 2}};
    g_auto(IlRewritten) rewritten = {0};
    assert_null(il_rewrite(BYTES(TINY(16), LDARG_0, SWITCH, U32(2), U32(1), U32(-14U), RET, RET),
                           counters, 2, FAITHFUL_TOKEN, &rewritten));
    assert_body(&rewritten, BYTES(FAT(0, 9, 48), LDARG_0, SWITCH, U32(2), U32(17), U32(-14U),
                                  COUNTER(1), RET, COUNTER(2), RET));
}

static void test_a_branch_widens_only_when_it_no_longer_reaches(void **state)
{
    for (uint8_t jump = 111; jump <= 112; jump++) {
        uint8_t body[12 + 116] = {FAT(0, 1, 116), LDARG_0, BRTRUE_S, jump};
        g_auto(IlRewritten) rewritten = {0};
        assert_null(
            il_rewrite(body, sizeof body, &(IlCounter){3, 1}, 1, FAITHFUL_TOKEN, &rewritten));
        assert_int_equal(rewritten.body[13], jump == 111 ? BRTRUE_S : BRTRUE);
        assert_int_equal(rewritten.body[14], jump + 16);
    }
}

/* try { nop; leave } filter { pop; ldarg.0; endfilter } { pop; leave } ret */
#define FILTERED_CODE NOP, LEAVE_S, 7, POP, LDARG_0, 0xfe, 0x11, POP, LEAVE_S, 0, RET
#define FILTERED_HEADER FAT(IL_MORE_SECTIONS | INIT_LOCALS, 1, 11)
#define FILTERED FILTERED_HEADER, FILTERED_CODE, 0, 1, 16, 0, 0, 1, 0, 0, 0, 3, 7, 0, 3, U32(3)

static void test_counters_lie_in_the_exception_blocks_of_their_instructions(void **state)
{
    const IlCounter counters[] = {{IL_ENTRY, 1}, {0, 2}, {3, 3}, {7, 4}, {10, 5}};
    g_auto(IlRewritten) rewritten = {0};
    assert_true(il_round_trips(BYTES(FILTERED)));
    assert_null(il_rewrite(BYTES(FILTERED), counters, 5, FAITHFUL_TOKEN, &rewritten));
    assert_body(&rewritten,
                BYTES(FAT(IL_MORE_SECTIONS | INIT_LOCALS, 2, 91), COUNTER(1), COUNTER(2), NOP,
                      LEAVE_S, 39, COUNTER(3), POP, LDARG_0, 0xfe, 0x11, COUNTER(4), POP, LEAVE_S,
                      0, COUNTER(5), RET, 0, 1, 16, 0, 0, 1, 0, 16, 0, 19, 55, 0, 19, U32(35)));
}

static void test_clauses_turn_fat_when_a_block_outgrows_255_bytes(void **state)
{
    IlCounter counters[16] = {0};
    for (size_t count = 15; count <= 16; count++) {
        g_auto(IlRewritten) rewritten = {0};
        g_auto(IlMethod) method = {0};
        assert_null(il_rewrite(BYTES(FILTERED), counters, count, FAITHFUL_TOKEN, &rewritten));
        assert_null(il_decode(rewritten.body, rewritten.size, &method));
        assert_int_equal(method.clause_form, count == 15 ? IL_CLAUSES_SMALL : IL_CLAUSES_FAT);
        assert_int_equal(method.instructions[method.clauses[0].try_end].offset, count * 16 + 3);
    }
}

static void test_no_counter_breaks_a_sequence_that_must_stay_whole(void **state)
{
#define TAIL_CALL BYTES(TINY(14), 0xfe, 0x14, 0xfe, 0x16, U32(1), CALL, U32(2), RET)
    assert_string_equal(refusal(TAIL_CALL, 0), "accepted");
    assert_string_equal(refusal(TAIL_CALL, 2),
                        "a counter would part an instruction from its prefix");
    assert_string_equal(refusal(TAIL_CALL, 8),
                        "a counter would part an instruction from its prefix");
    assert_string_equal(refusal(TAIL_CALL, 13), "a counter would follow a tail call");
    assert_string_equal(refusal(TAIL_CALL, 9), "a place to count is not at an instruction");
    assert_string_equal(refusal(TAIL_CALL, 14), "a place to count is not at an instruction");
    assert_string_equal(refusal(BYTES(TINY(12), 0xfe, 0x06, U32(1), 0x73, U32(2), RET), 6),
                        "a counter would interrupt the making of a delegate");
}

static void test_a_malformed_body_is_refused_with_the_reason(void **state)
{
    const char *stray = "a branch in its IL does not lead to an instruction";
    assert_string_equal(refusal(BYTES(TINY(0)), 0), "it has no IL");
    assert_string_equal(refusal(BYTES(TINY(1), 0x24), 0), "its IL has an unknown opcode");
    assert_string_equal(refusal(BYTES(TINY(2), 0xfe, 0x13), 0), "its IL ends in a prefix");
    assert_string_equal(refusal(BYTES(TINY(5), SWITCH, U32(0x40000000)), 0), "its IL is cut short");
    assert_string_equal(refusal(BYTES(TINY(2), BR_S, 0xff), 0), stray);
    assert_string_equal(refusal(BYTES(TINY(2), BR_S, 0), 0), stray);
    assert_string_equal(refusal(BYTES(TINY(5), BR_S, 2, 0xfe, 0x13, NOP), 0), stray);
    assert_string_equal(refusal(BYTES(FAT(0, 1, 5 << 20)), 0), "it has over 4 MiB of IL");
    assert_string_equal(refusal(BYTES(3, 0x40, 1, 0, U32(1), U32(0), U32(0), RET), 0),
                        "its IL has a header of an unknown form");
    assert_string_equal(refusal(BYTES(3, 0x30, 0xff, 0xff, U32(1), U32(0), RET), 0),
                        "its evaluation stack has no room for a counter");
    assert_string_equal(refusal(BYTES(FILTERED_HEADER, FILTERED_CODE, 0, 2, 4, 0, 0), 0),
                        "its IL has a data section other than one table of exception clauses");
    assert_string_equal(refusal(BYTES(FILTERED_HEADER, FILTERED_CODE, 0, 1, 16, 0, 0, FINALLY, 0, 0,
                                      0, 2, 7, 0, 3, U32(0)),
                                0),
                        "an exception clause in its IL does not enclose whole instructions");
    const uint8_t whole[] = {FILTERED};
    for (size_t size = 0; size < sizeof whole; size++)
        assert_string_equal(refusal(whole, size, 0), "its IL is cut short");
}

static void test_random_branches_keep_their_targets(void **state)
{
    enum { BRANCHES = 200, CODE_BYTES = 2 * BRANCHES };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 200; round++) {
        uint8_t body[12 + CODE_BYTES] = {FAT(0, 1, CODE_BYTES)};
        int reach = 1 + round % 63;
        for (int i = 0; i < BRANCHES; i++) {
            int target = g_rand_int_range(random, MAX(0, i - reach), MIN(BRANCHES, i + reach));
            body[12 + 2 * i] = i % 15 == 14 ? LEAVE_S : BR_S + i % 13;
            body[13 + 2 * i] = 2 * (target - i - 1);
        }
        assert_true(il_round_trips(body, sizeof body));
        assert_null(il_rewriting_fault(body, sizeof body, 1 + round % 17));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_jump_to_the_start_passes_its_counter_but_not_the_entrys),
        cmocka_unit_test(test_a_switch_leads_to_the_counters_of_its_cases),
        cmocka_unit_test(test_a_branch_widens_only_when_it_no_longer_reaches),
        cmocka_unit_test(test_counters_lie_in_the_exception_blocks_of_their_instructions),
        cmocka_unit_test(test_clauses_turn_fat_when_a_block_outgrows_255_bytes),
        cmocka_unit_test(test_no_counter_breaks_a_sequence_that_must_stay_whole),
        cmocka_unit_test(test_a_malformed_body_is_refused_with_the_reason),
        cmocka_unit_test(test_random_branches_keep_their_targets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
