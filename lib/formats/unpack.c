#include "lib/formats/unpack.h"

#include <inttypes.h>
#include <locale.h>
#include <string.h>
#include <zlib.h>

#include "lib/base/files.h"
#include "lib/dotnet/agent_events.h"
#include "lib/formats/import.h"
#include "lib/formats/unpackers.h"

enum { CHUNK_BYTES = 64 * 1024, MAX_MEMBERS = 1000000 };

/* One container being unpacked. */
typedef struct {
    const Input *input;
    uint64_t outermost_size;
    uint64_t offset, written;
    int scratch;
    Error *read_error; /* libarchive's callbacks cannot return one */
    uint8_t packed[CHUNK_BYTES], plain[CHUNK_BYTES];
} Layer;

/* Fills `packed`; the size is 0 at the end. */
static Error *read_packed(Layer *layer, size_t *ret_size)
{
    size_t size = MIN(layer->input->size - layer->offset, sizeof(layer->packed));
    TRY(input_read(layer->input, layer->offset, layer->packed, size));
    layer->offset += size;
    *ret_size = size;
    return NULL;
}

/* The ratio holds for the part read so far, so that a bomb is refused long before its end. */
static Error *write_plain(Layer *layer, size_t size)
{
    layer->written += size;
    double outermost_read = (double)layer->outermost_size * layer->offset / layer->input->size;
    if (layer->written > UNPACK_ALLOWANCE_BYTES + MAX_UNPACK_RATIO * outermost_read)
        return error_hint(error_new(ERROR_LIMIT,
                                    "it unpacks to more than the limit of %d times its size",
                                    MAX_UNPACK_RATIO),
                          "if it really is a profile, unpack it first");
    if (layer->written > MAX_INPUT_BYTES)
        return error_new(ERROR_LIMIT, "it unpacks to more than the limit of %" PRIu64 " GiB",
                         MAX_INPUT_BYTES / GIB);
    return fd_write_all(layer->scratch, layer->plain, size, "a temporary unpacked copy");
}

static Error *cut_off(const Layer *layer)
{
    return error_hint(
        error_new(ERROR_BAD_DATA, "it is cut off after %" PRIu64 " bytes", layer->input->size),
        "copy or download it again");
}

static Error *damaged(uint64_t offset, const char *reason)
{
    return error_new(ERROR_BAD_DATA, "it is damaged near offset %" PRIu64 ": %s", offset,
                     reason ?: "bad data");
}

static Error *inflate_members(Layer *layer, z_stream *stream)
{
    for (int status = Z_OK;;) {
        if (stream->avail_in == 0) {
            size_t size = 0;
            TRY(read_packed(layer, &size));
            if (size == 0)
                return status == Z_STREAM_END ? NULL : cut_off(layer);
            stream->next_in = layer->packed;
            stream->avail_in = size;
        }
        if (status == Z_STREAM_END && *stream->next_in == 0) { /* padding */
            stream->next_in++;
            stream->avail_in--;
            continue;
        }
        if (status == Z_STREAM_END) /* files that were joined */
            inflateReset(stream);
        stream->next_out = layer->plain;
        stream->avail_out = sizeof(layer->plain);
        status = inflate(stream, Z_NO_FLUSH);
        if (status != Z_OK && status != Z_STREAM_END)
            return damaged(layer->offset - stream->avail_in, stream->msg);
        TRY(write_plain(layer, sizeof(layer->plain) - stream->avail_out));
    }
}

/* libarchive reads gzip too, but does not verify its checksum. */
static Error *unpack_gzip(Layer *layer)
{
    z_stream stream = {0};
    if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK)
        return error_new(ERROR_FAILED, "out of memory");
    Error *error = inflate_members(layer, &stream);
    inflateEnd(&stream);
    return error;
}

static Error *unpack_zstd(Layer *layer)
{
    g_autoptr(ZSTD_DCtx) context = ZSTD_createDCtx();
    if (!context)
        return error_new(ERROR_FAILED, "out of memory");
    ZSTD_inBuffer in = {layer->packed};
    for (size_t pending = 1;;) {
        if (in.pos == in.size) {
            TRY(read_packed(layer, &in.size));
            in.pos = 0;
            if (in.size == 0)
                return pending ? cut_off(layer) : NULL;
        }
        ZSTD_outBuffer out = {layer->plain, sizeof(layer->plain)};
        pending = ZSTD_decompressStream(context, &out, &in);
        if (ZSTD_isError(pending))
            return damaged(layer->offset - in.size + in.pos, ZSTD_getErrorName(pending));
        TRY(write_plain(layer, out.pos));
    }
}

