#include "agent/tracer/tree.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <time.h>

#include "agent/tracer/chosen.h"

enum { THREAD_BITS = 13, MAX_THREADS = 1 << THREAD_BITS, MAX_PROBES = 256 };
enum { RECENT_BITS = 9, NODES_AT_ONCE = 32, TICK_NS = 1000000 };

/* Where one thread is in its part of the tree. A later thread on the same stack carries on. */
typedef struct {
    _Alignas(64) _Atomic uintptr_t owner; /* its thread pointer; 0 when free */
    TracerNode *_Atomic top;              /* NULL when there was no node for its root */
    uint64_t charged_at;
    uint64_t cut_sp; /* calls below this place on the stack have no node */
    uint32_t next_node, end_node;
    bool unwinds_stranger; /* the frame that an exception is leaving has no hooks */
    uint32_t recent[1 << RECENT_BITS];
} Walker;

static TracerMemory *shared;
static Walker *walkers;
static Walker *_Atomic walkers_in_use[MAX_THREADS];
static _Atomic uint32_t walker_count;
static _Atomic bool running;
static bool sampled, inlining;

/*
 * Hooks run between a call and its callee with the arguments still in their registers, on threads
 * that the garbage collector waits for. So they call nothing, not even for thread-local storage,
 * and the whole library is built without vector registers.
 */
#define IN_HOOK static inline __attribute__((always_inline))
#define RELAXED(variable) atomic_load_explicit(&(variable), memory_order_relaxed)

