#include "lib/dumps/core.h"

#include <elf.h>
#include <inttypes.h>

#include "lib/base/cursor.h"
#include "lib/base/text.h"

enum { PAGE_BYTES = 4096, MAX_BUILD_ID_BYTES = 64 };

/* Enough for a PE file's time stamp, and short of the base address, which the loader changes. */
enum { PE_IDENTITY_BYTES = 160, ELF_IDENTITY_BYTES = 1024 };

/* Places in the kernel's elf_prstatus and elf_prpsinfo, which are alike on all 64-bit machines. */
enum { STATUS_SIGNAL = 12, STATUS_TID = 32, STATUS_REGISTERS = 112 };
enum { INFO_PID = 24, INFO_NAME = 40, INFO_NAME_BYTES = 16 };

typedef struct {
    uint32_t type;
    uint64_t offset, address, size;
} Segment;

typedef struct {
    uint32_t type;
    Cursor owner, content;
} Note;

static Cursor part_of(Cursor whole, uint64_t offset, uint64_t size)
{
    cursor_bytes(&whole, offset);
    return cursor_sub(&whole, size);
}

static uint64_t number_at(Cursor whole, uint64_t offset, size_t size)
{
    Cursor in = part_of(whole, offset, size);
    return cursor_little_endian(&in, size);
}

#define FIELD(in, type, field) number_at(in, offsetof(type, field), sizeof(((type *)NULL)->field))

static Cursor segment_table(Cursor file)
{
    uint64_t count = FIELD(file, Elf64_Ehdr, e_phnum);
    if (count == PN_XNUM) /* too many for the header, so the first section has the number */
        count = FIELD(part_of(file, FIELD(file, Elf64_Ehdr, e_shoff), sizeof(Elf64_Shdr)),
                      Elf64_Shdr, sh_info);
    return part_of(file, FIELD(file, Elf64_Ehdr, e_phoff), count * sizeof(Elf64_Phdr));
}

static Segment next_segment(Cursor *table)
{
    Cursor in = cursor_sub(table, sizeof(Elf64_Phdr));
    return (Segment){FIELD(in, Elf64_Phdr, p_type), FIELD(in, Elf64_Phdr, p_offset),
                     FIELD(in, Elf64_Phdr, p_vaddr), FIELD(in, Elf64_Phdr, p_filesz)};
}

static Cursor padded(Cursor *in, uint32_t size)
{
    Cursor content = cursor_sub(in, size);
    cursor_bytes(in, MIN(-size % 4, cursor_left(in)));
    return content;
}

static bool next_note(Cursor *in, Note *ret)
{
    uint32_t owner_size = cursor_u32(in), size = cursor_u32(in);
    ret->type = cursor_u32(in);
    ret->owner = padded(in, owner_size);
    ret->content = padded(in, size);
    return !cursor_failed(in);
}

static bool is_note(const Note *note, const char *owner, uint32_t type)
{
    return note->type == type && cursor_left(&note->owner) > strlen(owner) &&
           memcmp(note->owner.at, owner, strlen(owner) + 1) == 0;
}

static void read_thread(Core *core, Cursor in)
{
    CoreThread thread = {number_at(in, STATUS_TID, 4)};
    for (size_t i = 0; i < CORE_REGISTERS; i++)
        thread.registers[i] = number_at(in, STATUS_REGISTERS + 8 * i, 8);
    core->signal = core->signal ?: (int)number_at(in, STATUS_SIGNAL, 2);
    g_array_append_val(core->threads, thread);
}

static void read_process(Core *core, Cursor in)
{
    Cursor name = part_of(in, INFO_NAME, INFO_NAME_BYTES);
    core->pid = number_at(in, INFO_PID, 4);
    g_free(core->name);
    core->name = g_utf8_make_valid((const char *)name.at,
                                   (gssize)strnlen((const char *)name.at, cursor_left(&name)));
}

