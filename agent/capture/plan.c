#include "agent/capture/plan.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/capture/policy.h"
#include "agent/target/headroom.h"
#include "lib/base/files.h"
#include "lib/base/input.h"
#include "lib/base/units.h"

#define FORCE_HINT "; --force goes ahead regardless"

enum {
    MIN_BUFFER_MIB = 16,
    MAX_SIZED_BUFFER_MIB = 2048,
    RUNDOWN_MIB = 16,
    /* For the collection, or createdump, and for the application once it runs again. */
    SPARE_MEMORY_MIB = 48,
    SPARE_DISK_MIB = 16,
    SPARE_SPOOL_DISK_MIB = 64, /* a spool ends its captures at that */
    HEAP_BASE_MS = 100,
    HEAP_MS_PER_MIB = 8,
    DUMP_BASE_MS = 700,
    DUMP_MS_PER_MIB = 5,
    SMALL_DUMP_MIB = 8,
    SMALL_DUMP_KIB_PER_THREAD = 64,
    CODE_IN_DUMP_MIB = 32,
};

static Error *check_memory(const MemoryRoom *room, uint64_t bytes, const char *what,
                           const char *remedy)
{
    uint64_t needed_bytes = bytes + SPARE_MEMORY_MIB * MIB;
    if (needed_bytes <= room->free_bytes)
        return NULL;
    g_autofree char *needed = size_format(needed_bytes), *left = size_format(room->free_bytes),
                    *limit = size_format(room->limit_bytes);
    return error_hint(
        error_new(ERROR_NO_SPACE,
                  "not enough memory: %s needs about %s, and only %s of %s %s is free", what,
                  needed, left, room->is_cgroup ? "the cgroup's limit of" : "the host's", limit),
        "the process could be killed, so %s" FORCE_HINT, remedy);
}

static Error *check_disk(const DiskRoom *disk, uint64_t bytes, int spare_mib, const char *where)
{
    uint64_t needed_bytes = bytes + spare_mib * MIB;
    if (needed_bytes <= disk->free_bytes)
        return NULL;
    g_autofree char *needed = size_format(needed_bytes), *left = size_format(disk->free_bytes);
    return error_hint(error_new(ERROR_NO_SPACE,
                                "not enough disk space %s: about %s is needed, and only %s is free",
                                where, needed, left),
                      "free some space there" FORCE_HINT);
}

/* --force does not lift the spool's limit, so it would only waste a pause here. */
static Error *check_spool(TraceSink output, uint64_t bytes)
{
    uint64_t quota_bytes = output.room ? output.room(output.context) : UINT64_MAX;
    if (bytes <= quota_bytes)
        return NULL;
    g_autofree char *needed = size_format(bytes), *left = size_format(quota_bytes);
    return error_hint(error_new(ERROR_NO_SPACE,
                                "not enough room in the agent's spool: up to %s is needed, and "
                                "only %s is free",
                                needed, left),
                      "restart the agent with a --spool-size that is %" PRIu64 "M larger, or use "
                      "'fleetprof record' on the host; --force tries, and fails after the pause "
                      "if the file does not fit",
                      (bytes - quota_bytes) / MIB + 1);
}

/* A file on a tmpfs is charged to its writer, which may share a limit with the process. */
static Error *check_output_memory(const MemoryRoom *room, uint64_t bytes, uint64_t beside_bytes)
{
    g_autoptr(Proc) self = NULL;
    TRY(proc_open(getpid(), &self));
    MemoryRoom ours = memory_room_read(self);
    return check_memory(&ours, bytes + (ours.limit_bytes == room->limit_bytes ? beside_bytes : 0),
                        "the capture, whose file is on a tmpfs,", "write it to a disk");
}

/* What the process takes while the file is written. */
typedef struct {
    uint64_t memory_bytes;
    uint64_t disk_bytes; /* on the file's own disk */
} Beside;

static Error *check_output(TraceSink output, const MemoryRoom *room, uint64_t bytes, Beside beside)
{
    DiskRoom disk = disk_room_read(output.fd);
    TRY(check_disk(&disk, bytes + beside.disk_bytes,
                   output.room ? SPARE_SPOOL_DISK_MIB : SPARE_DISK_MIB, "for the capture"));
    if (disk.is_memory)
        TRY(check_output_memory(room, bytes, beside.memory_bytes));
    return check_spool(output, bytes);
}

/*
 * The whole stream must fit the buffer, at 32 bytes an object and 12 a reference. For a usual heap
 * that is less than its size, and for one of the smallest objects nearly twice as much.
 *
 * Outside the buffer, the runtime copies the references of the object that it is visiting. A heap
 * that is one array of references is thus copied whole, beside a stream of 1.5 times its size.
 */
