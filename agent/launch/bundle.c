#include "agent/launch/bundle.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/units.h"
#include "lib/dotnet/agent_events.h"

enum { TAR_BLOCK_BYTES = 512 };

typedef struct {
    int fd;
    CaptureOutcome outcome;
} Member;

typedef struct {
    pid_t pid;
    int open_fd;
    GArray *members;
} Shelf;

struct Bundle {
    GPtrArray *shelves;
};

static void member_clear(void *member)
{
    fd_close(&((Member *)member)->fd);
}

static void shelf_free(void *data)
{
    Shelf *shelf = data;
    g_array_unref(shelf->members);
    g_free(shelf);
}

Bundle *bundle_new(void)
{
    return g_memdup2(&(Bundle){g_ptr_array_new_with_free_func(shelf_free)}, sizeof(Bundle));
}

void bundle_free(Bundle *bundle)
{
    if (!bundle)
        return;
    g_ptr_array_unref(bundle->shelves);
    g_free(bundle);
}

static Error *open_member(void *context, TraceSink *ret)
{
    Shelf *shelf = context;
    TRY(file_scratch(&shelf->open_fd));
    *ret = (TraceSink){shelf->open_fd};
    return NULL;
}

static Error *commit_member(void *context, const CaptureOutcome *outcome)
{
    Shelf *shelf = context;
    g_array_append_vals(shelf->members, &(Member){g_steal_fd(&shelf->open_fd), *outcome}, 1);
    return NULL;
}

static void discard_member(void *context)
{
    fd_close(&((Shelf *)context)->open_fd);
}

CaptureSink bundle_sink(Bundle *bundle, pid_t pid)
{
    Shelf *shelf = g_new(Shelf, 1);
    *shelf = (Shelf){pid, -1, g_array_new(false, false, sizeof(Member))};
    g_array_set_clear_func(shelf->members, member_clear);
    g_ptr_array_add(bundle->shelves, shelf);
    return (CaptureSink){open_member, commit_member, discard_member, shelf};
}

unsigned bundle_count(const Bundle *bundle)
{
    unsigned count = 0;
    for (size_t i = 0; i < bundle->shelves->len; i++)
        count += ((const Shelf *)bundle->shelves->pdata[i])->members->len;
    return count;
}

static Error *write_zeros(int fd, size_t size)
{
    static const char zeros[2 * TAR_BLOCK_BYTES];
    return fd_write_all(fd, zeros, size, "the capture");
}

static Error *write_header(int fd, unsigned number, pid_t pid, const CaptureOutcome *outcome)
{
    /* POSIX ustar. Numbers are octal text, and 12 digits hold the 64 GiB that can be read. */
    struct {
        char name[100], mode[8], uid[8], gid[8], size[12], time[12], checksum[8], type, link[100];
        char magic[6], version[2], rest[247];
    } header = {"",          "0000644",        "0000000",      "0000000", .checksum = "        ",
                .type = '0', .magic = "ustar", .version = "00"};
    G_STATIC_ASSERT(sizeof(header) == TAR_BLOCK_BYTES);
    g_autofree char *size = g_strdup_printf("%012" PRIo64, outcome->bytes);
    memcpy(header.size, size, sizeof(header.size));
    g_snprintf(header.name, sizeof(header.name), BUNDLE_DIRECTORY "%03u-%d.nettrace", number, pid);
    g_snprintf(header.time, sizeof(header.time), "%011" PRIo64,
               outcome->started_at_us / G_USEC_PER_SEC);
    unsigned sum = 0;
    for (size_t i = 0; i < sizeof(header); i++)
        sum += ((const uint8_t *)&header)[i];
    g_snprintf(header.checksum, sizeof(header.checksum), "%06o", sum);
    return fd_write_all(fd, &header, sizeof(header), "the capture");
}

static Error *copy_content(int fd, const Member *member)
{
    char chunk[64 * KIB];
    for (uint64_t offset = 0; offset < member->outcome.bytes;) {
        ssize_t size =
            pread(member->fd, chunk, MIN(sizeof(chunk), member->outcome.bytes - offset), offset);
        if (size <= 0)
            return error_errno("reading a capture back");
        TRY(fd_write_all(fd, chunk, size, "the capture"));
        offset += size;
    }
    return NULL;
}

static void add_outcome(CaptureOutcome *total, pid_t pid, const CaptureOutcome *one)
{
    total->started_at_us = total->started_at_us ?: one->started_at_us;
    total->duration_ms = MAX(total->duration_ms,
                             (one->started_at_us - total->started_at_us) / 1000 + one->duration_ms);
    if (total->complete && !one->complete)
        g_snprintf(total->reason, sizeof(total->reason), "pid %d: %s", pid, one->reason);
    total->complete &= one->complete;
}

static Error *write_members(const Bundle *bundle, int fd, CaptureOutcome *total)
{
    bool archive = bundle_count(bundle) > 1;
    unsigned number = 0;
    for (size_t i = 0; i < bundle->shelves->len; i++) {
        const Shelf *shelf = bundle->shelves->pdata[i];
        for (size_t each = 0; each < shelf->members->len; each++) {
            const Member *member = &g_array_index(shelf->members, Member, each);
            if (archive)
                TRY(write_header(fd, ++number, shelf->pid, &member->outcome));
            TRY(copy_content(fd, member));
            TRY(write_zeros(fd, archive ? -member->outcome.bytes % TAR_BLOCK_BYTES : 0));
            add_outcome(total, shelf->pid, &member->outcome);
        }
    }
    TRY(write_zeros(fd, archive ? 2 * TAR_BLOCK_BYTES : 0));
    total->bytes = lseek(fd, 0, SEEK_CUR);
    return NULL;
}

Error *bundle_write(const Bundle *bundle, const CaptureSink *sink)
{
    TraceSink file;
    TRY(sink->open(sink->context, &file));
    CaptureOutcome total = {.complete = true};
    Error *error = write_members(bundle, file.fd, &total);
    if (error)
        sink->discard(sink->context);
    return error ?: sink->commit(sink->context, &total);
}
