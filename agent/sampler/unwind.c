#include "agent/sampler/unwind.h"

#include <sys/uio.h>

#include "agent/sampler/arch.h"

enum {
    CACHED_SHAPES = 2048,
    KERNEL_CHAIN_LIMIT = 127, /* the default of perf_event_max_stack */
    ROOT_FRAMES = 3,
    KNOWN_ROOTS = 4,
    MAX_SEARCH_BYTES = 8192,
    WORD = sizeof(uint64_t),
};

typedef struct {
    uint64_t address;
    uint32_t identity;
    bool interrupted;
    FrameShape shape;
} CachedShape;

/* The outermost frames of a whole stack, which are the C library's and keep no frame pointer. */
typedef struct {
    uint32_t depth;
    uint64_t addresses[ROOT_FRAMES];
} Root;

struct Unwinder {
    const CodeSpace *code;
    CachedShape *shapes; /* allocated for the first managed frame */
    Root roots[KNOWN_ROOTS];
};

typedef struct {
    Unwinder *unwinder;
    const PerfSample *sample;
    int64_t time_ns;
    Unwound *out;
    uint64_t pc, sp, fp;
    bool interrupted; /* pc is where the thread was, and no return address */
    bool innermost;   /* the sample's other registers still hold */
} Walk;

typedef enum { STEP_TAKEN, STEP_AT_ROOT, STEP_FAILED } Step;

Unwinder *unwinder_new(const CodeSpace *code)
{
    return g_memdup2(&(Unwinder){code}, sizeof(Unwinder));
}

void unwinder_free(Unwinder *unwinder)
{
    if (!unwinder)
        return;
    g_free(unwinder->shapes);
    g_free(unwinder);
}

size_t read_process_memory(pid_t pid, uint64_t address, void *buffer, size_t size)
{
    ssize_t got = process_vm_readv(pid, &(struct iovec){buffer, size}, 1,
                                   &(struct iovec){GSIZE_TO_POINTER(address), size}, 1, 0);
    return MAX(got, 0);
}

static bool read_stack(const Walk *walk, uint64_t address, uint64_t *ret)
{
    const PerfSample *sample = walk->sample;
    uint64_t offset = address - sample->registers[arch.sp];
    if (offset >= sample->stack_size || sample->stack_size - offset < WORD)
        return false;
    memcpy(ret, sample->stack + offset, WORD);
    return true;
}

static Mapping *mapping_of(const Walk *walk, uint64_t address)
{
    return mappings_find(walk->unwinder->code->mappings, address);
}

/* Without the right to read the code, any address in it has to pass. */
static bool is_return_address(const Walk *walk, uint64_t address)
{
    uint8_t before[ARCH_BEFORE_BYTES];
    address &= arch.address_mask;
    return mapping_of(walk, address - 1) &&
           (read_process_memory(walk->unwinder->code->pid, address - sizeof(before), before,
                                sizeof(before)) < sizeof(before) ||
            arch_follows_call(before));
}

static uint64_t place_of(const Walk *walk)
{
    return walk->pc - !walk->interrupted;
}

static FrameShape read_shape(const Walk *walk, uint64_t start)
{
    pid_t pid = walk->unwinder->code->pid;
    CodeSample code = {.offset = walk->pc - start, .interrupted = walk->interrupted};
    if (read_process_memory(pid, start, code.prolog, sizeof(code.prolog)) == 0)
        return (FrameShape){arch.frame_rule};
    if (walk->interrupted)
        read_process_memory(pid, walk->pc - ARCH_BEFORE_BYTES, code.around, sizeof(code.around));
    return arch_frame_shape(&code);
}

static FrameShape method_shape(const Walk *walk, const MethodRange *method)
{
    Unwinder *unwinder = walk->unwinder;
    if (!unwinder->shapes)
        unwinder->shapes = g_new0(CachedShape, CACHED_SHAPES);
    CachedShape *cached = &unwinder->shapes[(walk->pc ^ walk->pc >> 11) % CACHED_SHAPES];
    if (cached->address != walk->pc || cached->identity != method->identity ||
        cached->interrupted != walk->interrupted)
        *cached = (CachedShape){walk->pc, method->identity, walk->interrupted,
                                read_shape(walk, method->start)};
    return cached->shape;
}

static bool read_register(const Walk *walk, uint8_t dwarf_number, uint64_t *ret)
{
    int position = walk->innermost ? arch_register(dwarf_number) : -1;
    *ret = dwarf_number == arch.dwarf_sp   ? walk->sp
           : dwarf_number == arch.dwarf_fp ? walk->fp
           : position >= 0                 ? walk->sample->registers[position]
                                           : 0;
    return *ret != 0;
}

