/*
 * The probe of native memory: system calls that map it, page faults that make it resident, and on
 * request the C library's allocator. It writes what happened; the reader keeps the balance.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "agent/capture/kernel/probe.h"
#include "agent/sampler/arch.h"
#include "agent/sampler/tracefs.h"
#include "agent/sampler/uprobes.h"
#include "lib/dotnet/agent_events.h"
#include "lib/dotnet/encoder.h"
#include "lib/dotnet/kernel_events.h"

enum { FAULTS_PER_SAMPLE = 16, MALLOC_STACK_BYTES = 8192, MAX_ERRNO = 4095 };

typedef enum {
    TAG_FAULT = 1,
    TAG_MAPPED,
    TAG_UNMAPPING,
    TAG_REMAPPING,
    TAG_REMAPPED,
    TAG_BREAK_SET,
    TAG_FREE,
    TAG_RETURN,
    TAG_MALLOC, /* from here on, entries of functions that allocate */
    TAG_CALLOC,
    TAG_REALLOC,
    TAG_ALIGNED,
    TAG_POSIX_ALIGNED,
} Tag;

#define BLOCK_FIELDS FIELDS({FIELD_UINT_64, "Address"}, {FIELD_UINT_64, "Bytes"})
static const EventShape alloc_shape = {AGENT_PROVIDER, AGENT_EVENT_NATIVE_ALLOC, 21, BLOCK_FIELDS};
static const EventShape free_shape = {AGENT_PROVIDER, AGENT_EVENT_NATIVE_FREE, 22, BLOCK_FIELDS};
static const EventShape fault_shape = {AGENT_PROVIDER, AGENT_EVENT_NATIVE_FAULTS, 23, BLOCK_FIELDS};

/* What a thread is in the middle of. */
typedef struct {
    uint64_t sp; /* at the entry of its outermost call into the allocator, or 0 */
    uint64_t bytes, old_block;
    bool has_address; /* the call returns it */
    uint64_t remapped, remapped_bytes;
} Call;

typedef struct {
    const Stage *stage;
    Uprobes *uprobes;
    GHashTable *calls; /* by thread */
    uint64_t program_break;
    Error *unseen;             /* why system calls are not */
    bool allocator_was_called; /* since the latest exec */
    bool address_was_missed;
    GByteArray *payload;
} Allocations;

static Error *watch(const Stage *stage, uint32_t type, uint64_t config, Tag tag,
                    uint32_t stack_bytes)
{
    EventRequest request = {
        {type, .config = config, .sample_period = tag == TAG_FAULT ? FAULTS_PER_SAMPLE : 1,
         .exclude_kernel = stage->access != PERF_ACCESS_HOST, .exclude_callchain_kernel = true},
        stack_bytes,
        tag,
    };
    return sampler_watch_process(stage->sampler, &request, stage->proc);
}

static Error *watch_system_calls(const Stage *stage)
{
    static const struct {
        const char *name;
        Tag tag;
        uint32_t stack_bytes;
    } points[] = {
        {"syscalls:sys_exit_mmap", TAG_MAPPED, STACK_COPY_BYTES},
        {"syscalls:sys_enter_munmap", TAG_UNMAPPING},
        {"syscalls:sys_enter_mremap", TAG_REMAPPING},
        {"syscalls:sys_exit_mremap", TAG_REMAPPED, STACK_COPY_BYTES},
        {"syscalls:sys_exit_brk", TAG_BREAK_SET, STACK_COPY_BYTES},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(points); i++) {
        g_autoptr(Tracepoint) point = NULL;
        TRY(tracepoint_find(points[i].name, &point));
        TRY(watch(stage, PERF_TYPE_TRACEPOINT, point->id, points[i].tag, points[i].stack_bytes));
    }
    return NULL;
}

