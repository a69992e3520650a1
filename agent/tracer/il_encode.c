#include <stdlib.h>

#include "agent/tracer/il_method.h"

enum { TINY_MAX_CODE_BYTES = 63, MAX_SECTION_BYTES = 0xffffff };

typedef struct {
    IlMethod *method;
    uint64_t code_bytes;
    uint8_t *out;
} Encoder;

static void put(Encoder *encoder, uint64_t value, unsigned bytes)
{
    for (unsigned i = 0; i < bytes; i++)
        *encoder->out++ = value >> (8 * i);
}

static int64_t offset_of(const Encoder *encoder, uint32_t index)
{
    const IlMethod *method = encoder->method;
    return index < method->count ? method->instructions[index].offset
                                 : (int64_t)encoder->code_bytes;
}

static int64_t distance(const Encoder *encoder, uint32_t from, uint32_t to)
{
    return offset_of(encoder, to) - offset_of(encoder, from);
}

static void assign_offsets(Encoder *encoder)
{
    encoder->code_bytes = 0;
    for (uint32_t i = 0; i < encoder->method->count; i++) {
        IlInstruction *instruction = &encoder->method->instructions[i];
        IlOperand operand = il_opcode_operand(instruction->opcode);
        instruction->offset = encoder->code_bytes;
        encoder->code_bytes += (instruction->opcode > 0xff ? 2 : 1) + il_operand_bytes(operand);
        if (operand == IL_OPERAND_SWITCH)
            encoder->code_bytes += instruction->operand * 4;
    }
}

static bool short_branches_reach(const Encoder *encoder)
{
    for (uint32_t i = 0; i < encoder->method->count; i++) {
        const IlInstruction *instruction = &encoder->method->instructions[i];
        if (il_opcode_operand(instruction->opcode) != IL_OPERAND_SHORT_BRANCH)
            continue;
        int64_t jump = distance(encoder, i + 1, instruction->target);
        if (jump < INT8_MIN || jump > INT8_MAX)
            return false;
    }
    return true;
}

/* Widening one branch can put the next out of reach. Widening all takes one pass, and costs the JIT
 * nothing. */
static void widen_branches(IlMethod *method)
{
    for (uint32_t i = 0; i < method->count; i++) {
        IlInstruction *instruction = &method->instructions[i];
        if (il_opcode_operand(instruction->opcode) == IL_OPERAND_SHORT_BRANCH)
            instruction->opcode = il_opcode_widened(instruction->opcode);
    }
}

static bool block_is_small(const Encoder *encoder, uint32_t start, uint32_t end)
{
    return offset_of(encoder, start) <= UINT16_MAX && distance(encoder, start, end) <= UINT8_MAX;
}

static bool clauses_are_small(const Encoder *encoder)
{
    for (uint32_t i = 0; i < encoder->method->clause_count; i++) {
        const IlClause *clause = &encoder->method->clauses[i];
        if (!block_is_small(encoder, clause->try_start, clause->try_end) ||
            !block_is_small(encoder, clause->handler_start, clause->handler_end))
            return false;
    }
    return IL_SECTION_HEADER_BYTES +
               (size_t)encoder->method->clause_count * IL_SMALL_CLAUSE_BYTES <=
           UINT8_MAX;
}

static size_t section_bytes(const IlMethod *method)
{
    size_t each =
        method->clause_form == IL_CLAUSES_FAT ? IL_FAT_CLAUSE_BYTES : IL_SMALL_CLAUSE_BYTES;
    return IL_SECTION_HEADER_BYTES + method->clause_count * each;
}

static void choose_forms(Encoder *encoder)
{
    IlMethod *method = encoder->method;
    assign_offsets(encoder);
    if (!short_branches_reach(encoder)) {
        widen_branches(method);
        assign_offsets(encoder);
    }
    if (encoder->code_bytes > TINY_MAX_CODE_BYTES || method->max_stack > IL_TINY_MAX_STACK)
        method->tiny = false;
    if (method->clause_form == IL_CLAUSES_SMALL && !clauses_are_small(encoder))
        method->clause_form = IL_CLAUSES_FAT;
}