/* Takes `path`. */
static CoreFile *intern_file(Core *core, GHashTable *by_path, char *path, uint64_t address)
{
    CoreFile *file = g_hash_table_lookup(by_path, path);
    if (file) {
        g_free(path);
        return file;
    }
    file = g_memdup2(&(CoreFile){path, address}, sizeof(CoreFile));
    g_hash_table_insert(by_path, path, file);
    g_ptr_array_add(core->files, file);
    return file;
}

static Error *read_mappings(Core *core, Cursor in)
{
    uint64_t count = cursor_u64(&in), page_bytes = cursor_u64(&in);
    if (count > MAX_CORE_ENTRIES)
        return error_new(ERROR_BAD_DATA, "it lists %" PRIu64 " mappings of files", count);
    Cursor ranges = cursor_sub(&in, count * 3 * sizeof(uint64_t));
    g_autoptr(GHashTable) by_path = g_hash_table_new(g_str_hash, g_str_equal);
    while (cursor_more(&ranges)) {
        CoreMapping mapping = {0};
        mapping.start = cursor_u64(&ranges);
        mapping.end = cursor_u64(&ranges);
        mapping.offset = cursor_u64(&ranges) * page_bytes;
        const char *path =
            (const char *)cursor_bytes(&in, strnlen((const char *)in.at, cursor_left(&in)) + 1);
        if (!path)
            break;
        mapping.file = intern_file(core, by_path, g_utf8_make_valid(path, -1), mapping.start);
        g_array_append_val(core->mappings, mapping);
    }
    return cursor_failed(&in) ? cursor_error(&in, "its list of mapped files") : NULL;
}

static Error *read_notes(Core *core, Cursor in)
{
    for (Note note; cursor_more(&in) && next_note(&in, &note);) {
        if (is_note(&note, "CORE", NT_PRSTATUS) && cursor_left(&note.content) > STATUS_REGISTERS)
            read_thread(core, note.content);
        else if (is_note(&note, "CORE", NT_PRPSINFO))
            read_process(core, note.content);
        else if (is_note(&note, "CORE", NT_FILE) && core->mappings->len == 0)
            TRY(read_mappings(core, note.content));
    }
    return NULL; /* createdump pads its notes with bytes that are none */
}

static Error *cut_off(uint64_t size, uint64_t whole)
{
    return error_hint(error_new(ERROR_BAD_DATA,
                                "it is cut off after %" PRIu64 " of at least %" PRIu64 " bytes",
                                size, whole),
                      "a full disk, `ulimit -c` or an unfinished copy does that; take or copy it "
                      "again");
}

static Error *read_segments(Core *core, Cursor file)
{
    Cursor table = segment_table(file);
    if (cursor_failed(&table))
        return cut_off(cursor_left(&file), table.failed_offset + table.failed_need);
    if (cursor_left(&table) > MAX_CORE_ENTRIES * sizeof(Elf64_Phdr))
        return error_new(ERROR_LIMIT, "it has more pieces of memory than the limit of %d",
                         MAX_CORE_ENTRIES);
    uint64_t needed = 0, note_bytes = 0;
    while (cursor_more(&table)) {
        Segment segment = next_segment(&table);
        Cursor content = part_of(file, segment.offset, segment.size);
        if (segment.size == 0)
            continue;
        if (segment.size > UINT64_MAX - MAX(segment.offset, segment.address))
            return error_new(ERROR_BAD_DATA, "a piece of its memory has an impossible size");
        needed = MAX(needed, segment.offset + segment.size);
        if (cursor_failed(&content))
            continue;
        CorePiece piece = {segment.address, segment.address + segment.size, content.at};
        if (segment.type == PT_LOAD)
            g_array_append_val(core->pieces, piece);
        if (segment.type == PT_NOTE && (note_bytes += segment.size) <= cursor_left(&file))
            TRY(read_notes(core, content));
    }
    return needed > cursor_left(&file) ? cut_off(cursor_left(&file), needed) : NULL;
}

