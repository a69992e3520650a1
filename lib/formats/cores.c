#include "lib/formats/cores.h"

#include <string.h>
#include <unistd.h>

#include "lib/dotnet/dump.h"
#include "lib/formats/unpackers.h"

enum { BLOCK_BYTES = 64 * KIB, HEAD_BYTES = 1 * MIB, MAX_MEMBERS = 10000 };

static bool starts_like_core(const Input *input)
{
    char magic[6];
    g_autoptr(Error) too_short = input_read(input, 0, magic, sizeof(magic));
    return !too_short && (memcmp(magic, "MDMP\x93\xa7", sizeof(magic)) == 0 ||
                          dump_is_core(input) || dump_is_packed_core(input));
}

/* More kinds than the readers unpack, since a file that they refuse is kept too. */
static Archive *open_any(const Input *input)
{
    g_autoptr(Archive) archive = archive_read_new();
    if (!archive)
        return NULL;
    archive_read_support_filter_gzip(archive);
    archive_read_support_filter_zstd(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_lz4(archive);
    archive_read_support_filter_bzip2(archive);
    archive_read_support_format_tar(archive);
    archive_read_support_format_zip(archive);
    archive_read_support_format_raw(archive);
    if (input->fd >= 0 && lseek(input->fd, 0, SEEK_SET) != 0)
        return NULL;
    int status = input->fd >= 0 ? archive_read_open_fd(archive, input->fd, BLOCK_BYTES)
                                : archive_read_open_memory(archive, input->memory, input->size);
    return status == ARCHIVE_OK ? g_steal_pointer(&archive) : NULL;
}

/* In small steps, since a read that meets the cut gives nothing. */
static Input *read_head(Archive *archive, uint8_t *head)
{
    enum { STEP = 4 * KIB };
    size_t size = 0;
    for (la_ssize_t more;
         size + STEP <= HEAD_BYTES && (more = archive_read_data(archive, head + size, STEP)) > 0;)
        size += more;
    return input_from_memory(head, size);
}

static bool any_member(const Input *input, bool (*matches)(const Input *head))
{
    g_autoptr(Archive) archive = open_any(input);
    g_autofree uint8_t *head = g_malloc(HEAD_BYTES);
    uint64_t passed = 0;
    for (int count = 0; archive && count < MAX_MEMBERS && passed < GIB; count++) {
        struct archive_entry *entry = NULL;
        int status = archive_read_next_header(archive, &entry);
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            break;
        g_autoptr(Input) member = read_head(archive, head);
        if (matches(member))
            return true;
        if (archive_format(archive) == ARCHIVE_FORMAT_RAW)
            break;
        passed += MAX(member->size, (uint64_t)archive_entry_size(entry));
    }
    return false;
}

static bool is_core_or_packs_one(const Input *head)
{
    return starts_like_core(head) || any_member(head, starts_like_core);
}

bool holds_core(const Input *file)
{
    return starts_like_core(file) || any_member(file, is_core_or_packs_one);
}
