#include "agent/capture/plan.h"

#include <string.h>
#include <sys/stat.h>

#include "agent/capture/policy.h"
#include "agent/target/headroom.h"
#include "lib/base/files.h"
#include "lib/base/units.h"

#define FORCE_HINT "; --force goes ahead regardless"

enum {
    MIN_BUFFER_MIB = 16,
    MAX_SIZED_BUFFER_MIB = 2048,
    /* For the collection, or createdump, and for the application once it runs again. */
    SPARE_MEMORY_MIB = 48,
    SPARE_DISK_MIB = 16,
    HEAP_BASE_MS = 50,
    HEAP_MS_PER_MIB = 4,
    DUMP_BASE_MS = 500,
    DUMP_MS_PER_MIB = 3,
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

static Error *check_disk(const DiskRoom *disk, uint64_t bytes, const char *where)
{
    uint64_t needed_bytes = bytes + SPARE_DISK_MIB * MIB;
    if (needed_bytes <= disk->free_bytes)
        return NULL;
    g_autofree char *needed = size_format(needed_bytes), *left = size_format(disk->free_bytes);
    return error_hint(error_new(ERROR_NO_SPACE,
                                "not enough disk space %s: about %s is needed, and only %s is free",
                                where, needed, left),
                      "free some space there" FORCE_HINT);
}

/* `beside_bytes` are taken on the same disk meanwhile. */
static Error *check_output(TraceSink output, uint64_t bytes, uint64_t beside_bytes)
{
    DiskRoom disk = disk_room_read(output.fd);
    TRY(check_disk(&disk, bytes + beside_bytes, "for the capture"));
    uint64_t quota_bytes = output.room ? output.room(output.context) : UINT64_MAX;
    if (bytes <= quota_bytes)
        return NULL;
    g_autofree char *needed = size_format(bytes), *left = size_format(quota_bytes);
    return error_hint(error_new(ERROR_NO_SPACE,
                                "not enough room in the agent's spool: about %s is needed, and "
                                "only %s is free",
                                needed, left),
                      "raise the agent's --spool-size" FORCE_HINT);
}

/*
 * The whole stream must fit the buffer, at 32 bytes an object and 12 a reference. For a usual heap
 * that is less than its size, and for one of the smallest objects nearly twice as much.
 */
static Error *plan_heap(const CaptureSpec *spec, const Target *target, TraceSink output,
                        PausePlan *plan)
{
    uint64_t heap_bytes = footprint_read(target->proc).private_bytes;
    uint64_t worst_mib = 2 * heap_bytes / MIB + MIN_BUFFER_MIB;
    MemoryRoom room = memory_room_read(target->proc);

    uint64_t buffer_mib = spec->buffer_mib;
    if (spec->pause.size_buffer) {
        buffer_mib = MIN(UINT64_C(1) << g_bit_storage(worst_mib), MAX_SIZED_BUFFER_MIB);
        uint64_t usual_mib = MAX(heap_bytes / MIB, MIN_BUFFER_MIB);
        uint64_t room_mib = MAX(room.free_bytes / MIB, SPARE_MEMORY_MIB) - SPARE_MEMORY_MIB;
        if (!spec->pause.force) /* a stream that outgrows the room is then cut, not fatal */
            buffer_mib = MIN(buffer_mib, MAX(room_mib, usual_mib));
    }
    *plan = (PausePlan){
        .pause_ms = HEAP_BASE_MS + HEAP_MS_PER_MIB * (int64_t)(heap_bytes / MIB),
        .bytes = MIN(heap_bytes, buffer_mib * MIB),
        .stored_bytes = MIN(heap_bytes, buffer_mib * MIB),
        .buffer_mib = buffer_mib,
    };
    TRY(check_memory(&room, MIN(buffer_mib, worst_mib) * MIB, "a heap snapshot",
                     "make room or try a smaller --buffer"));
    return check_output(output, plan->stored_bytes, 0);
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
    uint64_t packed_bytes = MIN(bytes, footprint.private_bytes + CODE_IN_DUMP_MIB * MIB) / 2;
    *plan = (PausePlan){
        .pause_ms = DUMP_BASE_MS + DUMP_MS_PER_MIB * (int64_t)(bytes / MIB),
        .bytes = bytes,
        .stored_bytes = spec->pause.uncompressed ? bytes : packed_bytes,
    };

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
    TRY(check_disk(&scratch, bytes, where));
    return check_output(output, plan->stored_bytes, disk.device == scratch.device ? bytes : 0);
}

Error *pause_plan(const CaptureSpec *spec, const Target *target, TraceSink output, PausePlan *plan)
{
    bool is_heap = strcmp(spec->kind->name, "heap") == 0;
    g_autoptr(Error) error = (is_heap ? plan_heap : plan_dump)(spec, target, output, plan);
    return error && error->code == ERROR_NO_SPACE && spec->pause.force ? NULL
                                                                       : g_steal_pointer(&error);
}

Error *pause_estimate(const CaptureSpec *spec, pid_t pid, uint64_t start_ticks, TraceSink output,
                      PausePlan *plan)
{
    if (!spec->kind->pauses)
        return error_new(ERROR_MISUSE, "--dry-run estimates only a heap or a dump");
    TRY(policy_check(spec));
    g_autoptr(Target) target = NULL;
    TRY(target_open(pid, start_ticks, &target));
    return pause_plan(spec, target, output, plan);
}