int core_compare_starts(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

/* The place of the last range that starts at or before `address`, plus one. */
static uint32_t count_up_to(GArray *ranges, uint64_t address)
{
    size_t step = g_array_get_element_size(ranges);
    uint32_t low = 0, high = ranges->len;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (core_compare_starts(ranges->data + middle * step, &address) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Joins neighbours, so that a heap's segment is one piece, and drops what overlaps. */
static void join_pieces(GArray *pieces)
{
    g_array_sort(pieces, core_compare_starts);
    CorePiece *all = (CorePiece *)pieces->data;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < pieces->len; i++) {
        CorePiece *last = kept ? &all[kept - 1] : NULL;
        if (last && all[i].start == last->end &&
            all[i].bytes == last->bytes + (last->end - last->start))
            last->end = all[i].end;
        else if (!last || all[i].start >= last->end)
            all[kept++] = all[i];
    }
    g_array_set_size(pieces, kept);
}

static void free_file(void *file)
{
    g_free(((CoreFile *)file)->path);
    g_free(file);
}

Error *core_parse(const uint8_t *bytes, uint64_t size, Core **ret)
{
    Cursor file = cursor_over(bytes, size, 0);
    if (size < SELFMAG || memcmp(bytes, ELFMAG, SELFMAG) != 0 ||
        FIELD(file, Elf64_Ehdr, e_type) != ET_CORE)
        return error_new(ERROR_BAD_DATA, "it is no ELF core file");
    if (size < sizeof(Elf64_Ehdr))
        return cut_off(size, sizeof(Elf64_Ehdr));
    if (bytes[EI_CLASS] != ELFCLASS64)
        return error_hint(error_new(ERROR_BAD_DATA, "it is the core of a 32-bit process"),
                          "open it with dotnet-dump analyze or gdb");
    g_autoptr(Core) core = g_new0(Core, 1);
    core->machine = FIELD(file, Elf64_Ehdr, e_machine);
    core->threads = g_array_new(false, false, sizeof(CoreThread));
    core->files = g_ptr_array_new_with_free_func(free_file);
    core->pieces = g_array_new(false, false, sizeof(CorePiece));
    core->mappings = g_array_new(false, false, sizeof(CoreMapping));
    TRY(read_segments(core, file));
    join_pieces(core->pieces);
    g_array_sort(core->mappings, core_compare_starts);
    *ret = g_steal_pointer(&core);
    return NULL;
}

void core_free(Core *core)
{
    if (!core)
        return;
    g_free(core->name);
    g_array_unref(core->threads);
    g_ptr_array_unref(core->files);
    g_array_unref(core->pieces);
    g_array_unref(core->mappings);
    g_free(core);
}

Error *core_map_file(int fd, GMappedFile **ret)
{
    g_autoptr(GError) failure = NULL;
    *ret = g_mapped_file_new_from_fd(fd, false, &failure);
    return *ret ? NULL : error_new(ERROR_FAILED, "%s", failure->message);
}

const CoreThread *core_find_thread(const Core *core, uint32_t tid)
{
    for (uint32_t i = 0; i < core->threads->len; i++)
        if (g_array_index(core->threads, CoreThread, i).tid == tid)
            return &g_array_index(core->threads, CoreThread, i);
    return NULL;
}

/* From `address` to the end of its piece. */
static Cursor held_from(const Core *core, uint64_t address)
{
    uint32_t count = count_up_to(core->pieces, address);
    const CorePiece *piece = count ? &g_array_index(core->pieces, CorePiece, count - 1) : NULL;
    if (!piece || address >= piece->end)
        return cursor_over(NULL, 0, 0);
    return cursor_over(piece->bytes + (address - piece->start), piece->end - address, 0);
}

/* To the end of the page at most, since the core may have the next one. */
static Cursor mapped_from(const Core *core, uint64_t address)
{
    uint32_t count = count_up_to(core->mappings, address);
    const CoreMapping *mapping =
        count ? &g_array_index(core->mappings, CoreMapping, count - 1) : NULL;
    if (!mapping || address >= mapping->end)
        return cursor_over(NULL, 0, 0);
    Cursor in = cursor_over(mapping->file->content, mapping->file->size, 0);
    cursor_bytes(&in, mapping->offset + (address - mapping->start));
    return cursor_sub(&in, MIN(cursor_left(&in), PAGE_BYTES - address % PAGE_BYTES));
}

const uint8_t *core_view(const Core *core, uint64_t address, uint64_t size)
{
    Cursor in = held_from(core, address);
    return cursor_bytes(&in, size);
}

uint64_t core_read(const Core *core, uint64_t address, void *buffer, uint64_t size)
{
    uint64_t done = 0;
    for (uint64_t step = 1; step > 0 && done < size; done += step) {
        Cursor in = held_from(core, address + done);
        if (!cursor_more(&in))
            in = mapped_from(core, address + done);
        step = MIN(cursor_left(&in), size - done);
        memcpy((uint8_t *)buffer + done, in.at, step);
    }
    return done;
}

uint64_t core_word(const Core *core, uint64_t address)
{
    uint64_t word = 0;
    return core_read(core, address, &word, sizeof(word)) == sizeof(word) ? word : 0;
}

uint64_t core_count_held(const Core *core, uint64_t start, uint64_t end)
{
    uint64_t held = 0;
    for (uint32_t i = MAX(count_up_to(core->pieces, start), 1) - 1; i < core->pieces->len; i++) {
        const CorePiece *piece = &g_array_index(core->pieces, CorePiece, i);
        if (piece->start >= end)
            break;
        if (piece->end > start)
            held += MIN(piece->end, end) - MAX(piece->start, start);
    }
    return held;
}

bool core_add_file(Core *core, const char *path, const uint8_t *content, uint64_t size)
{
    for (uint32_t i = 0; size >= ELF_IDENTITY_BYTES && i < core->files->len; i++) {
        CoreFile *file = core->files->pdata[i];
        if (strcmp(file->path, path) != 0)
            continue;
        size_t compared = content[0] == 'M' ? PE_IDENTITY_BYTES : ELF_IDENTITY_BYTES;
        const uint8_t *head = core_view(core, file->address, compared);
        if (!head || memcmp(head, content, compared) == 0) {
            file->content = content;
            file->size = size;
        }
        return head;
    }
    return true;
}

static Cursor elf_segments(Cursor file)
{
    bool is_elf = cursor_left(&file) >= SELFMAG && memcmp(file.at, ELFMAG, SELFMAG) == 0;
    return is_elf ? segment_table(part_of(file, 0, MIN(cursor_left(&file), PAGE_BYTES)))
                  : cursor_over(NULL, 0, 0);
}

static char *build_id_among(Cursor notes)
{
    notes = part_of(notes, 0, MIN(cursor_left(&notes), PAGE_BYTES));
    for (Note note; cursor_more(&notes) && next_note(&notes, &note);)
        if (is_note(&note, "GNU", NT_GNU_BUILD_ID))
            return text_hex(note.content.at, MIN(cursor_left(&note.content), MAX_BUILD_ID_BYTES));
    return NULL;
}

char *core_build_id_in(const uint8_t *content, uint64_t size)
{
    Cursor file = cursor_over(content, size, 0);
    char *id = NULL;
    for (Cursor table = elf_segments(file); !id && cursor_more(&table);) {
        Segment segment = next_segment(&table);
        if (segment.type == PT_NOTE)
            id = build_id_among(part_of(file, segment.offset, segment.size));
    }
    return id;
}

/* The note need not be in the first page: patchelf moves it to a segment at the end. */
char *core_build_id(const Core *core, const CoreFile *file)
{
    uint64_t bias = file->address;
    char *id = NULL;
    for (Cursor table = elf_segments(held_from(core, file->address)); !id && cursor_more(&table);) {
        Segment segment = next_segment(&table);
        if (segment.type == PT_LOAD && segment.offset == 0)
            bias = file->address - segment.address;
        if (segment.type == PT_NOTE)
            id = build_id_among(part_of(held_from(core, bias + segment.address), 0, segment.size));
    }
    return id;
}
