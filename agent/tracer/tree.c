#include "agent/tracer/tree.h"

#include <sys/mman.h>
#include <time.h>

#include "agent/tracer/chosen.h"
#include "agent/tracer/walker.h"

enum { TICK_NS = 1000000 };

static bool inlining;

static uint32_t find_id(FunctionId function)
{
    ModuleId module = 0;
    Token token = 0;
    if (!walk.running || CLR_CALL(clr_info, INFO_FUNCTION, function, NULL, &module, &token) < 0 ||
        (token & 0xffffff) == 0)
        return 0;
    return chosen_counter(module, token);
}

static uintptr_t map_function(FunctionId function, void *unused, int32_t *ret_hooked)
{
    uint32_t id = find_id(function);
    *ret_hooked = id != 0;
    return id ?: function;
}

static void charge_all(void)
{
    uint64_t now = read_ticks();
    for (uint32_t i = 0; i < walk.walker_count; i++) {
        Walker *walker = walk.walkers_in_use[i];
        TracerNode *top = walker ? walker->top : NULL;
        if (top)
            charge(walker, top, now);
    }
}

static void *sample(void *unused)
{
    while (walk.running) {
        nanosleep(&(struct timespec){0, TICK_NS}, NULL);
        charge_all();
    }
    return NULL;
}

const char *tree_start(TracerMemory *memory, uint32_t flags)
{
    walk.walkers = mmap(NULL, MAX_THREADS * sizeof(Walker), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (walk.walkers == MAP_FAILED)
        return "the process is out of memory";
    walk.shared = memory;
    walk.nodes = memory->nodes;
    walk.shared->node_count = NODES_AT_ONCE; /* so that node 0 can mean none */
    walk.sampled = flags & TRACER_SAMPLED;
    inlining = flags & TRACER_INLINING;
    uint32_t events = EVENTS_AT_START_UP | EVENTS_HOOKS | EVENTS_EXCEPTIONS | EVENTS_JIT |
                      (flags & TRACER_CORE ? EVENTS_NO_PRECOMPILED_CODE : 0);
    if (CLR_CALL(clr_info, INFO_SET_EVENTS, events, 0) < 0 ||
        CLR_CALL(clr_info, INFO_SET_MAPPER, map_function, NULL) < 0 || hooks_install() < 0)
        return "the runtime would not take the hooks";
    walk.running = true;
    if (walk.sampled && !thread_start(sample))
        walk.running = false;
    walk.untimed = walk.running && walk.sampled;
    return walk.running ? NULL : "the process could not start a thread";
}

bool tree_choose(ModuleId module, Token method, uint32_t id)
{
    chosen_lock();
    Chosen *chosen = chosen_add(module, method);
    if (chosen)
        chosen->counter = id;
    chosen_unlock();
    return chosen;
}

void tree_stop(void)
{
    walk.untimed = false;
    if (!atomic_exchange(&walk.running, false))
        return;
    nanosleep(&(struct timespec){0, 2L * TICK_NS}, NULL); /* for hooks that are under way */
    if (!walk.sampled)
        charge_all();
}

bool tree_allows_inlining(FunctionId callee)
{
    return inlining || !find_id(callee);
}

/* Makes the function's innermost frame the top one, and gives it; NULL if it has none. */
static TracerNode *return_to(Walker *walker, FunctionId function)
{
    uint32_t id = find_id(function);
    for (TracerNode *node = walker->top; id && node->method; node = &walk.nodes[node->parent]) {
        if (node->method == id) {
            move_to(walker, node);
            return node;
        }
    }
    return NULL;
}

void tree_on_unwinding(FunctionId function)
{
    Walker *walker = walk.running ? find_walker(false) : NULL;
    if (!walker)
        return;
    TracerNode *node = walker->cut_sp ? NULL : return_to(walker, function);
    walker->unwinds_stranger = !node;
    if (node)
        node->unwinding = true;
}

void tree_on_unwound(void)
{
    Walker *walker = walk.running ? find_walker(false) : NULL;
    if (!walker)
        return;
    if (!walker->unwinds_stranger && walker->top->unwinding)
        move_to(walker, &walk.nodes[walker->top->parent]);
    walker->unwinds_stranger = false;
}

void tree_on_caught(FunctionId function)
{
    Walker *walker = walk.running ? find_walker(false) : NULL;
    if (!walker)
        return;
    TracerNode *node = walker->cut_sp ? NULL : return_to(walker, function);
    walker->unwinds_stranger = false;
    if (node)
        node->unwinding = false;
}