/* Stacks are taken on the way out, where the caller is on top and no return address is patched. */
static Error *watch_allocator(Allocations *self)
{
    static const struct {
        const char *name;
        Tag tag;
    } functions[] = {
        {"free", TAG_FREE},
        {"malloc", TAG_MALLOC},
        {"calloc", TAG_CALLOC},
        {"realloc", TAG_REALLOC},
        {"memalign", TAG_ALIGNED},
        {"aligned_alloc", TAG_ALIGNED},
        {"posix_memalign", TAG_POSIX_ALIGNED},
    };
    TRY(uprobes_open(self->stage->proc, self->stage->spec->launched, &self->uprobes));
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++) {
        uint64_t entry = 0, way_out = 0;
        TRY(uprobes_add(self->uprobes, functions[i].name, &entry,
                        functions[i].tag == TAG_FREE ? NULL : &way_out));
        if (way_out)
            TRY(watch(self->stage, PERF_TYPE_TRACEPOINT, way_out, TAG_RETURN, MALLOC_STACK_BYTES));
        if (entry)
            TRY(watch(self->stage, PERF_TYPE_TRACEPOINT, entry, functions[i].tag, 0));
    }
    return NULL;
}

static bool find_heap_end(void *context, char *line)
{
    const char *dash = strchr(line, '-');
    if (dash && strstr(line, " [heap]"))
        *(uint64_t *)context = g_ascii_strtoull(dash + 1, NULL, 16);
    return false;
}

static Error *open_allocations(const Stage *stage, void **ret_self)
{
    Allocations *self = *ret_self = g_new(Allocations, 1);
    *self = (Allocations){stage, .calls = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                          .payload = g_byte_array_new()};
    if (stage->spec->kernel.malloc)
        TRY(error_wrap(watch_allocator(self), "--malloc"));
    TRY(watch(stage, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, TAG_FAULT, STACK_COPY_BYTES));
    self->unseen = watch_system_calls(stage);
    return NULL;
}

static Error *begin(void *context)
{
    Allocations *self = context;
    if (self->unseen) {
        g_autofree char *text =
            g_strdup_printf("mmap and brk were not seen, so only --metric faulted counts: %s",
                            self->unseen->message);
        universal_warn(self->stage->file, text);
    }
    proc_find_line(self->stage->proc, "maps", find_heap_end, &self->program_break);
    return NULL;
}

static void add(Allocations *self, const EventShape *shape, const Record *record, uint64_t address,
                uint64_t bytes)
{
    Record bare = *record;
    if (shape == &free_shape)
        bare.kind = RECORD_NOTE;
    append_little_endian(g_byte_array_set_size(self->payload, 0), address, sizeof(address));
    append_little_endian(self->payload, bytes, sizeof(bytes));
    /* The function that makes the system call is always the same; its caller is the news. */
    bool in_wrapper = record->tag > TAG_FAULT && record->tag < TAG_FREE;
    probe_add_above(self->stage->tracee, universal_type(self->stage->file, shape), &bare,
                    in_wrapper, self->payload);
}

static uint64_t whole_pages(uint64_t bytes)
{
    uint64_t page = getpagesize();
    return (bytes + page - 1) / page * page;
}

static uint64_t argument(const Record *record, size_t position)
{
    return record->sample->registers[arch.arguments[position]];
}

static void take_break(Allocations *self, const Record *record, uint64_t end, bool counts)
{
    uint64_t before = self->program_break;
    self->program_break = end = whole_pages(end);
    if (counts && before && end > before)
        add(self, &alloc_shape, record, before, end - before);
    else if (counts && end < before)
        add(self, &free_shape, record, end, before - end);
}

/* What the allocator maps for itself would count twice beside the blocks that it hands out. */
static void take_system_call(Allocations *self, Call *call, const Record *record)
{
    const uint64_t *registers = record->sample->registers;
    uint64_t result = registers[arch.result], bytes = whole_pages(argument(record, 1));
    bool counts = !call->sp || registers[arch.sp] > call->sp;
    bool succeeded = result < (uint64_t)-MAX_ERRNO;
    if (record->tag == TAG_BREAK_SET) {
        take_break(self, record, result, counts);
    } else if (record->tag == TAG_REMAPPING) {
        call->remapped = argument(record, 0);
        call->remapped_bytes = bytes;
    } else if (record->tag == TAG_UNMAPPING && counts && bytes) {
        add(self, &free_shape, record, argument(record, 0), bytes);
    } else if (record->tag == TAG_REMAPPED && counts && succeeded) {
        if (call->remapped_bytes)
            add(self, &free_shape, record, call->remapped, call->remapped_bytes);
        add(self, &alloc_shape, record, result, whole_pages(argument(record, 2)));
    } else if (record->tag == TAG_MAPPED && counts && succeeded) {
        /* Files, and address space that is only reserved, are no memory; they may replace some. */
        bool is_memory = (registers[arch.fourth_syscall_argument] & MAP_ANONYMOUS) &&
                         argument(record, 2) != PROT_NONE;
        add(self, is_memory ? &alloc_shape : &free_shape, record, result, bytes);
    }
}

