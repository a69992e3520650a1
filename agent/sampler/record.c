#include "agent/sampler/record.h"

#include <sys/sysmacros.h>
#include <time.h>

#include "agent/sampler/arch.h"

/* What sample_id_all puts at the end of other records: ids, time, CPU and the event's id. */
enum { TRAILER_BYTES = 32 };
enum { EMPTY_RAW_BYTES = 4 }; /* only padding */

void record_prepare_event(struct perf_event_attr *attr, uint32_t stack_bytes)
{
    attr->sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                        PERF_SAMPLE_CPU | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW |
                        PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    /*
     * With PERF_SAMPLE_PERIOD an event ignores its period and gives one sample a hit. Without it, a
     * tracepoint that counts nanoseconds, as sched_stat_runtime does, would give one for each.
     */
    attr->sample_type |= attr->type == PERF_TYPE_TRACEPOINT ? PERF_SAMPLE_PERIOD : PERF_SAMPLE_ADDR;
    attr->sample_regs_user = arch.sampled_mask;
    attr->sample_stack_user = stack_bytes;
    attr->exclude_callchain_user = stack_bytes == 0;
    attr->exclude_callchain_kernel |= stack_bytes == 0 || attr->exclude_kernel;
    attr->sample_id_all = true;
    attr->use_clockid = true;
    attr->clockid = CLOCK_MONOTONIC;
}

pid_t record_peek_pid(Cursor in)
{
    uint32_t type = cursor_u32(&in);
    cursor_bytes(&in, type == PERF_RECORD_SAMPLE ? 12 : 4);
    return type == PERF_RECORD_LOST ? -1 : (pid_t)cursor_u32(&in);
}

static Record *record_new(const Record *header, size_t extra_bytes)
{
    Record *record = g_malloc(sizeof(Record) + extra_bytes);
    *record = *header;
    record->size = sizeof(Record) + extra_bytes;
    return record;
}

static const void *keep(uint8_t **at, Cursor bytes)
{
    const void *start = *at;
    *at = mempcpy(*at, bytes.at, cursor_left(&bytes));
    return start;
}

/* Markers divide a chain into the kernel's part and the user's. */
static void split_chain(PerfSample *sample, const uint64_t *words, size_t count)
{
    uint32_t *depth = NULL;
    for (size_t i = 0; i < count; i++) {
        if (words[i] == (uint64_t)PERF_CONTEXT_KERNEL && !sample->kernel) {
            sample->kernel = words + i + 1;
            depth = &sample->kernel_depth;
        } else if (words[i] == (uint64_t)PERF_CONTEXT_USER && !sample->chain) {
            sample->chain = words + i + 1;
            depth = &sample->chain_depth;
        } else if (depth) {
            ++*depth;
        }
    }
}

static Record *sample_new(const Record *header, Cursor chain, Cursor registers, Cursor stack,
                          Cursor raw)
{
    Record *record =
        record_new(header, sizeof(PerfSample) + cursor_left(&chain) + cursor_left(&registers) +
                               cursor_left(&stack) + cursor_left(&raw));
    PerfSample *sample = record->sample = (PerfSample *)(record + 1);
    *sample = (PerfSample){.stack_size = cursor_left(&stack), .raw_size = cursor_left(&raw)};
    uint8_t *at = (uint8_t *)(sample + 1);
    split_chain(sample, keep(&at, chain), cursor_left(&chain) / sizeof(uint64_t));
    sample->registers = cursor_more(&registers) ? keep(&at, registers) : NULL;
    sample->stack = keep(&at, stack);
    sample->raw = keep(&at, raw);
    return record;
}

static size_t register_bytes(void)
{
    return __builtin_popcountll(arch.sampled_mask) * sizeof(uint64_t);
}

static Record *decode_sample(Cursor *in)
{
    Record header = {.kind = RECORD_SAMPLE, .tag = cursor_u64(in)};
    header.pid = (pid_t)cursor_u32(in);
    header.tid = (pid_t)cursor_u32(in);
    header.time_ns = (int64_t)cursor_u64(in);
    uint64_t first = cursor_u64(in), second = cursor_u64(in);
    Cursor chain = cursor_sub(in, (cursor_u64(in) & UINT32_MAX) * sizeof(uint64_t));
    Cursor raw = cursor_sub(in, cursor_u32(in));
    /* A tracepoint's two words are the CPU and the period; those of others an address and the CPU.
     */
    bool is_tracepoint = cursor_left(&raw) > EMPTY_RAW_BYTES;
    header.cpu = is_tracepoint ? first : second;
    uint64_t abi = cursor_u64(in);
    Cursor registers = cursor_sub(in, abi == PERF_SAMPLE_REGS_ABI_NONE ? 0 : register_bytes());
    Cursor room = cursor_sub(in, cursor_u64(in));
    Cursor stack = cursor_sub(&room, cursor_more(&room) ? cursor_u64(in) : 0);
    if (cursor_failed(in) || cursor_failed(&stack))
        return NULL;
    Record *record = sample_new(&header, chain, registers, stack, raw);
    record->sample->address = is_tracepoint ? 0 : first;
    return record;
}