static Error *plan_heap(const CaptureSpec *spec, const Target *target, TraceSink output,
                        PausePlan *plan)
{
    uint64_t heap_mib = footprint_read(target->proc).private_bytes / MIB;
    uint64_t stream_mib = 2 * heap_mib + MIN_BUFFER_MIB;
    MemoryRoom room = memory_room_read(target->proc);

    uint64_t buffer_mib = spec->buffer_mib;
    if (spec->pause.size_buffer) {
        buffer_mib = MIN(UINT64_C(1) << g_bit_storage(stream_mib), MAX_SIZED_BUFFER_MIB);
        uint64_t least_mib = MAX(heap_mib / 2, MIN_BUFFER_MIB);
        uint64_t taken_mib = heap_mib + SPARE_MEMORY_MIB;
        uint64_t room_mib = MAX(room.free_bytes / MIB, taken_mib) - taken_mib;
        /* A stream that outgrows the room is then cut, not fatal. */
        if (!spec->pause.force && room_mib < stream_mib - heap_mib / 2)
            buffer_mib = MIN(buffer_mib, MAX(room_mib, least_mib));
    }
    *plan = (PausePlan){
        .pause_ms = HEAP_BASE_MS + HEAP_MS_PER_MIB * (int64_t)heap_mib,
        .bytes = MIN(stream_mib, buffer_mib) * MIB,
        .stored_bytes = MIN(stream_mib, buffer_mib + RUNDOWN_MIB) * MIB,
        .buffer_mib = buffer_mib,
    };
    uint64_t memory_bytes = MIN(buffer_mib + heap_mib, stream_mib + heap_mib / 2) * MIB;
    TRY(check_memory(&room, memory_bytes, "a heap snapshot",
                     "make room, or take a dump, which needs little"));
    return check_output(output, &room, plan->stored_bytes, (Beside){memory_bytes});
}

char *pause_dump_directory(const Target *target)
{
    return g_strdup(policy_get()->dump_directory) ?: g_path_get_dirname(target->socket);
}

static uint64_t dump_bytes(DumpType type, const Footprint *footprint, uint32_t threads)
{
    uint64_t small = SMALL_DUMP_MIB * MIB + SMALL_DUMP_KIB_PER_THREAD * KIB * threads;
    if (type == DUMP_WITH_HEAP)
        return small + CODE_IN_DUMP_MIB * MIB + footprint->writable_bytes;
    return type == DUMP_FULL ? small + footprint->readable_bytes : small;
}

static Error *plan_dump(const CaptureSpec *spec, const Target *target, TraceSink output,
                        PausePlan *plan)
{
    Footprint footprint = footprint_read(target->proc);
    uint64_t bytes = dump_bytes(spec->pause.dump_type, &footprint, target->proc->stat.threads);
    /* Only pages that were never touched are sure to compress. A full dump has mapped files. */
    uint64_t packed_bytes = spec->pause.dump_type == DUMP_FULL
                                ? bytes - footprint.writable_bytes + footprint.private_bytes
                                : footprint.private_bytes + CODE_IN_DUMP_MIB * MIB;
    *plan = (PausePlan){
        .pause_ms = DUMP_BASE_MS + DUMP_MS_PER_MIB * (int64_t)(bytes / MIB),
        .bytes = bytes,
        .stored_bytes = spec->pause.uncompressed ? bytes : MIN(bytes, packed_bytes),
    };
    if (MIN(bytes, footprint.private_bytes) > MAX_INPUT_BYTES)
        return error_hint(error_new(ERROR_LIMIT, "the dump would pass the limit of %u GiB",
                                    (unsigned)(MAX_INPUT_BYTES / GIB)),
                          "try --dump-type mini");

    g_autofree char *path = pause_dump_directory(target);
    AUTO_FD directory = -1;
    TRY(error_wrap(proc_resolve(target->proc, path, S_IFDIR, &directory), "placing the dump"));
    DiskRoom scratch = disk_room_read(directory), disk = disk_room_read(output.fd);
    MemoryRoom room = memory_room_read(target->proc);
    g_autofree char *what = scratch.is_memory
                                ? g_strdup_printf("a dump in %s, which is a tmpfs,", path)
                                : g_strdup("a dump");
    g_autofree char *where = g_strdup_printf("in the process's %s", path);
    TRY(check_memory(&room, scratch.is_memory ? bytes : 0, what,
                     scratch.is_memory ? "try --dump-type mini, or set the agent's dump-directory"
                                       : "make room first"));
    TRY(check_disk(&scratch, bytes, SPARE_DISK_MIB, where));
    return check_output(
        output, &room, plan->stored_bytes,
        (Beside){scratch.is_memory ? bytes : 0, disk.device == scratch.device ? bytes : 0});
}

Error *pause_plan(const CaptureSpec *spec, const Target *target, TraceSink output, PausePlan *plan)
{
    bool is_dump = strcmp(spec->kind->name, "dump") == 0;
    g_autoptr(Error) error = (is_dump ? plan_dump : plan_heap)(spec, target, output, plan);
    return error && error->code == ERROR_NO_SPACE && spec->pause.force ? NULL
                                                                       : g_steal_pointer(&error);
}

Error *pause_estimate(const CaptureSpec *spec, pid_t pid, uint64_t start_ticks, TraceSink output,
                      PausePlan *plan)
{
    if (!spec_pauses(spec))
        return error_new(ERROR_MISUSE, "--dry-run estimates only a heap or a dump");
    TRY(policy_check(spec));
    g_autoptr(Target) target = NULL;
    TRY(target_open(pid, start_ticks, &target));
    return pause_plan(spec, target, output, plan);
}
