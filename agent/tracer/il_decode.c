#include <stdlib.h>

#include "agent/tracer/il_method.h"

#define CUT_SHORT "its IL is cut short"

/* Yields zeros after its first failure. */
typedef struct {
    const uint8_t *data;
    size_t size, at;
    bool failed;
} Reader;

static void skip(Reader *in, uint64_t bytes)
{
    if (bytes > in->size - in->at)
        in->failed = true;
    else
        in->at += bytes;
}

static uint64_t take(Reader *in, unsigned bytes)
{
    size_t start = in->at;
    skip(in, bytes);
    uint64_t value = 0;
    for (unsigned i = 0; i < bytes && !in->failed; i++)
        value |= (uint64_t)in->data[start + i] << (8 * i);
    return value;
}

static const char *decode_header(Reader *in, IlMethod *method, uint32_t *ret_code_bytes,
                                 bool *ret_sections)
{
    unsigned first = take(in, 1);
    if ((first & IL_FORMAT_MASK) == IL_FORMAT_TINY) {
        method->tiny = true;
        method->max_stack = IL_TINY_MAX_STACK;
        *ret_code_bytes = first >> 2;
        *ret_sections = false;
        return NULL;
    }
    unsigned word = first | take(in, 1) << 8;
    method->flags = word & 0xfff & ~(IL_FORMAT_MASK | IL_MORE_SECTIONS);
    method->max_stack = take(in, 2);
    *ret_code_bytes = take(in, 4);
    method->locals_token = take(in, 4);
    *ret_sections = word & IL_MORE_SECTIONS;
    if (in->failed)
        return CUT_SHORT;
    if ((word & IL_FORMAT_MASK) != IL_FORMAT_FAT || (word >> 12) * 4 != IL_FAT_HEADER_BYTES)
        return "its IL has a header of an unknown form";
    return NULL;
}

/* Leaves a switch's targets unread. */
static const char *decode_instruction(Reader *code, IlInstruction *instruction)
{
    *instruction = (IlInstruction){.offset = code->at};
    instruction->opcode = take(code, 1);
    if (instruction->opcode == IL_OP_ESCAPE)
        instruction->opcode = IL_OP_ESCAPE << 8 | take(code, 1);
    IlOperand operand = il_opcode_operand(instruction->opcode);
    if (operand == IL_OPERAND_UNKNOWN)
        return "its IL has an unknown opcode";
    instruction->operand = take(code, il_operand_bytes(operand));
    if (operand == IL_OPERAND_SWITCH)
        skip(code, instruction->operand * 4);
    return code->failed ? CUT_SHORT : NULL;
}

static const char *decode_instructions(Reader code, IlMethod *method)
{
    IlInstruction last = {0};
    for (Reader counting = code; counting.at < counting.size; method->count++) {
        const char *why = decode_instruction(&counting, &last);
        if (why)
            return why;
        if (il_opcode_operand(last.opcode) == IL_OPERAND_SWITCH)
            method->switch_target_count += last.operand;
    }
    if (method->count == 0)
        return "it has no IL";
    if (il_opcode_is_prefix(last.opcode))
        return "its IL ends in a prefix";

    method->instructions = calloc(method->count, sizeof *method->instructions);
    method->switch_targets =
        calloc(method->switch_target_count + 1, sizeof *method->switch_targets);
    if (!method->instructions || !method->switch_targets)
        return IL_NO_MEMORY;
    for (uint32_t i = 0; i < method->count; i++)
        decode_instruction(&code, &method->instructions[i]);
    return NULL;
}

bool il_method_find(const IlMethod *method, uint32_t offset, uint32_t *ret_index)
{
    uint32_t low = 0, high = method->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (method->instructions[middle].offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == method->count || method->instructions[low].offset != offset)
        return false;
    *ret_index = low;
    return true;
}

static bool find_target(const IlMethod *method, int64_t offset, uint32_t *ret_index)
{
    return offset >= 0 && offset < IL_MAX_CODE_BYTES && il_method_find(method, offset, ret_index) &&
           !(*ret_index > 0 && il_opcode_is_prefix(method->instructions[*ret_index - 1].opcode));
}

