#include "agent/tracer/il_opcodes.h"

enum { BR_S = 0x2b, BR = 0x38, LEAVE = 0xdd, LEAVE_S = 0xde };

static const uint8_t one_byte[256] = {
    [0x00 ... 0x0d] = IL_OPERAND_NONE,         /* nop to stloc.3 */
    [0x0e ... 0x13] = IL_OPERAND_1,            /* ldarg.s to stloc.s */
    [0x14 ... 0x1e] = IL_OPERAND_NONE,         /* ldnull to ldc.i4.8 */
    [0x1f] = IL_OPERAND_1,                     /* ldc.i4.s */
    [0x20] = IL_OPERAND_4,                     /* ldc.i4 */
    [0x21] = IL_OPERAND_8,                     /* ldc.i8 */
    [0x22] = IL_OPERAND_4,                     /* ldc.r4 */
    [0x23] = IL_OPERAND_8,                     /* ldc.r8 */
    [0x25 ... 0x26] = IL_OPERAND_NONE,         /* dup, pop */
    [0x27 ... 0x29] = IL_OPERAND_4,            /* jmp, call, calli */
    [0x2a] = IL_OPERAND_NONE,                  /* ret */
    [0x2b ... 0x37] = IL_OPERAND_SHORT_BRANCH, /* br.s to blt.un.s */
    [0x38 ... 0x44] = IL_OPERAND_BRANCH,       /* br to blt.un */
    [0x45] = IL_OPERAND_SWITCH,                /* switch */
    [0x46 ... 0x6e] = IL_OPERAND_NONE,         /* ldind.i1 to conv.u8 */
    [0x6f ... 0x75] = IL_OPERAND_4,            /* callvirt to isinst */
    [0x76] = IL_OPERAND_NONE,                  /* conv.r.un */
    [0x79] = IL_OPERAND_4,                     /* unbox */
    [0x7a] = IL_OPERAND_NONE,                  /* throw */
    [0x7b ... 0x81] = IL_OPERAND_4,            /* ldfld to stobj */
    [0x82 ... 0x8b] = IL_OPERAND_NONE,         /* conv.ovf.i1.un to conv.ovf.u.un */
    [0x8c ... 0x8d] = IL_OPERAND_4,            /* box, newarr */
    [0x8e] = IL_OPERAND_NONE,                  /* ldlen */
    [0x8f] = IL_OPERAND_4,                     /* ldelema */
    [0x90 ... 0xa2] = IL_OPERAND_NONE,         /* ldelem.i1 to stelem.ref */
    [0xa3 ... 0xa5] = IL_OPERAND_4,            /* ldelem, stelem, unbox.any */
    [0xb3 ... 0xba] = IL_OPERAND_NONE,         /* conv.ovf.i1 to conv.ovf.u8 */
    [0xc2] = IL_OPERAND_4,                     /* refanyval */
    [0xc3] = IL_OPERAND_NONE,                  /* ckfinite */
    [0xc6] = IL_OPERAND_4,                     /* mkrefany */
    [0xd0] = IL_OPERAND_4,                     /* ldtoken */
    [0xd1 ... 0xdc] = IL_OPERAND_NONE,         /* conv.u2 to endfinally */
    [0xdd] = IL_OPERAND_BRANCH,                /* leave */
    [0xde] = IL_OPERAND_SHORT_BRANCH,          /* leave.s */
    [0xdf ... 0xe0] = IL_OPERAND_NONE,         /* stind.i, conv.u */
};

static const uint8_t escaped[256] = {
    [0x00 ... 0x05] = IL_OPERAND_NONE, /* arglist to clt.un */
    [0x06 ... 0x07] = IL_OPERAND_4,    /* ldftn, ldvirtftn */
    [0x09 ... 0x0e] = IL_OPERAND_2,    /* ldarg to stloc */
    [0x0f] = IL_OPERAND_NONE,          /* localloc */
    [0x11] = IL_OPERAND_NONE,          /* endfilter */
    [0x12] = IL_OPERAND_1,             /* unaligned. */
    [0x13 ... 0x14] = IL_OPERAND_NONE, /* volatile., tail. */
    [0x15 ... 0x16] = IL_OPERAND_4,    /* initobj, constrained. */
    [0x17 ... 0x18] = IL_OPERAND_NONE, /* cpblk, initblk */
    [0x19] = IL_OPERAND_1,             /* no. */
    [0x1a] = IL_OPERAND_NONE,          /* rethrow */
    [0x1c] = IL_OPERAND_4,             /* sizeof */
    [0x1d ... 0x1e] = IL_OPERAND_NONE, /* refanytype, readonly. */
};

IlOperand il_opcode_operand(uint16_t opcode)
{
    return opcode > 0xff ? escaped[opcode & 0xff] : one_byte[opcode];
}

unsigned il_operand_bytes(IlOperand operand)
{
    static const uint8_t bytes[] = {
        [IL_OPERAND_1] = 1,
        [IL_OPERAND_2] = 2,
        [IL_OPERAND_4] = 4,
        [IL_OPERAND_8] = 8,
        [IL_OPERAND_SHORT_BRANCH] = 1,
        [IL_OPERAND_BRANCH] = 4,
        [IL_OPERAND_SWITCH] = 4,
    };
    return bytes[operand];
}

bool il_opcode_is_prefix(uint16_t opcode)
{
    switch (opcode) {
    case 0xfe12: /* unaligned. */
    case 0xfe13: /* volatile. */
    case IL_OP_TAIL:
    case 0xfe16: /* constrained. */
    case 0xfe19: /* no. */
    case 0xfe1e: /* readonly. */
        return true;
    default:
        return false;
    }
}

uint16_t il_opcode_widened(uint16_t short_branch)
{
    return short_branch == LEAVE_S ? LEAVE : short_branch + (BR - BR_S);
}
