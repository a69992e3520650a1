/* What must hold of any method's IL: shared by the unit test, the fuzz target and the framework's
 * round trip. */
#pragma once

#include <glib.h>
#include <stdlib.h>
#include <string.h>

#include "agent/tracer/il_method.h"
#include "agent/tracer/il_rewrite.h"

enum { FAITHFUL_TOKEN = 0x0a123456 };

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(IlMethod, il_method_clear)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(IlRewritten, il_rewritten_clear)

/** Whether decoding and encoding gives the same bytes. */
static inline bool il_round_trips(const uint8_t *body, size_t size)
{
    g_auto(IlMethod) method = {0};
    g_autofree uint8_t *again = NULL;
    size_t again_size = 0;
    return !il_decode(body, size, &method) && !il_encode(&method, &again, &again_size) &&
           again_size == method.decoded_bytes && memcmp(again, body, again_size) == 0;
}

/** Counts the entry and every `stride`-th instruction that is sure to have room; the address is the
 * offset. */
static inline GArray *il_counters_every(const IlMethod *method, uint32_t stride)
{
    GArray *counters = g_array_new(false, false, sizeof(IlCounter));
    IlCounter entry = {IL_ENTRY, IL_ENTRY};
    g_array_append_val(counters, entry);
    uint32_t bound_until = 0;
    for (uint32_t i = 0; i < method->count; i++) {
        const IlInstruction *instruction = &method->instructions[i];
        IlCounter counter = {instruction->offset, instruction->offset};
        if (i >= bound_until && i % stride == 0)
            g_array_append_val(counters, counter);
        uint16_t opcode = instruction->opcode;
        if (opcode == IL_OP_TAIL)
            bound_until = i + 4;
        else if (il_opcode_is_prefix(opcode) || opcode == IL_OP_LDFTN || opcode == IL_OP_LDVIRTFTN)
            bound_until = MAX(bound_until, i + 2);
    }
    return counters;
}

static inline bool il_skip_counter(const IlMethod *method, uint32_t *at, uint64_t address)
{
    const IlInstruction *next = &method->instructions[*at];
    *at += 4;
    return *at < method->count && next[0].opcode == IL_OP_LDC_I8 && next[0].operand == address &&
           next[1].opcode == IL_OP_CONV_U && next[2].opcode == IL_OP_CALL &&
           next[2].operand == FAITHFUL_TOKEN && next[3].opcode == IL_OP_POP;
}

/* `moved` gives, for each old instruction and for the end, the index of its counter or else of
 * itself. */
static inline bool il_same_instruction(const IlMethod *old, const IlInstruction *before,
                                       const IlMethod *new, const IlInstruction *after,
                                       const uint32_t *moved)
{
    IlOperand operand = il_opcode_operand(before->opcode);
    if (after->opcode != before->opcode &&
        !(operand == IL_OPERAND_SHORT_BRANCH && after->opcode == il_opcode_widened(before->opcode)))
        return false;
    if (operand == IL_OPERAND_SHORT_BRANCH || operand == IL_OPERAND_BRANCH)
        return after->target == moved[before->target];
    if (after->operand != before->operand)
        return false;
    for (uint32_t i = 0; operand == IL_OPERAND_SWITCH && i < before->operand; i++)
        if (new->switch_targets[after->target + i] !=
            moved[old->switch_targets[before->target + i]])
            return false;
    return true;
}

static inline bool il_same_clauses(const IlMethod *old, const IlMethod *new, const uint32_t *moved)
{
    for (uint32_t i = 0; i < old->clause_count && i < new->clause_count; i++) {
        IlClause was = old->clauses[i];
        IlClause expected = {
            .flags = was.flags,
            .try_start = moved[was.try_start],
            .try_end = moved[was.try_end],
            .handler_start = moved[was.handler_start],
            .handler_end = moved[was.handler_end],
            .class_or_filter =
                was.flags & IL_CLAUSE_FILTER ? moved[was.class_or_filter] : was.class_or_filter,
        };
        if (memcmp(&expected, &new->clauses[i], sizeof expected) != 0)
            return false;
    }
    return old->clause_count == new->clause_count;
}

/** NULL if rewriting adds the counters of il_counters_every() and changes nothing else; otherwise
 * the fault. */
static inline const char *il_rewriting_fault(const uint8_t *body, size_t size, uint32_t stride)
{
    g_auto(IlMethod) old = {0};
    g_auto(IlMethod) new = {0};
    g_auto(IlRewritten) rewritten = {0};
    const char *why = il_decode(body, size, &old);
    if (why)
        return why;
    g_autoptr(GArray) list = il_counters_every(&old, stride);
    const IlCounter *counters = (void *)list->data;
    why = il_rewrite(body, size, counters, list->len, FAITHFUL_TOKEN, &rewritten);
    if (why || (why = il_decode(rewritten.body, rewritten.size, &new)))
        return why;
    if (new.max_stack != old.max_stack + 1 || new.locals_token != old.locals_token ||
        new.flags != old.flags || new.count != old.count + 4 * list->len ||
        new.decoded_bytes != rewritten.size || rewritten.map_count != old.count)
        return "the header or the size is wrong";

    g_autofree uint32_t *moved = g_new(uint32_t, old.count + 1);
    g_autofree uint32_t *own = g_new(uint32_t, old.count);
    uint32_t at = 0, counter = 1;
    if (!il_skip_counter(&new, &at, IL_ENTRY))
        return "the entry has no counter";
    for (uint32_t i = 0; i < old.count; i++) {
        moved[i] = at;
        uint32_t offset = old.instructions[i].offset;
        if (rewritten.map[i].old_offset != offset ||
            rewritten.map[i].new_offset != (i ? new.instructions[at].offset : 0))
            return "the map is wrong";
        if (counter < list->len && counters[counter].offset == offset &&
            !il_skip_counter(&new, &at, counters[counter++].address))
            return "a counter is missing";
        own[i] = at++;
    }
    moved[old.count] = at;
    for (uint32_t i = 0; i < old.count; i++)
        if (!il_same_instruction(&old, &old.instructions[i], &new, &new.instructions[own[i]],
                                 moved))
            return "an instruction changed";
    return il_same_clauses(&old, &new, moved) ? NULL : "an exception clause changed";
}
