#include "agent/sampler/arch.h"

#include "lib/base/cursor.h"

#if defined(__x86_64__)

/* perf_event's order is ax, bx, cx, dx, si, di, bp, sp, ip, and then r8 to r15. */
const Arch arch = {
    .sampled_mask = 0xff01ff,
    .pc = 8,
    .sp = 7,
    .fp = 6,
    .result = 0,
    .link = -1,
    .arguments = {5, 4, 3},
    .fourth_syscall_argument = 11,
    .dwarf_sp = 7,
    .dwarf_fp = 6,
    .signal_pc = 168,
    .signal_sp = 160,
    .signal_fp = 120,
    .address_mask = UINT64_MAX,
    .entry_rule = {.cfa_register = 7, .cfa_offset = 8, .return_offset = -8},
    .frame_rule = {.cfa_register = 6,
                   .cfa_offset = 16,
                   .frame_pointer_offset = -16,
                   .return_offset = -8},
};

int arch_register(uint8_t dwarf_number)
{
    static const uint8_t first[] = {0, 3, 2, 1, 4, 5, 6, 7};
    return dwarf_number < 8 ? first[dwarf_number] : dwarf_number < 16 ? dwarf_number + 1 : -1;
}

enum { PUSH = 0x50, POP = 0x58, RBP = 5, RET = 0xc3 };

#define TAKE(in, text) take(in, text, sizeof(text) - 1)

static bool take(Cursor *in, const char *bytes, size_t size)
{
    return cursor_left(in) >= size && memcmp(in->at, bytes, size) == 0 && cursor_bytes(in, size);
}

/* A push or a pop of any register. */
static bool take_stack_move(Cursor *in, uint8_t opcode)
{
    size_t prefix = cursor_left(in) > 1 && *in->at == 0x41;
    return cursor_more(in) && (in->at[prefix] & 0xf8) == opcode && cursor_bytes(in, prefix + 1);
}

static FrameShape read_prolog(const CodeSample *code)
{
    Cursor in = cursor_over(code->prolog, MIN(code->offset, ARCH_PROLOG_BYTES), 0);
    FrameShape shape = {arch.entry_rule, 8, .is_replacement = TAKE(&in, "\x48\x8b\x45\x00")};
    bool saves = shape.is_replacement || (cursor_more(&in) && *in.at == PUSH + RBP), linked = false;
    while (cursor_more(&in)) {
        if (take_stack_move(&in, PUSH))
            shape.frame_bytes += 8;
        else if (TAKE(&in, "\x48\x83\xec")) /* sub rsp */
            shape.frame_bytes += cursor_u8(&in);
        else if (TAKE(&in, "\x48\x81\xec"))
            shape.frame_bytes += (int32_t)(cursor_u32(&in) & 0xffffff);
        else if (TAKE(&in, "\x48\x8b\xec") || TAKE(&in, "\x48\x89\xe5")) /* mov rbp, rsp */
            linked = true;
        else if (!TAKE(&in, "\xc5\xf8\x77")) /* vzeroupper */
            break;
    }
    /* Whatever comes next in a method that saved rbp, such as `lea rbp`, links the frame. */
    if (saves && (linked || cursor_more(&in))) {
        shape.rule = arch.frame_rule;
        return shape;
    }
    shape.rule = shape.is_replacement ? arch.frame_rule : shape.rule;
    shape.rule.cfa_offset = shape.is_replacement ? 16 : shape.frame_bytes;
    shape.is_replacement = false;
    return shape;
}

static bool take_jump(Cursor *in)
{
    if (TAKE(in, "\xe9"))
        return true;
    if (cursor_more(in) && (*in->at & 0xf0) == 0x40)
        cursor_bytes(in, 1);
    return TAKE(in, "\xff") && (cursor_u8(in) & 0x38) == 0x20;
}