Record *record_of_stopped(pid_t pid, pid_t tid, uint64_t pc, uint64_t sp, Cursor stack)
{
    uint64_t registers[64] = {0};
    registers[arch.pc] = pc;
    registers[arch.sp] = sp;
    Cursor none = cursor_over(NULL, 0, 0);
    return sample_new(&(Record){.kind = RECORD_SAMPLE, .pid = pid, .tid = tid}, none,
                      cursor_over(registers, register_bytes(), 0), stack, none);
}

/* The record, followed by `struct_bytes` and then by the text that is left in `in`. */
static Record *record_with_text(const Record *header, size_t struct_bytes, const Cursor *in,
                                const char **ret_text)
{
    size_t length = strnlen((const char *)in->at, cursor_left(in));
    Record *record = record_new(header, struct_bytes + length + 1);
    char *text = (char *)(record + 1) + struct_bytes;
    *(char *)mempcpy(text, in->at, length) = '\0';
    *ret_text = text;
    return record;
}

static Record *decode_mapping(Record *header, Cursor *in)
{
    cursor_bytes(in, 8); /* the process and thread */
    MappedFile file = {.start = cursor_u64(in)};
    file.end = file.start + cursor_u64(in);
    file.offset = cursor_u64(in);
    uint32_t major_number = cursor_u32(in), minor_number = cursor_u32(in);
    file.device = makedev(major_number, minor_number);
    file.inode = cursor_u64(in);
    cursor_bytes(in, 16); /* the inode's generation, the protection and the flags */
    header->kind = RECORD_MAPPING;
    Record *record = record_with_text(header, sizeof(file), in, &file.path);
    record->mapping = memcpy(record + 1, &file, sizeof(file));
    return record;
}

static Record *decode_name(Record *header, Cursor *in, uint16_t flags)
{
    header->kind = flags & PERF_RECORD_MISC_COMM_EXEC ? RECORD_EXEC : RECORD_NAME;
    header->pid = (pid_t)cursor_u32(in);
    header->tid = (pid_t)cursor_u32(in);
    const char *name;
    Record *record = record_with_text(header, 0, in, &name);
    record->name = name;
    return record;
}

Record *record_decode(Cursor in)
{
    uint32_t type = cursor_u32(&in);
    uint16_t flags = cursor_u16(&in);
    cursor_bytes(&in, 2); /* its size */
    if (type == PERF_RECORD_SAMPLE)
        return decode_sample(&in);

    Cursor body = cursor_sub(&in, cursor_left(&in) - TRAILER_BYTES);
    Record header = {.pid = (pid_t)cursor_u32(&in)};
    header.tid = (pid_t)cursor_u32(&in);
    header.time_ns = (int64_t)cursor_u64(&in);
    header.cpu = cursor_u64(&in);
    if (cursor_failed(&in))
        return NULL;
    switch (type) {
    case PERF_RECORD_MMAP2:
        return decode_mapping(&header, &body);
    case PERF_RECORD_COMM:
        return decode_name(&header, &body, flags);
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        header.kind = type == PERF_RECORD_FORK ? RECORD_FORK : RECORD_EXIT;
        header.pid = (pid_t)cursor_u32(&body);
        header.parent_pid = (pid_t)cursor_u32(&body);
        header.tid = (pid_t)cursor_u32(&body);
        break;
    case PERF_RECORD_SWITCH:
        header.kind = !(flags & PERF_RECORD_MISC_SWITCH_OUT)        ? RECORD_SWITCH_IN
                      : flags & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? RECORD_PREEMPTED
                                                                    : RECORD_SWITCH_OUT;
        break;
    case PERF_RECORD_LOST:
        header.kind = RECORD_LOST;
        cursor_bytes(&body, 8); /* the event's id */
        header.count = cursor_u64(&body);
        break;
    default:
        return NULL;
    }
    return record_new(&header, 0);
}
