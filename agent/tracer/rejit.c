#include "agent/tracer/rejit.h"

#include <stdlib.h>
#include <string.h>

#include "agent/tracer/chosen.h"
#include "agent/tracer/metadata.h"

enum { CONTROL_SET_BODY = 4, CONTROL_SET_MAP = 5 };
enum { BLOCK_INLINING = 0x1, TELL_OF_INLINERS = 0x2 };

#define NO_MEMORY "the process is out of memory"

static const char *check_module(Module *module)
{
    /* The counters call into it, and the JIT and precompiled code inline it without a record. */
    if (strcmp(module->name, "System.Private.CoreLib") == 0)
        return "it is part of the runtime's core library";
    if (!module->increment && !module->refusal)
        module->refusal = metadata_refer_to_increment(module->id, &module->increment);
    return module->refusal;
}

static const char *rewrite(const Module *module, Token method, const uint32_t *offsets,
                           size_t count, const uint64_t *counters, IlRewritten *ret)
{
    const uint8_t *body = NULL;
    uint32_t size = 0;
    if (CLR_CALL(clr_info, INFO_IL_BODY, module->id, method, &body, &size) < 0 || !body)
        return "it has no IL";
    AUTO_CLR metadata = metadata_open(module->id);
    if (metadata && metadata_is_intrinsic(metadata, method))
        return "the JIT replaces calls of it";
    IlCounter *places = calloc(count + 1, sizeof(*places));
    if (!places)
        return NO_MEMORY;
    for (size_t i = 0; i < count; i++)
        places[i] = (IlCounter){offsets[i], (uintptr_t)&counters[i]};
    const char *refusal = il_rewrite(body, size, places, count, module->increment, ret);
    free(places);
    return refusal;
}

const char *rejit_prepare(Module *module, Token method, const uint32_t *offsets, size_t count,
                          uint64_t *counters, uint32_t id)
{
    IlRewritten code = {0};
    const char *refusal =
        check_module(module) ?: rewrite(module, method, offsets, count, counters, &code);
    if (refusal)
        return refusal;
    chosen_lock();
    Chosen *chosen = chosen_add(module->id, method);
    if (chosen) {
        il_rewritten_clear(&chosen->code);
        *chosen = (Chosen){module->id, method, id, code};
    } else {
        il_rewritten_clear(&code);
    }
    chosen_unlock();
    return chosen ? NULL : NO_MEMORY;
}

/* Methods as the runtime takes them. */
typedef struct {
    ModuleId *modules;
    Token *tokens;
    Result *results;
    uint32_t count;
} Batch;

static void batch_clear(Batch *batch)
{
    free(batch->modules);
    free(batch->tokens);
    free(batch->results);
}

/* Takes the methods whose `requested` is as given, and marks them as requested. Needs the lock. */
static bool batch_fill(Batch *batch, bool requested)
{
    uint32_t count = 0;
    Chosen *all = chosen_all(&count);
    *batch = (Batch){calloc(count + 1, sizeof(ModuleId)), calloc(count + 1, sizeof(Token)),
                     calloc(count + 1, sizeof(Result))};
    if (!batch->modules || !batch->tokens || !batch->results)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        if (all[i].requested != requested)
            continue;
        all[i].requested = true;
        batch->modules[batch->count] = all[i].module;
        batch->tokens[batch->count++] = all[i].token;
    }
    return true;
}

const char *rejit_apply(void)
{
    __attribute__((cleanup(batch_clear))) Batch batch;
    chosen_lock();
    bool filled = batch_fill(&batch, false);
    chosen_unlock();
    if (!filled)
        return NO_MEMORY;
    /* Without being told of inliners, we would get no say in a method that inlined itself. */
    if (batch.count &&
        CLR_CALL(clr_info, INFO_REJIT_WITH_INLINERS, BLOCK_INLINING | TELL_OF_INLINERS, batch.count,
                 batch.modules, batch.tokens) < 0)
        return "the runtime would not recompile the methods; a debugger or "
               "DOTNET_ProfAPI_RejitOnAttach=0 can be the cause";
    return NULL;
}

size_t rejit_list_failures(uint32_t *ids, size_t limit)
{
    size_t listed = 0;
    uint32_t count = 0;
    chosen_lock();
    const Chosen *all = chosen_all(&count);
    for (uint32_t i = 0; i < count && listed < limit; i++)
        if (all[i].failed && all[i].counter)
            ids[listed++] = all[i].counter;
    chosen_unlock();
    return listed;
}

const char *rejit_revert(void)
{
    __attribute__((cleanup(batch_clear))) Batch batch;
    chosen_lock();
    bool filled = batch_fill(&batch, true);
    if (filled)
        chosen_clear();
    chosen_unlock();
    if (!filled)
        return NO_MEMORY;
    if (batch.count && CLR_CALL(clr_info, INFO_REVERT, batch.count, batch.modules, batch.tokens,
                                batch.results) < 0)
        return "the runtime would not restore the original code";
    return NULL;
}

bool rejit_on_compiling(ModuleId module, Token method, ClrObject *control)
{
    if (clr_module_flags(module) & (MODULE_COLLECTIBLE | MODULE_DYNAMIC))
        return false; /* it may be gone by the time of reverting */
    chosen_lock();
    Chosen *chosen = chosen_add(module, method);
    const IlRewritten *code = chosen && chosen->counter ? &chosen->code : NULL;
    if (code) { /* both calls only copy */
        chosen->failed |= CLR_CALL(control, CONTROL_SET_BODY, code->size, code->body) < 0;
        if (!chosen->failed)
            CLR_CALL(control, CONTROL_SET_MAP, code->map_count, code->map);
    } else if (chosen) {
        chosen->requested = true;
    }
    chosen_unlock();
    return !code;
}

void rejit_on_failure(ModuleId module, Token method)
{
    chosen_lock();
    Chosen *chosen = chosen_find(module, method);
    if (chosen)
        chosen->failed = true;
    chosen_unlock();
}
