/*
 * All that differs between x86-64 and arm64: registers, signal frames, and the instructions with
 * which the JIT compiler builds a frame.
 */
#pragma once

#include "lib/symbols/image.h"

enum { ARCH_PROLOG_BYTES = 64, ARCH_BEFORE_BYTES = 8, ARCH_AFTER_BYTES = 24 };

/* A sample's registers are an array of words, one for each bit of the mask. */
typedef struct {
    uint64_t sampled_mask;
    uint8_t pc, sp, fp, result; /* positions in that array */
    int8_t link;                /* -1 where calls push the return address */
    uint8_t arguments[3], fourth_syscall_argument;
    uint8_t dwarf_sp, dwarf_fp;
    uint16_t signal_pc, signal_sp, signal_fp; /* offsets from a trampoline's stack pointer */
    uint64_t address_mask;                    /* without a return address's signature */
    UnwindRule entry_rule;                    /* at a function's first instruction */
    UnwindRule frame_rule;                    /* by the frame pointer */
} Arch;

extern const Arch arch;

/** The position of a register that DWARF numbers so, or -1. */
int arch_register(uint8_t dwarf_number);

/* A function's code, as far as it could be read; the rest is zero. */
typedef struct {
    uint8_t prolog[ARCH_PROLOG_BYTES];
    uint8_t around[ARCH_BEFORE_BYTES + ARCH_AFTER_BYTES]; /* the address is at ARCH_BEFORE_BYTES */
    uint64_t offset;                                      /* of the address in the function */
    bool interrupted;                                     /* there, and not waiting for a call */
} CodeSample;

typedef struct {
    UnwindRule rule;
    int32_t frame_bytes; /* from the stack pointer to the CFA */
    /* It took over a running method's frame, whose record is the one with the return address. */
    bool is_replacement;
} FrameShape;

/** For code without unwinding tables. */
FrameShape arch_frame_shape(const CodeSample *code);

/** Whether the ARCH_BEFORE_BYTES before an address end with a call. */
bool arch_follows_call(const uint8_t *before);
