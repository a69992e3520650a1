/* What follows each opcode of ECMA-335 partition III. A two-byte opcode is written 0xfeNN. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    IL_OP_LDC_I8 = 0x21,
    IL_OP_POP = 0x26,
    IL_OP_CALL = 0x28,
    IL_OP_NEWOBJ = 0x73,
    IL_OP_CONV_U = 0xe0,
    IL_OP_ESCAPE = 0xfe,
    IL_OP_LDFTN = 0xfe06,
    IL_OP_LDVIRTFTN = 0xfe07,
    IL_OP_TAIL = 0xfe14,
};

typedef enum {
    IL_OPERAND_UNKNOWN, /* no such opcode */
    IL_OPERAND_NONE,
    IL_OPERAND_1,
    IL_OPERAND_2,
    IL_OPERAND_4,
    IL_OPERAND_8,
    IL_OPERAND_SHORT_BRANCH,
    IL_OPERAND_BRANCH,
    IL_OPERAND_SWITCH,
} IlOperand;

IlOperand il_opcode_operand(uint16_t opcode);

/** For a switch, the bytes of its count alone. */
unsigned il_operand_bytes(IlOperand operand);

bool il_opcode_is_prefix(uint16_t opcode);

/** The four-byte form of a short branch. */
uint16_t il_opcode_widened(uint16_t short_branch);