static Step leave_signal(Walk *walk)
{
    Walk next = *walk;
    if (!read_stack(walk, walk->sp + arch.signal_pc, &next.pc) ||
        !read_stack(walk, walk->sp + arch.signal_sp, &next.sp) ||
        !read_stack(walk, walk->sp + arch.signal_fp, &next.fp))
        return STEP_FAILED;
    next.interrupted = true;
    next.innermost = false;
    *walk = next;
    return STEP_TAKEN;
}

/* Leaves the walk as it was unless the step is taken. */
static Step apply(Walk *walk, const UnwindRule *rule)
{
    if (rule->kind == UNWIND_OUTERMOST)
        return STEP_AT_ROOT;
    if (rule->kind == UNWIND_SIGNAL)
        return leave_signal(walk);
    uint64_t cfa, pc, fp = walk->fp;
    if (!read_register(walk, rule->cfa_register, &cfa))
        return STEP_FAILED;
    cfa += rule->cfa_offset;
    if (rule->kind == UNWIND_INDIRECT && !read_stack(walk, cfa, &cfa))
        return STEP_FAILED;
    cfa += rule->kind == UNWIND_INDIRECT ? rule->cfa_addend : 0;

    if (!rule->return_offset && walk->innermost && arch.link >= 0)
        pc = walk->sample->registers[arch.link];
    else if (cfa <= walk->sp || !read_stack(walk, cfa + rule->return_offset, &pc))
        return STEP_FAILED;
    /* In an epilog the tables still name the slot from which it was popped. */
    uint64_t fp_slot = cfa + rule->frame_pointer_offset;
    if (rule->frame_pointer_offset && fp_slot >= walk->sp && !read_stack(walk, fp_slot, &fp))
        return STEP_FAILED;
    pc &= arch.address_mask;
    if (!mapping_of(walk, pc - 1))
        return STEP_FAILED;
    *walk = (Walk){walk->unwinder, walk->sample, walk->time_ns, walk->out, pc, cfa, fp};
    return STEP_TAKEN;
}

/* A frame record is the caller's frame pointer and the return address. `saved` may be 0 for any. */
static uint64_t seek_frame_record(const Walk *walk, uint64_t from, uint64_t saved)
{
    uint64_t link, address;
    for (uint64_t at = from; at - from < MAX_SEARCH_BYTES; at += WORD) {
        if (!read_stack(walk, at, &link) || !read_stack(walk, at + WORD, &address))
            break;
        if ((saved ? link == saved : link > at && link % WORD == 0) &&
            is_return_address(walk, address))
            return at;
    }
    return 0;
}

/* `frame_bytes` is what the function's prolog says of its frame, or 0. */
static void recover_frame_pointer(Walk *walk, const UnwindRule *rule, int32_t frame_bytes)
{
    uint64_t least = walk->sp + MAX(frame_bytes - rule->cfa_offset, 0), address;
    bool fits =
        frame_bytes && read_stack(walk, least + WORD, &address) && is_return_address(walk, address);
    walk->fp = fits ? least : seek_frame_record(walk, least, 0);
}

static Step step_managed(Walk *walk, const MethodRange *method)
{
    FrameShape shape = method_shape(walk, method);
    if (!walk->fp && shape.rule.cfa_register == arch.dwarf_fp)
        recover_frame_pointer(walk, &shape.rule, shape.frame_bytes);
    uint64_t saved;
    if (shape.is_replacement && read_stack(walk, walk->fp, &saved)) {
        uint64_t original = seek_frame_record(walk, walk->fp + (uint64_t)2 * WORD, saved);
        if (!original)
            return STEP_FAILED;
        walk->fp = original;
    }
    return apply(walk, &shape.rule) == STEP_TAKEN ? STEP_TAKEN : apply(walk, &arch.frame_rule);
}

/* A stub has no frame; anything else without tables is taken to keep a frame pointer. */
static Step step_unknown(Walk *walk)
{
    uint64_t top = walk->innermost && arch.link >= 0 ? walk->sample->registers[arch.link] : 0;
    if (walk->interrupted && (top || read_stack(walk, walk->sp, &top)) &&
        is_return_address(walk, top) && apply(walk, &arch.entry_rule) == STEP_TAKEN)
        return STEP_TAKEN;
    if (!walk->fp)
        recover_frame_pointer(walk, &arch.frame_rule, 0);
    return apply(walk, &arch.frame_rule);
}