static la_ssize_t on_read(Archive *archive, void *data, const void **ret_buffer)
{
    Layer *layer = data;
    size_t size = 0;
    layer->read_error = layer->read_error ?: read_packed(layer, &size);
    *ret_buffer = layer->packed;
    return layer->read_error ? ARCHIVE_FATAL : (la_ssize_t)size;
}

static la_int64_t on_seek(Archive *archive, void *data, la_int64_t offset, int whence)
{
    Layer *layer = data;
    uint64_t base = whence == SEEK_SET   ? 0
                    : whence == SEEK_CUR ? layer->offset
                                         : layer->input->size;
    if (base + offset > layer->input->size)
        return ARCHIVE_FATAL;
    layer->offset = base + offset;
    return (la_int64_t)layer->offset;
}

static Error *archive_failure(Layer *layer, Archive *archive)
{
    return g_steal_pointer(&layer->read_error)
               ?: error_new(ERROR_BAD_DATA, "it is cut off or damaged: %s",
                            archive_error_string(archive) ?: "bad data");
}

/* Only the zip reader that starts from the directory, at the end, notices every cut. */
static Error *open_archive(Layer *layer, Archive **ret)
{
    g_autoptr(Archive) archive = archive_read_new();
    if (!archive)
        return error_new(ERROR_FAILED, "out of memory");
    layer->offset = 0;
    archive_read_support_format_zip_seekable(archive);
    archive_read_support_format_tar(archive);
    archive_read_set_seek_callback(archive, on_seek);
    if (archive_read_open(archive, layer, NULL, on_read, NULL) != ARCHIVE_OK)
        return archive_failure(layer, archive);
    *ret = g_steal_pointer(&archive);
    return NULL;
}

/* The entry is NULL at the end. */
static Error *next_member(Layer *layer, Archive *archive, struct archive_entry **ret)
{
    int status = archive_read_next_header(archive, ret);
    if (status == ARCHIVE_EOF)
        *ret = NULL;
    else if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
        return archive_failure(layer, archive);
    return NULL;
}

/* How surely the member is the profile; 0 for what archivers add. The content still sets the
 * format. */
static int member_rank(struct archive_entry *entry)
{
    static const char *const endings[] = {
        ".nettrace",      ".netperf", ".etl",  ".etlx",  ".speedscope.json", ".perfview.xml",
        ".perfview.json", ".pprof",   ".prof", ".pb.gz", ".folded",          ".collapsed",
        ".perf.txt",      ".gcdump",  ".zst",  ".zip",
    };
    g_autofree char *path = g_ascii_strdown(archive_entry_pathname(entry) ?: "", -1);
    const char *name = path_leaf(path);
    if (archive_entry_filetype(entry) != AE_IFREG || g_str_has_prefix(name, "._") ||
        !strcmp(name, ".ds_store"))
        return 0;
    if (strcmp(name, "perf.data.txt") ==
        0) /* perfcollect's, among logs, symbols and LTTng events */
        return 3;
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
        if (g_str_has_suffix(name, endings[i]))
            return 2;
    return 1;
}

static Error *choose_member(Layer *layer, unsigned *ret_index)
{
    g_autoptr(Archive) archive = NULL;
    TRY(open_archive(layer, &archive));
    int best_rank = 0;
    unsigned candidates = 0;
    for (unsigned index = 0;; index++) {
        struct archive_entry *entry = NULL;
        TRY(next_member(layer, archive, &entry));
        if (!entry)
            break;
        if (index == MAX_MEMBERS)
            return error_new(ERROR_LIMIT, "it holds more files than the limit of %d", MAX_MEMBERS);
        int rank = member_rank(entry);
        if (rank > best_rank) {
            best_rank = rank;
            candidates = 0;
            *ret_index = index;
        }
        candidates += rank == best_rank;
    }
    if (best_rank == 0)
        return error_new(ERROR_BAD_DATA, "it holds no file");
    if (candidates > 1)
        return error_hint(
            error_new(ERROR_BAD_DATA, "it holds %u files that could be the profile", candidates),
            "unpack it, and name one file or the directory");
    return NULL;
}

static Error *copy_member(Layer *layer, Archive *archive)
{
    for (la_ssize_t size;
         (size = archive_read_data(archive, layer->plain, sizeof(layer->plain)));) {
        if (size < 0)
            return archive_failure(layer, archive);
        TRY(write_plain(layer, size));
    }
    return NULL;
}

