#include "lib/dotnet/dump.h"

#include <elf.h>
#include <inttypes.h>
#include <zstd.h>

#include "lib/base/cursor.h"
#include "lib/base/files.h"
#include "lib/base/json_file.h"
#include "lib/base/labels.h"

/* The frame is its magic and size, the JSON, and a tail: its own offset and the signature. */
static const char signature[16] = "FleetProfDump.1";
enum { HEAD_BYTES = 8, TAIL_BYTES = 8 + sizeof(signature), MAX_JSON_BYTES = 1 * MIB };
enum { MAX_SEGMENTS = 1000000 };

static Error *read_number(const Input *input, uint64_t offset, size_t size, uint64_t *ret)
{
    uint8_t bytes[sizeof(*ret)];
    TRY(input_read(input, offset, bytes, size));
    Cursor in = cursor_over(bytes, size, offset);
    *ret = cursor_little_endian(&in, size);
    return NULL;
}

#define READ_FIELD(input, start, type, field, ret)                                                 \
    read_number(input, (start) + offsetof(type, field), sizeof(((type *)NULL)->field), ret)

static Error *count_segments(const Input *core, uint64_t *ret)
{
    TRY(READ_FIELD(core, 0, Elf64_Ehdr, e_phnum, ret));
    if (*ret != PN_XNUM)
        return NULL;
    uint64_t sections = 0; /* the first has a count that is too large for the header */
    TRY(READ_FIELD(core, 0, Elf64_Ehdr, e_shoff, &sections));
    return READ_FIELD(core, sections, Elf64_Shdr, sh_info, ret);
}

static Error *check_segments(const Input *core)
{
    uint64_t table = 0, count = 0;
    TRY(READ_FIELD(core, 0, Elf64_Ehdr, e_phoff, &table));
    TRY(count_segments(core, &count));
    if (count == 0 || count > MAX_SEGMENTS)
        return error_new(ERROR_BAD_DATA, "it lists %" PRIu64 " pieces of memory", count);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t at = table + i * sizeof(Elf64_Phdr), offset = 0, size = 0;
        TRY(READ_FIELD(core, at, Elf64_Phdr, p_offset, &offset));
        TRY(READ_FIELD(core, at, Elf64_Phdr, p_filesz, &size));
        if (size > 0 && (offset > core->size || size > core->size - offset))
            return error_new(ERROR_BAD_DATA, "it is cut off after %" PRIu64 " bytes", core->size);
    }
    return NULL;
}

bool dump_is_core(const Input *input)
{
    uint8_t magic[SELFMAG];
    uint64_t type = 0;
    g_autoptr(Error) too_short = input_read(input, 0, magic, sizeof(magic))
                                     ?: READ_FIELD(input, 0, Elf64_Ehdr, e_type, &type);
    return !too_short && memcmp(magic, ELFMAG, SELFMAG) == 0 && type == ET_CORE;
}

bool dump_is_packed_core(const Input *input)
{
    size_t size = MIN(input->size, 2 * ZSTD_BLOCKSIZE_MAX);
    g_autofree uint8_t *packed = g_malloc(size);
    g_autoptr(Error) unread = input_read(input, 0, packed, size);
    ZSTD_DCtx *unpacker = unread ? NULL : ZSTD_createDCtx();
    if (!unpacker)
        return false;
    uint8_t plain[sizeof(Elf64_Ehdr)];
    ZSTD_outBuffer out = {plain, sizeof(plain)};
    ZSTD_decompressStream(unpacker, &out, &(ZSTD_inBuffer){packed, size});
    ZSTD_freeDCtx(unpacker);
    g_autoptr(Input) head = input_from_memory(plain, out.pos);
    return dump_is_core(head);
}

Error *dump_check_core(const Input *core)
{
    if (!dump_is_core(core))
        return error_new(ERROR_BAD_DATA, core->size ? "it is no ELF core file" : "it is empty");
    uint64_t class = 0;
    TRY(read_number(core, EI_CLASS, 1, &class));
    return class == ELFCLASS64 ? check_segments(core) : NULL;
}

GByteArray *dump_describe(const json_t *about, uint64_t packed_bytes)
{
    g_autofree char *text = json_to_text(about);
    GByteArray *frame = g_byte_array_new();
    append_little_endian(frame, ZSTD_MAGIC_SKIPPABLE_START, 4);
    append_little_endian(frame, strlen(text) + TAIL_BYTES, 4);
    g_byte_array_append(frame, (const uint8_t *)text, strlen(text));
    append_little_endian(frame, packed_bytes, 8);
    return g_byte_array_append(frame, (const uint8_t *)signature, sizeof(signature));
}