FrameShape arch_frame_shape(const CodeSample *code)
{
    FrameShape shape = read_prolog(code);
    if (!code->interrupted)
        return shape;

    const uint8_t *here = code->around + ARCH_BEFORE_BYTES;
    Cursor in = cursor_over(here, ARCH_AFTER_BYTES, 0);
    int32_t pops = 0;
    while (take_stack_move(&in, POP))
        pops++;
    bool linked = shape.rule.cfa_register == arch.dwarf_fp;
    bool unwound = linked ? here[-1] == POP + RBP
                          : (here[-1] & 0xf8) == POP || memcmp(here - 4, "\x48\x83\xc4", 3) == 0;
    bool leaves = (cursor_more(&in) && *in.at == RET) || ((pops || unwound) && take_jump(&in));
    if (!leaves)
        return shape;
    FrameShape rest = {arch.entry_rule, 8 + 8 * pops};
    rest.rule.cfa_offset = rest.frame_bytes;
    rest.rule.frame_pointer_offset = linked && pops ? -16 : 0;
    return rest;
}

bool arch_follows_call(const uint8_t *before)
{
    const uint8_t *end = before + ARCH_BEFORE_BYTES;
    static const uint8_t indirect_lengths[] = {2, 3, 4, 6, 7};
    for (size_t i = 0; i < sizeof(indirect_lengths); i++) {
        const uint8_t *call = end - indirect_lengths[i];
        if (call[0] == 0xff && (call[1] & 0x38) == 0x10)
            return true;
    }
    return end[-5] == 0xe8;
}

#elif defined(__aarch64__)

/* x0 to x30, sp and pc. */
const Arch arch = {
    .sampled_mask = (UINT64_C(1) << 33) - 1,
    .pc = 32,
    .sp = 31,
    .fp = 29,
    .result = 0,
    .link = 30,
    .arguments = {0, 1, 2},
    .fourth_syscall_argument = 3,
    .dwarf_sp = 31,
    .dwarf_fp = 29,
    .signal_pc = 568,
    .signal_sp = 560,
    .signal_fp = 544,
    .address_mask = (UINT64_C(1) << 48) - 1,
    .entry_rule = {.cfa_register = 31},
    .frame_rule = {.cfa_register = 29,
                   .cfa_offset = 16,
                   .frame_pointer_offset = -16,
                   .return_offset = -8},
};

int arch_register(uint8_t dwarf_number)
{
    return dwarf_number < 32 ? dwarf_number : -1;
}

/* Every managed method links a frame, so only its two ends need care. */
FrameShape arch_frame_shape(const CodeSample *code)
{
    Cursor in = cursor_over(code->prolog, MIN(code->offset, ARCH_PROLOG_BYTES), 0);
    int32_t bytes = 0;
    bool linked = code->offset > ARCH_PROLOG_BYTES;
    FrameShape shape = {arch.frame_rule};
    while (cursor_more(&in)) {
        uint32_t word = cursor_u32(&in);
        if ((word & 0xffc003e0) == 0xa98003e0) { /* stp ..., [sp, #-N]! */
            bytes += (128 - (int32_t)(word >> 15 & 0x7f)) * 8;
        } else if ((word & 0xffc003ff) == 0xd10003ff) { /* sub sp, sp, #N */
            bytes += (int32_t)(word >> 10 & 0xfff);
        } else if ((word & 0xffc003ff) == 0x910003fd) { /* add fp, sp, #N */
            int32_t above = bytes - (int32_t)(word >> 10 & 0xfff);
            shape.rule = (UnwindRule){UNWIND_PLAIN, arch.dwarf_fp, above, 0, -above, 8 - above};
            linked = true;
            break;
        }
    }
    shape.frame_bytes = bytes;
    Cursor here = cursor_over(code->around + ARCH_BEFORE_BYTES, ARCH_AFTER_BYTES, 0);
    bool returns = cursor_u32(&here) == 0xd65f03c0;
    if (code->interrupted && (returns || !linked)) {
        shape.rule = arch.entry_rule;
        shape.rule.cfa_offset = returns ? 0 : bytes;
    }
    return shape;
}

bool arch_follows_call(const uint8_t *before)
{
    Cursor in = cursor_over(before + ARCH_BEFORE_BYTES - 4, 4, 0);
    uint32_t word = cursor_u32(&in);
    return (word & 0xfc000000) == 0x94000000 || (word & 0xfffffc1f) == 0xd63f0000;
}

#else
#error "fleetprof supports x86-64 and arm64"
#endif