static Error *unpack_member(Layer *layer)
{
    unsigned chosen = 0;
    TRY(choose_member(layer, &chosen));
    g_autoptr(Archive) archive = NULL;
    TRY(open_archive(layer, &archive));
    struct archive_entry *entry = NULL;
    for (unsigned index = 0; index <= chosen; index++)
        TRY(next_member(layer, archive, &entry));
    if (entry && archive_entry_is_encrypted(entry))
        return error_hint(error_new(ERROR_BAD_DATA, "it is protected by a password"),
                          "unpack it first");
    return copy_member(layer, archive);
}

/* libarchive gives no name for a member whose name the thread's locale cannot spell. */
static Error *unpack_archive(Layer *layer)
{
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t before = uselocale(utf8);
    Error *error = unpack_member(layer);
    uselocale(before);
    if (utf8)
        freelocale(utf8);
    return error;
}

typedef struct {
    const char *name;
    size_t offset;
    const char *magic;
    size_t size;
    Error *(*unpack)(Layer *layer);
} Container;

static const Container containers[] = {
    {"gzip", 0, "\x1f\x8b", 2, unpack_gzip},
    {"zstd", 0, "\x28\xb5\x2f\xfd", 4, unpack_zstd},
    {"zstd", 0, "\x50\x2a\x4d\x18", 4, unpack_zstd}, /* pzstd starts with a skippable frame */
    {"zip", 0, "PK\3\4", 4, unpack_archive},
    {"tar", 257, "ustar\0", 6, unpack_archive},
    {"tar", 257, "ustar  \0", 8, unpack_archive},
};

/* NULL when it is none. */
static Error *find_container(const Input *input, const Container **ret)
{
    uint8_t head[512] = {0};
    TRY(input_read(input, 0, head, MIN(input->size, sizeof(head))));
    *ret = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(containers) && !*ret; i++)
        if (memcmp(head + containers[i].offset, containers[i].magic, containers[i].size) == 0)
            *ret = &containers[i];
    return NULL;
}

static Error *unpack_layer(const Container *container, const Input *input, uint64_t outermost_size,
                           Input **ret)
{
    AUTO_FD scratch = -1;
    TRY(file_scratch(&scratch));
    g_autofree Layer *layer = g_new0(Layer, 1);
    layer->input = input;
    layer->outermost_size = outermost_size;
    layer->scratch = scratch;
    Error *error = container->unpack(layer);
    error_free(layer->read_error);
    TRY(error_wrap(error, "unpacking %s", container->name));
    return input_from_fd(g_steal_fd(&scratch), ret);
}

Error *unpack(const Input *input, Input **ret)
{
    g_autoptr(Input) content = NULL;
    for (int depth = 0;; depth++) {
        const Container *container = NULL;
        TRY(find_container(content ?: input, &container));
        if (!container)
            break;
        if (depth == MAX_CONTAINER_DEPTH)
            return error_new(ERROR_LIMIT, "it is packed in more layers than the limit of %d",
                             MAX_CONTAINER_DEPTH);
        g_autoptr(Input) outer = g_steal_pointer(&content);
        TRY(unpack_layer(container, outer ?: input, input->size, &content));
    }
    *ret = g_steal_pointer(&content);
    return NULL;
}

static bool is_bundle(const Input *input)
{
    char name[sizeof(BUNDLE_DIRECTORY) - 1];
    const Container *container = NULL;
    error_free(input_read(input, 0, name, sizeof(name)) ?: find_container(input, &container));
    return container && memcmp(name, BUNDLE_DIRECTORY, sizeof(name)) == 0;
}

static Error *visit_members(Layer *layer, MemberVisitor *visit, void *context)
{
    g_autoptr(Archive) archive = NULL;
    TRY(open_archive(layer, &archive));
    for (unsigned count = 0;;) {
        struct archive_entry *entry = NULL;
        TRY(next_member(layer, archive, &entry));
        if (!entry)
            return count ? NULL : error_new(ERROR_BAD_DATA, "it holds no file");
        if (member_rank(entry) == 0)
            continue;
        AUTO_FD scratch = -1;
        g_autoptr(Input) member = NULL;
        TRY(file_scratch(&scratch));
        layer->scratch = scratch;
        TRY(copy_member(layer, archive));
        TRY(input_from_fd(g_steal_fd(&scratch), &member));
        TRY(visit(member, path_leaf(archive_entry_pathname(entry) ?: ""), context));
        count++;
    }
}

Error *bundle_for_each(const Input *file, const char *path, MemberVisitor *visit, void *context)
{
    if (!is_bundle(file))
        return visit(file, path, context);
    g_autofree Layer *layer = g_new0(Layer, 1);
    layer->input = file;
    layer->outermost_size = file->size;
    Error *error = visit_members(layer, visit, context);
    error_free(layer->read_error);
    return error;
}