GByteArray *dump_announce_graph(json_t *about, uint64_t packed_bytes, uint32_t graph_bytes)
{
    json_object_set_new(about, "heap_graph",
                        json_pack("{sI sI}", "offset", (json_int_t)packed_bytes + HEAD_BYTES,
                                  "bytes", (json_int_t)graph_bytes));
    GByteArray *head = g_byte_array_new();
    append_little_endian(head, ZSTD_MAGIC_SKIPPABLE_START, 4);
    append_little_endian(head, graph_bytes, 4);
    return head;
}

bool dump_sniff(const Input *input)
{
    char end[sizeof(signature)];
    if (input->size < HEAD_BYTES + TAIL_BYTES)
        return false;
    g_autoptr(Error) error = input_read(input, input->size - sizeof(end), end, sizeof(end));
    return !error && memcmp(end, signature, sizeof(end)) == 0;
}

static Error *read_description(const Input *input, json_t **ret)
{
    uint64_t tail = input->size - TAIL_BYTES, start = 0;
    TRY(read_number(input, tail, 8, &start));
    if (start > tail - HEAD_BYTES || tail - HEAD_BYTES - start > MAX_JSON_BYTES)
        return error_new(ERROR_BAD_DATA, "a part is missing before offset %" PRIu64, tail);
    size_t size = tail - HEAD_BYTES - start;
    return error_wrap(json_file_read(input, start + HEAD_BYTES, size, ret),
                      "its description at offset %" PRIu64, start);
}

void dump_origin_from(const json_t *about, Origin *origin)
{
    g_free(origin->kind);
    origin->kind = g_strdup(DUMP_KIND);
    origin->started_at_us = MAX(json_get_integer(about, "started_at_us"), 0);
    origin->quality.pause_ms = CLAMP(json_get_integer(about, "pause_ms"), 0, INT32_MAX);
    origin->duration_ns = origin->quality.pause_ms * NS_PER_MS;
    origin->quality.complete = !json_get_text(about, "reason");
    if (json_get_text(about, "reason"))
        json_append_once(origin->warnings, "%s", json_get_text(about, "reason"));
    origin_set_trigger(origin, json_object_get(about, "trigger"));
    origin_date_trigger(origin);
    json_object_update(origin->settings, json_object_get(about, "settings"));
    json_object_update(origin->labels, json_object_get(about, "labels"));
}

Error *dump_read_origin(const Input *input, Origin *origin)
{
    g_autoptr(json_t) about = NULL;
    TRY(read_description(input, &about));
    dump_origin_from(about, origin);
    return labels_check(origin->labels);
}

/* Whatever went wrong after the dump was written takes nothing from its heap. */
void dump_origin_for_graph(Origin *origin)
{
    g_free(origin->kind);
    origin->kind = g_strdup("heap");
    if (json_object_get(origin->labels, "kind"))
        labels_set(origin->labels, "kind", origin->kind);
    origin->duration_ns = 0;
    origin->quality.complete = true;
    json_array_clear(origin->warnings);
}

Error *dump_read(const Input *input, Profile *profile)
{
    TRY(dump_read_origin(input, &profile->origin));
    json_append_once(profile->origin.warnings, "a dump holds memory and no samples: " DUMP_ADVICE);
    return NULL;
}

Error *dump_copy_graph(const Input *input, Input **ret)
{
    g_autoptr(json_t) about = NULL;
    TRY(read_description(input, &about));
    const json_t *place = json_object_get(about, "heap_graph");
    uint64_t start = json_get_integer(place, "offset"), size = json_get_integer(place, "bytes");
    if (size == 0)
        return NULL;
    if (start > input->size || size > input->size - start)
        return error_new(ERROR_BAD_DATA, "its heap graph lies outside the file");
    AUTO_FD fd = -1;
    TRY(file_scratch(&fd));
    g_autofree uint8_t *piece = g_malloc(MIB);
    for (uint64_t done = 0; done < size; done += MIB) {
        size_t step = MIN(size - done, MIB);
        TRY(input_read(input, start + done, piece, step));
        TRY(fd_write_all(fd, piece, step, "a temporary file"));
    }
    return input_from_fd(g_steal_fd(&fd), ret);
}