static void put_header(Encoder *encoder)
{
    const IlMethod *method = encoder->method;
    if (method->tiny) {
        put(encoder, encoder->code_bytes << 2 | IL_FORMAT_TINY, 1);
        return;
    }
    unsigned sections = method->clause_form == IL_CLAUSES_NONE ? 0 : IL_MORE_SECTIONS;
    put(encoder, (IL_FAT_HEADER_BYTES / 4) << 12 | method->flags | sections | IL_FORMAT_FAT, 2);
    put(encoder, method->max_stack, 2);
    put(encoder, encoder->code_bytes, 4);
    put(encoder, method->locals_token, 4);
}

static void put_instruction(Encoder *encoder, uint32_t index)
{
    const IlMethod *method = encoder->method;
    const IlInstruction *instruction = &method->instructions[index];
    if (instruction->opcode > 0xff)
        put(encoder, IL_OP_ESCAPE, 1);
    put(encoder, instruction->opcode, 1);

    IlOperand operand = il_opcode_operand(instruction->opcode);
    bool branches = operand == IL_OPERAND_SHORT_BRANCH || operand == IL_OPERAND_BRANCH;
    put(encoder,
        branches ? (uint64_t)distance(encoder, index + 1, instruction->target)
                 : instruction->operand,
        il_operand_bytes(operand));
    if (operand == IL_OPERAND_SWITCH)
        for (uint32_t i = 0; i < instruction->operand; i++)
            put(encoder,
                distance(encoder, index + 1, method->switch_targets[instruction->target + i]), 4);
}

static void put_clauses(Encoder *encoder)
{
    const IlMethod *method = encoder->method;
    bool fat = method->clause_form == IL_CLAUSES_FAT;
    unsigned offset_bytes = fat ? 4 : 2, length_bytes = fat ? 4 : 1;
    put(encoder, IL_SECTION_EXCEPTIONS | (fat ? IL_SECTION_FAT : 0), 1);
    put(encoder, section_bytes(method), 3);
    for (uint32_t i = 0; i < method->clause_count; i++) {
        const IlClause *clause = &method->clauses[i];
        bool filters = clause->flags & IL_CLAUSE_FILTER;
        put(encoder, clause->flags, fat ? 4 : 2);
        put(encoder, offset_of(encoder, clause->try_start), offset_bytes);
        put(encoder, distance(encoder, clause->try_start, clause->try_end), length_bytes);
        put(encoder, offset_of(encoder, clause->handler_start), offset_bytes);
        put(encoder, distance(encoder, clause->handler_start, clause->handler_end), length_bytes);
        put(encoder,
            filters ? offset_of(encoder, clause->class_or_filter) : clause->class_or_filter, 4);
    }
}

const char *il_encode(IlMethod *method, uint8_t **ret_body, size_t *ret_size)
{
    Encoder encoder = {.method = method};
    choose_forms(&encoder);
    if (encoder.code_bytes > IL_MAX_CODE_BYTES)
        return "it would have over 4 MiB of IL";
    if (section_bytes(method) > MAX_SECTION_BYTES)
        return "it has too many exception clauses";

    bool has_section = method->clause_form != IL_CLAUSES_NONE;
    size_t code_end = (method->tiny ? 1 : IL_FAT_HEADER_BYTES) + encoder.code_bytes;
    size_t section_start = code_end + -code_end % 4;
    size_t size = has_section ? section_start + section_bytes(method) : code_end;
    uint8_t *body = calloc(size, 1);
    if (!body)
        return IL_NO_MEMORY;

    encoder.out = body;
    put_header(&encoder);
    for (uint32_t i = 0; i < method->count; i++)
        put_instruction(&encoder, i);
    if (has_section) {
        encoder.out = body + section_start;
        put_clauses(&encoder);
    }
    *ret_body = body;
    *ret_size = size;
    return NULL;
}