static const char *resolve_branches(Reader code, IlMethod *method)
{
    uint32_t switch_targets = 0;
    for (uint32_t i = 0; i < method->count; i++) {
        IlInstruction *instruction = &method->instructions[i];
        int64_t next = i + 1 < method->count ? instruction[1].offset : (int64_t)code.size;
        bool found = true;
        switch (il_opcode_operand(instruction->opcode)) {
        case IL_OPERAND_SHORT_BRANCH:
            found = find_target(method, next + (int8_t)instruction->operand, &instruction->target);
            break;
        case IL_OPERAND_BRANCH:
            found = find_target(method, next + (int32_t)instruction->operand, &instruction->target);
            break;
        case IL_OPERAND_SWITCH:
            instruction->target = switch_targets;
            for (code.at = next - instruction->operand * 4; found && code.at < (size_t)next;)
                found = find_target(method, next + (int32_t)take(&code, 4),
                                    &method->switch_targets[switch_targets++]);
            break;
        default:
            break;
        }
        if (!found)
            return "a branch in its IL does not lead to an instruction";
    }
    return NULL;
}

static bool decode_block(Reader *in, const IlMethod *method, uint32_t code_bytes,
                         uint32_t *ret_start, uint32_t *ret_end)
{
    bool fat = method->clause_form == IL_CLAUSES_FAT;
    int64_t start = (int64_t)take(in, fat ? 4 : 2);
    int64_t end = start + (int64_t)take(in, fat ? 4 : 1);
    *ret_end = method->count;
    return end > start && find_target(method, start, ret_start) &&
           (end == code_bytes || find_target(method, end, ret_end));
}

static bool decode_clause(Reader *in, const IlMethod *method, uint32_t code_bytes, IlClause *clause)
{
    clause->flags = take(in, method->clause_form == IL_CLAUSES_FAT ? 4 : 2);
    if (!decode_block(in, method, code_bytes, &clause->try_start, &clause->try_end) ||
        !decode_block(in, method, code_bytes, &clause->handler_start, &clause->handler_end))
        return false;
    clause->class_or_filter = take(in, 4);
    return !(clause->flags & IL_CLAUSE_FILTER) ||
           find_target(method, clause->class_or_filter, &clause->class_or_filter);
}

static const char *decode_clauses(Reader *in, IlMethod *method, uint32_t code_bytes)
{
    skip(in, -in->at % 4);
    unsigned kind = take(in, 1);
    uint32_t bytes = take(in, 3);
    if (in->failed)
        return CUT_SHORT;
    if ((kind & ~IL_SECTION_FAT) != IL_SECTION_EXCEPTIONS)
        return "its IL has a data section other than one table of exception clauses";

    bool fat = kind & IL_SECTION_FAT;
    size_t clause_bytes = fat ? IL_FAT_CLAUSE_BYTES : IL_SMALL_CLAUSE_BYTES;
    method->clause_form = fat ? IL_CLAUSES_FAT : IL_CLAUSES_SMALL;
    /* Rounding down serves both the compilers that count the section's header and those that do
     * not. */
    method->clause_count = (fat ? bytes : bytes & 0xff) / clause_bytes;
    if (method->clause_count * clause_bytes > in->size - in->at)
        return CUT_SHORT;
    method->clauses = calloc(method->clause_count + 1, sizeof *method->clauses);
    if (!method->clauses)
        return IL_NO_MEMORY;
    for (uint32_t i = 0; i < method->clause_count; i++)
        if (!decode_clause(in, method, code_bytes, &method->clauses[i]))
            return "an exception clause in its IL does not enclose whole instructions";
    return NULL;
}

static const char *decode_method(Reader *in, IlMethod *method)
{
    uint32_t code_bytes = 0;
    bool has_sections = false;
    const char *why = decode_header(in, method, &code_bytes, &has_sections);
    if (why)
        return why;
    if (code_bytes > IL_MAX_CODE_BYTES)
        return "it has over 4 MiB of IL";

    Reader code = {.data = in->data + in->at, .size = code_bytes};
    skip(in, code_bytes);
    if (in->failed)
        return CUT_SHORT;
    why = decode_instructions(code, method);
    if (!why)
        why = resolve_branches(code, method);
    if (!why && has_sections)
        why = decode_clauses(in, method, code_bytes);
    method->decoded_bytes = in->at;
    return why;
}

const char *il_decode(const uint8_t *body, size_t size, IlMethod *ret)
{
    Reader in = {.data = body, .size = size};
    IlMethod method = {0};
    const char *why = decode_method(&in, &method);
    if (why)
        il_method_clear(&method);
    else
        *ret = method;
    return why;
}

void il_method_clear(IlMethod *method)
{
    free(method->instructions);
    free(method->switch_targets);
    free(method->clauses);
    *method = (IlMethod){0};
}
