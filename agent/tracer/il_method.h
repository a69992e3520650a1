/*
 * A method body (ECMA-335 II.25.4) as a list of instructions, in which branches and exception
 * clauses name instructions by index, so that code can be inserted. Needs only libc.
 *
 * Fallible functions return NULL on success, else a static phrase that says what is wrong.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "agent/tracer/il_opcodes.h"

enum { IL_MAX_CODE_BYTES = 4 << 20 };

/* The bits of headers and data sections. */
enum {
    IL_FORMAT_MASK = 0x3,
    IL_FORMAT_TINY = 0x2,
    IL_FORMAT_FAT = 0x3,
    IL_MORE_SECTIONS = 0x8,
    IL_FAT_HEADER_BYTES = 12,
    IL_TINY_MAX_STACK = 8,
    IL_SECTION_EXCEPTIONS = 0x01,
    IL_SECTION_FAT = 0x40,
    IL_SECTION_HEADER_BYTES = 4,
    IL_SMALL_CLAUSE_BYTES = 12,
    IL_FAT_CLAUSE_BYTES = 24,
    IL_CLAUSE_FILTER = 0x1,
};

#define IL_NO_MEMORY "there is no memory to rewrite it in"

typedef struct {
    uint16_t opcode;
    uint32_t offset;  /* in the code that was decoded */
    uint64_t operand; /* its bits; for a switch, the number of targets */
    uint32_t target;  /* a branch: an instruction; a switch: its first entry of `switch_targets` */
} IlInstruction;

/** Each end is the instruction after the block, and may be the number of instructions. */
typedef struct {
    uint32_t flags;
    uint32_t try_start, try_end;
    uint32_t handler_start, handler_end;
    uint32_t class_or_filter; /* a token; with IL_CLAUSE_FILTER, the filter's first instruction */
} IlClause;

typedef enum { IL_CLAUSES_NONE, IL_CLAUSES_SMALL, IL_CLAUSES_FAT } IlClauseForm;

typedef struct {
    bool tiny;      /* the header's form, kept while the method fits it */
    uint16_t flags; /* of a fat header, without those that give its form */
    uint16_t max_stack;
    uint32_t locals_token;
    IlInstruction *instructions;
    uint32_t count;
    uint32_t *switch_targets;
    uint32_t switch_target_count;
    IlClauseForm clause_form; /* kept while the clauses fit it */
    IlClause *clauses;
    uint32_t clause_count;
    size_t decoded_bytes; /* how much of its input the method took */
} IlMethod;

/** Checks that every branch and clause lands on an instruction, and not between one and its prefix.
 */
const char *il_decode(const uint8_t *body, size_t size, IlMethod *ret);

void il_method_clear(IlMethod *method);

/** Finds the instruction that was decoded at `offset`. */
bool il_method_find(const IlMethod *method, uint32_t offset, uint32_t *ret_index);

/**
 * Gives the bytes that were decoded, if nothing changed since. Otherwise it widens branches, header
 * and clauses as needed, and updates the instructions' opcodes and offsets. The caller frees
 * `ret_body`.
 */
const char *il_encode(IlMethod *method, uint8_t **ret_body, size_t *ret_size);