static void take_entry(Call *call, const Record *record)
{
    uint64_t sp = record->sample->registers[arch.sp];
    if (call->sp && sp <= call->sp && call->sp - sp < MALLOC_STACK_BYTES)
        return; /* the allocator calls itself */
    call->sp = sp;
    call->old_block =
        record->tag == TAG_REALLOC || record->tag == TAG_POSIX_ALIGNED ? argument(record, 0) : 0;
    call->has_address = record->tag != TAG_POSIX_ALIGNED;
    call->bytes = record->tag == TAG_MALLOC          ? argument(record, 0)
                  : record->tag == TAG_CALLOC        ? argument(record, 0) * argument(record, 1)
                  : record->tag == TAG_POSIX_ALIGNED ? argument(record, 2)
                                                     : argument(record, 1);
}

static void take_return(Allocations *self, Call *call, const Record *record)
{
    const PerfSample *sample = record->sample;
    if (!call->sp || sample->registers[arch.sp] < call->sp)
        return;
    call->sp = 0;
    uint64_t block = sample->registers[arch.result];
    if (!call->has_address) { /* it went to a variable, which is as a rule the caller's own */
        uint64_t offset = call->old_block - sample->registers[arch.sp];
        bool stored = (int)block == 0;
        block = stored;
        if (stored && offset < sample->stack_size && sample->stack_size - offset >= sizeof(block))
            memcpy(&block, sample->stack + offset, sizeof(block));
        self->address_was_missed |= block == 1;
    } else if (call->old_block && (block || !call->bytes)) {
        add(self, &free_shape, record, call->old_block, 0);
    }
    if (block && call->bytes)
        add(self, &alloc_shape, record, block == 1 ? 0 : block, call->bytes);
}

/* The old program's memory is gone, and the new one's heap lies elsewhere. */
static void take_exec(Allocations *self, const Record *record)
{
    add(self, &free_shape, record, 0, INT64_MAX);
    g_hash_table_remove_all(self->calls);
    self->program_break = 0;
    self->allocator_was_called = false;
}

static void take(void *context, const Record *record)
{
    Allocations *self = context;
    void *thread = GINT_TO_POINTER(record->tid);
    if (record->kind == RECORD_EXIT)
        g_hash_table_remove(self->calls, thread);
    if (record->kind == RECORD_EXEC)
        take_exec(self, record);
    if (record->kind != RECORD_SAMPLE || !record->sample->registers)
        return;
    Call *call = g_hash_table_lookup(self->calls, thread);
    if (!call)
        g_hash_table_insert(self->calls, thread, call = g_new0(Call, 1));

    self->allocator_was_called |= record->tag >= TAG_MALLOC;
    if (record->tag == TAG_FAULT)
        add(self, &fault_shape, record, record->sample->address,
            (uint64_t)FAULTS_PER_SAMPLE * getpagesize());
    else if (record->tag < TAG_FREE)
        take_system_call(self, call, record);
    else if (record->tag == TAG_RETURN)
        take_return(self, call, record);
    else if (record->tag != TAG_FREE)
        take_entry(call, record);
    else if (argument(record, 0))
        add(self, &free_shape, record, argument(record, 0), 0);
}

static void finish(void *context, int64_t end_ns)
{
    const Allocations *self = context;
    if (self->uprobes && !self->allocator_was_called) {
        g_autofree char *text = g_strdup_printf(
            "--malloc saw no call to the allocator in %s; if the program has another, as it may "
            "after a launch or an exec, capture it again with --pid",
            uprobes_path(self->uprobes));
        universal_warn(self->stage->file, text);
    }
    if (self->address_was_missed)
        universal_warn(self->stage->file,
                       "some blocks of posix_memalign have no known address, so net and peak count "
                       "them even if they were freed");
}

static void free_allocations(void *context)
{
    Allocations *self = context;
    uprobes_free(self->uprobes);
    error_free(self->unseen);
    g_hash_table_unref(self->calls);
    g_byte_array_unref(self->payload);
    g_free(self);
}

const ProbeType allocation_probe = {open_allocations, begin, .take = take, .finish = finish,
                                    .free = free_allocations};