static Step step_native(Walk *walk, Mapping *mapping, const Image *image)
{
    uint64_t offset = mapping_offset(mapping, place_of(walk)), start;
    UnwindRule rule;
    if (!image_find_rule(image, offset, &rule))
        return !walk->fp && !walk->interrupted && walk->sample->registers[arch.fp]
                   ? STEP_AT_ROOT /* the end of a chain of frame pointers, as Go leaves it */
                   : step_unknown(walk);
    if (!walk->fp && rule.cfa_register == arch.dwarf_fp && rule.kind == UNWIND_PLAIN)
        recover_frame_pointer(walk, &rule,
                              image_find_function(image, offset, &start)
                                  ? read_shape(walk, place_of(walk) - (offset - start)).frame_bytes
                                  : 0);
    Step step = apply(walk, &rule);
    /* Past the copy, a frame pointer would skip frames without a sign. */
    bool known = rule.cfa_register == arch.dwarf_sp || rule.cfa_register == arch.dwarf_fp;
    return step == STEP_FAILED && !known ? apply(walk, &arch.frame_rule) : step;
}

static Step step(Walk *walk)
{
    const CodeSpace *code = walk->unwinder->code;
    MethodRange method;
    if (code->methods && methods_find(code->methods, place_of(walk), walk->time_ns, &method))
        return step_managed(walk, &method);
    Mapping *mapping = mapping_of(walk, place_of(walk));
    const Image *image = mapping ? mappings_image(code->mappings, mapping) : NULL;
    return image ? step_native(walk, mapping, image) : step_unknown(walk);
}

static bool push(Unwound *out, uint64_t address)
{
    if (out->depth == MAX_UNWOUND_FRAMES)
        return false;
    out->addresses[out->depth++] = address;
    return true;
}

static bool is_in_c_library(const Walk *walk, uint64_t address)
{
    const Mapping *mapping = mapping_of(walk, address);
    return mapping && mapping_is_c_library(mapping->file.path);
}

static void learn_root(const Walk *walk)
{
    const Unwound *out = walk->out;
    uint32_t depth = MIN(ROOT_FRAMES, out->depth);
    while (depth > 0 && !is_in_c_library(walk, out->addresses[out->depth - depth]))
        depth--;
    for (Root *root = walk->unwinder->roots; depth && root < walk->unwinder->roots + KNOWN_ROOTS;
         root++) {
        if (root->depth && root->addresses[0] != out->addresses[out->depth - depth])
            continue;
        root->depth = depth;
        memcpy(root->addresses, &out->addresses[out->depth - depth], depth * WORD);
        return;
    }
}

/* A chain of frame pointers ends in the C library's function that started the thread. */
static bool complete_root(const Walk *walk)
{
    Unwound *out = walk->out;
    uint64_t last = out->addresses[out->depth - 1];
    for (const Root *root = walk->unwinder->roots; root < walk->unwinder->roots + KNOWN_ROOTS;
         root++) {
        for (uint32_t i = 1; i < root->depth && root->addresses[0] == last; i++)
            push(out, root->addresses[i]);
    }
    return is_in_c_library(walk, last);
}

/* The chain holds the return address of each frame record, from the sampled frame pointer on. */
static bool follow_chain(const Walk *walk)
{
    const PerfSample *sample = walk->sample;
    uint64_t fp = sample->registers[arch.fp];
    uint32_t next = 1;
    for (; fp != walk->fp; next++)
        if (next >= sample->chain_depth || !read_stack(walk, fp, &fp))
            return false;
    uint32_t before = walk->out->depth;
    for (; next < sample->chain_depth; next++) {
        uint64_t address = (sample->chain[next] & arch.address_mask) - 1;
        if (mapping_of(walk, address) && !push(walk->out, address))
            return false;
    }
    return walk->out->depth > before &&
           sample->kernel_depth + sample->chain_depth < KERNEL_CHAIN_LIMIT && complete_root(walk);
}

static bool walk_user_stack(Walk *walk)
{
    Step last = STEP_TAKEN;
    while (last == STEP_TAKEN) {
        if (!push(walk->out, place_of(walk)))
            return false;
        last = step(walk);
    }
    if (last == STEP_AT_ROOT)
        learn_root(walk);
    return last == STEP_AT_ROOT || follow_chain(walk);
}

void unwind(Unwinder *unwinder, const PerfSample *sample, int64_t time_ns, Unwound *ret)
{
    ret->depth = 0;
    for (uint32_t i = 0; i < sample->kernel_depth; i++)
        push(ret, sample->kernel[i] - (i > 0));
    const uint64_t *registers = sample->registers;
    if (!registers)
        return;
    Walk walk = {
        unwinder,           sample, time_ns, ret, registers[arch.pc], registers[arch.sp],
        registers[arch.fp], true,   true,
    };
    if (!walk_user_stack(&walk))
        ret->addresses[ret->depth++] = CUT_STACK_ADDRESS;
}
