/* What runs at each entry and exit of a method in the call tree. */
#include "agent/tracer/walker.h"

Walk walk;

#ifdef __x86_64__
/* Going by the stack pointer also drops any frames that were left without a word. */
IN_HOOK TracerNode *find_caller(Walker *walker, uint64_t caller_sp)
{
    TracerNode *node = RELAXED(walker->top);
    while (node->caller_sp <= caller_sp)
        node = &walk.nodes[node->parent];
    if (caller_sp >= walker->cut_sp)
        walker->cut_sp = 0;
    return node;
}

IN_HOOK TracerNode *find_child(Walker *walker, TracerNode *caller, uint32_t method)
{
    TracerNode *nodes = walk.nodes;
    if (nodes[caller->first_child].method == method)
        return &nodes[caller->first_child];
    uint32_t parent = caller - nodes;
    uint32_t *recent =
        &walker->recent[(parent * PARENT_MIXER + method) * RECENT_MIXER >> (32 - RECENT_BITS)];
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

#define HOOK static __attribute__((used, no_caller_saved_registers))

HOOK void enter(uint64_t method, uint64_t caller_sp)
{
    if (!RELAXED(walk.running))
        return;
    Walker *walker = find_walker(true);
    TracerNode *caller = walker ? find_caller(walker, caller_sp) : NULL;
    TracerNode *node = caller && !walker->cut_sp ? find_child(walker, caller, method) : NULL;
    if (!node) {
        __atomic_fetch_add(&walk.shared->counters[method], 1, __ATOMIC_RELAXED);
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
    Walker *walker = RELAXED(walk.running) ? find_walker(false) : NULL;
    if (walker)
        move_to(walker, find_caller(walker, caller_sp));
}

__attribute__((visibility("hidden"))) void enter_from_prolog(void), leave_from_epilog(void);

/* Leaves the thread's walker in rcx and its top node in rax, or else jumps to the label 2. */
#define FIND_TOP                                                                                   \
    "    push %%rax\n"                                                                             \
    "    push %%rcx\n"                                                                             \
    "    cmpb $0, walk+%c[untimed](%%rip)\n"                                                       \
    "    je 2f\n"                                                                                  \
    "    mov %%fs:0, %%rax\n"                                                                      \
    "    movabs %[thread_mixer], %%rcx\n"                                                          \
    "    imul %%rax, %%rcx\n"                                                                      \
    "    shr %[thread_shift], %%rcx\n"                                                             \
    "    imul %[walker_bytes], %%rcx, %%rcx\n"                                                     \
    "    add walk+%c[walkers](%%rip), %%rcx\n"                                                     \
    "    cmp %c[owner](%%rcx), %%rax\n"                                                            \
    "    jne 2f\n"                                                                                 \
    "    cmpq $0, %c[cut_sp](%%rcx)\n"                                                             \
    "    jne 2f\n"                                                                                 \
    "    mov %c[top](%%rcx), %%rax\n"                                                              \
    "    test %%rax, %%rax\n"                                                                      \
    "    jz 2f\n"

/* From a node's number in rax to its address. */
#define FIND_NODE "    imul %[node_bytes], %%rax, %%rax\n    add walk+%c[nodes](%%rip), %%rax\n"

#define FIELD(type, name) [name] "n"(offsetof(type, name))
#define RESTORE "    pop %%rcx\n    pop %%rax\n"

/*
 * What the JIT calls. Saving registers is most of what `enter` and `leave` cost, so an untimed call
 * along a known path is dealt with here. At an entry the usual registers are taken, and the JIT
 * passes the two values in r14 and r15.
 */
static __attribute__((used)) void define_stubs(void)
{
    __asm__(".pushsection .text.hooks, \"ax\"\n"
            "enter_from_prolog:\n" FIND_TOP "    cmp %c[caller_sp](%%rax), %%r15\n"
            "    jae 2f\n"
            "    mov %c[first_child](%%rax), %%eax\n" FIND_NODE
            "    cmp %c[method](%%rax), %%r14d\n"
            "    je 1f\n"
            "    push %%rdx\n"
            "    mov %c[parent](%%rax), %%edx\n"
            "    imul %[parent_mixer], %%edx, %%eax\n"
            "    add %%r14d, %%eax\n"
            "    imul %[recent_mixer], %%eax, %%eax\n"
            "    shr %[recent_shift], %%eax\n"
            "    mov %c[recent](%%rcx, %%rax, 4), %%eax\n" FIND_NODE
            "    cmp %c[parent](%%rax), %%edx\n"
            "    pop %%rdx\n"
            "    jne 2f\n"
            "    cmp %c[method](%%rax), %%r14d\n"
            "    jne 2f\n"
            "1:  incq %c[calls](%%rax)\n"
            "    mov %%r15, %c[caller_sp](%%rax)\n"
            "    movl $0, %c[unwinding](%%rax)\n"
            "    mov %%rax, %c[top](%%rcx)\n" RESTORE "    ret\n"
            "2:\n" RESTORE "    push %%rdi\n"
            "    push %%rsi\n"
            "    mov %%r14, %%rdi\n"
            "    mov %%r15, %%rsi\n"
            "    call enter\n"
            "    pop %%rsi\n"
            "    pop %%rdi\n"
            "    ret\n"
            "leave_from_epilog:\n" FIND_TOP "    cmp %c[caller_sp](%%rax), %%rsi\n"
            "    jne 2f\n"
            "    mov %c[parent](%%rax), %%eax\n" FIND_NODE "    mov %%rax, %c[top](%%rcx)\n" RESTORE
            "    ret\n"
            "2:\n" RESTORE "    jmp leave\n"
            ".popsection\n"
            :
            : [thread_mixer] "n"(THREAD_MIXER), [thread_shift] "n"(64 - THREAD_BITS),
              [parent_mixer] "n"(PARENT_MIXER), [recent_mixer] "n"(RECENT_MIXER),
              [recent_shift] "n"(32 - RECENT_BITS), [walker_bytes] "n"(sizeof(Walker)),
              [node_bytes] "n"(sizeof(TracerNode)), FIELD(Walk, nodes), FIELD(Walk, walkers),
              FIELD(Walk, untimed), FIELD(Walker, owner), FIELD(Walker, top), FIELD(Walker, cut_sp),
              FIELD(Walker, recent), FIELD(TracerNode, method), FIELD(TracerNode, parent),
              FIELD(TracerNode, calls), FIELD(TracerNode, caller_sp),
              FIELD(TracerNode, first_child), FIELD(TracerNode, unwinding));
}

Result hooks_install(void)
{
    return CLR_CALL(clr_info, INFO_SET_HOOKS, enter_from_prolog, leave_from_epilog,
                    leave_from_epilog);
}
#else
Result hooks_install(void)
{
    return RESULT_FAILED;
}
#endif