IN_HOOK uint64_t read_ticks(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

IN_HOOK TracerNode *take_node(Walker *walker)
{
    if (walker->next_node == walker->end_node) {
        if (__atomic_load_n(&shared->node_count, __ATOMIC_RELAXED) >= TRACER_MAX_NODES)
            return NULL;
        uint64_t first = __atomic_fetch_add(&shared->node_count, NODES_AT_ONCE, __ATOMIC_RELAXED);
        if (first >= TRACER_MAX_NODES)
            return NULL;
        walker->next_node = first;
        walker->end_node = first + NODES_AT_ONCE;
    }
    return &shared->nodes[walker->next_node++];
}

IN_HOOK void begin_walking(Walker *walker)
{
    TracerNode *root = take_node(walker);
    if (root)
        root->caller_sp = UINT64_MAX;
    walker->charged_at = read_ticks();
    walker->top = root;
    walkers_in_use[walker_count++] = walker;
}

/* NULL when the thread has no place in the tree. */
IN_HOOK Walker *find_walker(bool creates)
{
    uintptr_t self = (uintptr_t)__builtin_thread_pointer();
    uint32_t home = self * UINT64_C(0x9e3779b97f4a7c15) >> (64 - THREAD_BITS);
    for (uint32_t probe = 0; probe < MAX_PROBES; probe++) {
        Walker *walker = &walkers[(home + probe) % MAX_THREADS];
        uintptr_t owner = RELAXED(walker->owner);
        if (__builtin_expect(owner != self, 0)) {
            if (!owner && !creates)
                return NULL;
            if (owner || !atomic_compare_exchange_strong(&walker->owner, &owner, self))
                continue;
            begin_walking(walker);
        }
        return RELAXED(walker->top) ? walker : NULL;
    }
    return NULL;
}

/* The counters of two processors can differ a little. */
IN_HOOK void charge(Walker *walker, TracerNode *node, uint64_t now)
{
    if (now > walker->charged_at)
        node->ticks += now - walker->charged_at;
    walker->charged_at = now;
}

IN_HOOK void move_to(Walker *walker, TracerNode *node)
{
    if (!sampled)
        charge(walker, RELAXED(walker->top), read_ticks());
    atomic_store_explicit(&walker->top, node, memory_order_relaxed);
}

/* Going by the stack pointer also drops any frames that were left without a word. */
IN_HOOK TracerNode *find_caller(Walker *walker, uint64_t caller_sp)
{
    TracerNode *node = RELAXED(walker->top);
    while (node->caller_sp <= caller_sp)
        node = &shared->nodes[node->parent];
    if (caller_sp >= walker->cut_sp)
        walker->cut_sp = 0;
    return node;
}

IN_HOOK TracerNode *find_child(Walker *walker, TracerNode *caller, uint32_t method)
{
    TracerNode *nodes = shared->nodes;
    if (nodes[caller->first_child].method == method)
        return &nodes[caller->first_child];
    uint32_t parent = caller - nodes;
    uint32_t *recent =
        &walker->recent[(parent * 40503 + method) * 2654435761u >> (32 - RECENT_BITS)];
    if (nodes[*recent].method == method && nodes[*recent].parent == parent)
        return &nodes[*recent];
    for (*recent = caller->first_child; *recent; *recent = nodes[*recent].sibling)
        if (nodes[*recent].method == method)
            return &nodes[*recent];

    TracerNode *child = caller->depth < TRACER_MAX_DEPTH ? take_node(walker) : NULL;
    if (!child)
        return NULL;
    child->parent = parent;
    child->depth = caller->depth + 1;
    child->sibling = caller->first_child;
    __atomic_store_n(&child->method, method, __ATOMIC_RELEASE);
    caller->first_child = child - nodes;
    return child;
}

#ifdef __x86_64__
#define HOOK static __attribute__((used, no_caller_saved_registers))

HOOK void enter(uint64_t method, uint64_t caller_sp)
{
    if (!RELAXED(running))
        return;
    Walker *walker = find_walker(true);
    TracerNode *caller = walker ? find_caller(walker, caller_sp) : NULL;
    TracerNode *node = caller && !walker->cut_sp ? find_child(walker, caller, method) : NULL;
    if (!node) {
        __atomic_fetch_add(&shared->counters[method], 1, __ATOMIC_RELAXED);
        if (walker && !walker->cut_sp)
            walker->cut_sp = caller_sp;
        return;
    }
    node->calls++;
    node->caller_sp = caller_sp;
    node->unwinding = false;
    move_to(walker, node);
}

/* Also before an explicit tail call, whose callee thus shows under this method's caller. */
HOOK void leave(uint64_t method, uint64_t caller_sp)
{
    Walker *walker = RELAXED(running) ? find_walker(false) : NULL;
    if (walker)
        move_to(walker, find_caller(walker, caller_sp));
}

/* At an entry the usual registers are taken, and the JIT passes the two values in r14 and r15. */
__attribute__((visibility("hidden"))) void enter_from_prolog(void);
__asm__(".pushsection .text\n"
        "enter_from_prolog:\n"
        "    push %rdi\n"
        "    push %rsi\n"
        "    mov %r14, %rdi\n"
        "    mov %r15, %rsi\n"
        "    call enter\n"
        "    pop %rsi\n"
        "    pop %rdi\n"
        "    ret\n"
        ".popsection\n");

static Result install_hooks(void)
{
    return CLR_CALL(clr_info, INFO_SET_HOOKS, enter_from_prolog, leave, leave);
}
#else
static Result install_hooks(void)
{
    return RESULT_FAILED;
}
#endif

/* With `whole_module`, not 0 when any method of the function's module is chosen. */
static uint32_t find_id(FunctionId function, bool whole_module)
{
    ModuleId module = 0;
    Token token = 0;
    if (!running || CLR_CALL(clr_info, INFO_FUNCTION, function, NULL, &module, &token) < 0 ||
        (token & 0xffffff) == 0)
        return 0;
    return chosen_counter(module, whole_module ? 0 : token);
}

static uintptr_t map_function(FunctionId function, void *unused, int32_t *ret_hooked)
{
    uint32_t id = find_id(function, false);
    *ret_hooked = id != 0;
    return id ?: function;
}

static void charge_all(void)
{
    uint64_t now = read_ticks();
    for (uint32_t i = 0; i < walker_count; i++) {
        Walker *walker = walkers_in_use[i];
        TracerNode *top = walker ? walker->top : NULL;
        if (top)
            charge(walker, top, now);
    }
}

static void *sample(void *unused)
{
    while (running) {
        nanosleep(&(struct timespec){0, TICK_NS}, NULL);
        charge_all();
    }
    return NULL;
}

const char *tree_start(TracerMemory *memory, uint32_t flags)
{
    walkers = mmap(NULL, MAX_THREADS * sizeof(Walker), PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (walkers == MAP_FAILED)
        return "the process is out of memory";
    shared = memory;
    shared->node_count = NODES_AT_ONCE; /* so that node 0 can mean none */
    sampled = flags & TRACER_SAMPLED;
    inlining = flags & TRACER_INLINING;
    uint32_t events = EVENTS_MODULES | EVENTS_REJIT | EVENTS_HOOKS | EVENTS_EXCEPTIONS |
                      EVENTS_JIT | EVENTS_PRECOMPILED_SEARCHES |
                      (flags & TRACER_CORE ? EVENTS_NO_PRECOMPILED_CODE : 0);
    if (CLR_CALL(clr_info, INFO_SET_EVENTS, events, 0) < 0 ||
        CLR_CALL(clr_info, INFO_SET_MAPPER, map_function, NULL) < 0 || install_hooks() < 0)
        return "the runtime would not take the hooks";
    running = true;
    if (sampled && !thread_start(sample))
        running = false;
    return running ? NULL : "the process could not start a thread";
}

bool tree_choose(ModuleId module, Token method, uint32_t id)
{
    const Token tokens[] = {0, method};
    Chosen *chosen = NULL;
    chosen_lock();
    for (int i = 0; i < 2 && (chosen = chosen_add(module, tokens[i])); i++)
        chosen->counter = id;
    chosen_unlock();
    return chosen;
}

void tree_stop(void)
{
    if (!atomic_exchange(&running, false))
        return;
    nanosleep(&(struct timespec){0, 2L * TICK_NS}, NULL); /* for hooks that are under way */
    if (!sampled)
        charge_all();
}

bool tree_allows_inlining(FunctionId callee)
{
    return inlining || !find_id(callee, false);
}

/* Precompiled code has no hooks, and may have any method of its module inlined. */
bool tree_allows_precompiled(FunctionId function)
{
    return !find_id(function, true);
}

/* Makes the function's innermost frame the top one, and gives it; NULL if it has none. */
static TracerNode *return_to(Walker *walker, FunctionId function)
{
    uint32_t id = find_id(function, false);
    for (TracerNode *node = walker->top; id && node->method; node = &shared->nodes[node->parent]) {
        if (node->method == id) {
            move_to(walker, node);
            return node;
        }
    }
    return NULL;
}

void tree_on_unwinding(FunctionId function)
{
    Walker *walker = running ? find_walker(false) : NULL;
    if (!walker)
        return;
    TracerNode *node = walker->cut_sp ? NULL : return_to(walker, function);
    walker->unwinds_stranger = !node;
    if (node)
        node->unwinding = true;
}

void tree_on_unwound(void)
{
    Walker *walker = running ? find_walker(false) : NULL;
    if (!walker)
        return;
    if (!walker->unwinds_stranger && walker->top->unwinding)
        move_to(walker, &shared->nodes[walker->top->parent]);
    walker->unwinds_stranger = false;
}

void tree_on_caught(FunctionId function)
{
    Walker *walker = running ? find_walker(false) : NULL;
    if (!walker)
        return;
    TracerNode *node = walker->cut_sp ? NULL : return_to(walker, function);
    walker->unwinds_stranger = false;
    if (node)
        node->unwinding = false;
}
