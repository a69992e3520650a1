#include "agent/tracer/il_rewrite.h"

#include <stdlib.h>

#include "agent/tracer/il_method.h"

enum { COUNTER_INSTRUCTIONS = 4, COUNTER_BYTES = 16, COUNTER_STACK_SLOTS = 1 };

/* Slot 0 is the method's entry, and slot i + 1 the place before instruction i. */
typedef struct {
    uint32_t counters; /* how many it holds */
    uint32_t start;    /* its first instruction in the new list */
    uint32_t next;     /* where its next counter goes */
} Slot;

typedef struct {
    IlMethod method;
    Slot *slots;
    IlMapEntry *map;
    uint32_t original_count;
} Rewriter;

/* ECMA-335 III.2 and III.4.21 fix some sequences, and the JIT looks for them. */
static const char *check_room_before(const IlMethod *method, uint32_t index)
{
    if (index == 0)
        return NULL;
    const IlInstruction *instructions = method->instructions;
    uint16_t previous = instructions[index - 1].opcode;
    if (il_opcode_is_prefix(previous))
        return "a counter would part an instruction from its prefix";
    if ((previous == IL_OP_LDFTN || previous == IL_OP_LDVIRTFTN) &&
        instructions[index].opcode == IL_OP_NEWOBJ)
        return "a counter would interrupt the making of a delegate";
    /* A call has two prefixes at most: constrained. and tail. */
    for (uint32_t back = 2; back <= 3 && back <= index; back++) {
        uint16_t opcode = instructions[index - back].opcode;
        if (opcode == IL_OP_TAIL)
            return "a counter would follow a tail call";
        if (!il_opcode_is_prefix(opcode))
            break;
    }
    return NULL;
}

static const char *find_slot(const IlMethod *method, uint32_t offset, uint32_t *ret_slot)
{
    if (offset == IL_ENTRY) {
        *ret_slot = 0;
        return NULL;
    }
    uint32_t index = 0;
    if (!il_method_find(method, offset, &index))
        return "a place to count is not at an instruction";
    *ret_slot = index + 1;
    return check_room_before(method, index);
}

static const char *plan_slots(Rewriter *rewriter, const IlCounter *counters, size_t counter_count)
{
    for (size_t i = 0; i < counter_count; i++) {
        uint32_t slot = 0;
        const char *why = find_slot(&rewriter->method, counters[i].offset, &slot);
        if (why)
            return why;
        rewriter->slots[slot].counters++;
    }
    /* One more slot stands for the end of the code, where exception blocks may end. */
    uint32_t start = 0;
    for (uint32_t i = 0; i < rewriter->original_count + 2; i++) {
        Slot *slot = &rewriter->slots[i];
        slot->start = slot->next = start;
        start += slot->counters * COUNTER_INSTRUCTIONS + (i > 0);
    }
    return NULL;
}

/* Whatever led to an instruction now leads to its counters, which thus lie in the same exception
 * blocks. */
static void redirect(const Rewriter *rewriter, uint32_t *index)
{
    *index = rewriter->slots[*index + 1].start;
}

static void redirect_all(Rewriter *rewriter)
{
    IlMethod *method = &rewriter->method;
    for (uint32_t i = 0; i < method->count; i++) {
        IlOperand operand = il_opcode_operand(method->instructions[i].opcode);
        if (operand == IL_OPERAND_SHORT_BRANCH || operand == IL_OPERAND_BRANCH)
            redirect(rewriter, &method->instructions[i].target);
    }
    for (uint32_t i = 0; i < method->switch_target_count; i++)
        redirect(rewriter, &method->switch_targets[i]);
    for (uint32_t i = 0; i < method->clause_count; i++) {
        IlClause *clause = &method->clauses[i];
        redirect(rewriter, &clause->try_start);
        redirect(rewriter, &clause->try_end);
        redirect(rewriter, &clause->handler_start);
        redirect(rewriter, &clause->handler_end);
        if (clause->flags & IL_CLAUSE_FILTER)
            redirect(rewriter, &clause->class_or_filter);
    }
}

static const char *insert_counters(Rewriter *rewriter, const IlCounter *counters,
                                   size_t counter_count, uint32_t increment_token)
{
    IlMethod *method = &rewriter->method;
    uint32_t count = method->count + counter_count * COUNTER_INSTRUCTIONS;
    IlInstruction *merged = calloc(count, sizeof *merged);
    if (!merged)
        return IL_NO_MEMORY;

    for (size_t i = 0; i < counter_count; i++) {
        uint32_t slot = 0;
        find_slot(method, counters[i].offset, &slot);
        IlInstruction *counter = merged + rewriter->slots[slot].next;
        counter[0] = (IlInstruction){.opcode = IL_OP_LDC_I8, .operand = counters[i].address};
        counter[1] = (IlInstruction){.opcode = IL_OP_CONV_U};
        counter[2] = (IlInstruction){.opcode = IL_OP_CALL, .operand = increment_token};
        counter[3] = (IlInstruction){.opcode = IL_OP_POP};
        rewriter->slots[slot].next += COUNTER_INSTRUCTIONS;
    }
    redirect_all(rewriter);
    for (uint32_t i = 0; i < method->count; i++) {
        merged[rewriter->slots[i + 1].next] = method->instructions[i];
        rewriter->map[i] =
            (IlMapEntry){.old_offset = method->instructions[i].offset, .accurate = 1};
    }
    free(method->instructions);
    method->instructions = merged;
    method->count = count;
    if (counter_count > 0)
        method->max_stack += COUNTER_STACK_SLOTS;
    return NULL;
}

static const char *rewrite(Rewriter *rewriter, const IlCounter *counters, size_t counter_count,
                           uint32_t increment_token, IlRewritten *ret)
{
    IlMethod *method = &rewriter->method;
    if (counter_count > IL_MAX_CODE_BYTES / COUNTER_BYTES)
        return "it has too many places to count";
    if (method->max_stack > UINT16_MAX - COUNTER_STACK_SLOTS)
        return "its evaluation stack has no room for a counter";
    rewriter->original_count = method->count;
    rewriter->slots = calloc(method->count + 2, sizeof *rewriter->slots);
    rewriter->map = calloc(method->count, sizeof *rewriter->map);
    if (!rewriter->slots || !rewriter->map)
        return IL_NO_MEMORY;

    const char *why = plan_slots(rewriter, counters, counter_count);
    if (!why)
        why = insert_counters(rewriter, counters, counter_count, increment_token);
    if (!why)
        why = il_encode(method, &ret->body, &ret->size);
    if (why)
        return why;

    /* The first entry stays 0, so that the entry's counters belong to the first instruction. */
    for (uint32_t i = 1; i < rewriter->original_count; i++)
        rewriter->map[i].new_offset = method->instructions[rewriter->slots[i + 1].start].offset;
    ret->map = rewriter->map;
    ret->map_count = rewriter->original_count;
    rewriter->map = NULL;
    return NULL;
}

const char *il_rewrite(const uint8_t *body, size_t size, const IlCounter *counters,
                       size_t counter_count, uint32_t increment_token, IlRewritten *ret)
{
    Rewriter rewriter = {0};
    const char *why = il_decode(body, size, &rewriter.method);
    if (!why)
        why = rewrite(&rewriter, counters, counter_count, increment_token, ret);
    il_method_clear(&rewriter.method);
    free(rewriter.slots);
    free(rewriter.map);
    return why;
}

void il_rewritten_clear(IlRewritten *rewritten)
{
    free(rewritten->body);
    free(rewritten->map);
    *rewritten = (IlRewritten){0};
}
