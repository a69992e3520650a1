/*
 * Opening checks only the header, so that it touches one page. Each lookup checks what it reads: a
 * table that lies gives wrong answers, but none from outside itself, and always in bounded time.
 */
#include "lib/symbols/image.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "lib/base/text.h"
#include "lib/symbols/table.h"

enum { MAX_BUILD_ID_DIGITS = 128 };

struct Image {
    int references;
    uint8_t *data;
    size_t size;
    TableHeader header;
    const uint8_t *parts[TABLE_PARTS];
};

static const size_t element_bytes[TABLE_PARTS] = {
    [PART_SYMBOLS] = sizeof(TableSymbol),
    [PART_ENTRIES] = sizeof(TableEntry),
    [PART_RULES] = sizeof(TableRule),
    [PART_FUNCTIONS] = sizeof(uint32_t),
    [PART_ROW_STARTS] = sizeof(uint32_t),
    [PART_ROW_RULES] = sizeof(uint16_t),
    [PART_TEXT] = 1,
};

static size_t count_of(const Image *image, TablePart part)
{
    return image->header.bytes[part] / element_bytes[part];
}

static bool read_element(const Image *image, TablePart part, size_t index, void *ret)
{
    if (index >= count_of(image, part))
        return false;
    memcpy(ret, image->parts[part] + index * element_bytes[part], element_bytes[part]);
    return true;
}

/* The last element that starts at or before `offset`, or SIZE_MAX. Each begins with its start. */
static inline size_t search(const Image *image, TablePart part, uint64_t offset)
{
    size_t low = 0, high = count_of(image, part);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const uint8_t *element = image->parts[part] + middle * element_bytes[part];
        uint64_t wide = 0;
        uint32_t narrow = 0;
        if (part == PART_SYMBOLS)
            memcpy(&wide, element, sizeof(wide));
        else
            memcpy(&narrow, element, sizeof(narrow));
        if ((wide | narrow) <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low - 1;
}

static const char *text_at(const Image *image, uint32_t place)
{
    if (place >= image->header.bytes[PART_TEXT])
        return "";
    const char *text = (const char *)image->parts[PART_TEXT] + place;
    size_t room = MIN(image->header.bytes[PART_TEXT] - place, TABLE_MAX_NAME_BYTES + 1);
    size_t length = strnlen(text, room);
    return length < room && g_utf8_validate_len(text, length, NULL) ? text : "";
}

static bool locate_parts(Image *image)
{
    memcpy(&image->header, image->data, sizeof(image->header));
    size_t at = sizeof(image->header);
    for (int part = 0; part < TABLE_PARTS; part++) {
        if (image->header.bytes[part] > image->size - at)
            return false;
        image->parts[part] = image->data + at;
        at += image->header.bytes[part];
    }
    return at == image->size && memcmp(image->header.magic, TABLE_MAGIC, sizeof(TABLE_MAGIC)) == 0;
}

Error *image_open(int fd, Image **ret)
{
    struct stat file;
    if (fstat(fd, &file) < 0)
        return error_errno("opening a table of symbols");
    if (file.st_size < (off_t)sizeof(TableHeader) || file.st_size > TABLE_MAX_BYTES)
        return error_new(ERROR_BAD_DATA, "a table of symbols cannot have %jd bytes",
                         (intmax_t)file.st_size);
    void *data = mmap(NULL, file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return error_errno("mapping a table of symbols");
    g_autoptr(Image) image = g_new(Image, 1);
    *image = (Image){.references = 1, .data = data, .size = file.st_size};
    if (!locate_parts(image))
        return error_new(ERROR_BAD_DATA, "a table of symbols has a malformed header");
    *ret = g_steal_pointer(&image);
    return NULL;
}

Image *image_ref(Image *image)
{
    g_atomic_int_inc(&image->references);
    return image;
}

void image_unref(Image *image)
{
    if (!image || !g_atomic_int_dec_and_test(&image->references))
        return;
    munmap(image->data, image->size);
    g_free(image);
}

static uint16_t find_row(const Image *image, uint64_t offset)
{
    uint16_t number = ROW_OUTSIDE;
    read_element(image, PART_ROW_RULES, search(image, PART_ROW_STARTS, offset), &number);
    return number;
}

bool image_find_rule(const Image *image, uint64_t offset, UnwindRule *ret)
{
    uint16_t number = find_row(image, offset);
    TableRule rule;
    if (number < ROW_FIRST_RULE || !read_element(image, PART_RULES, number - ROW_FIRST_RULE, &rule))
        return false;
    if (rule.kind < UNWIND_PLAIN || rule.kind > UNWIND_SIGNAL)
        return false;
    *ret = (UnwindRule){rule.kind,       rule.cfa_register,         rule.cfa_offset,
                        rule.cfa_addend, rule.frame_pointer_offset, rule.return_offset};
    return true;
}

bool image_find_function(const Image *image, uint64_t offset, uint64_t *ret_start)
{
    uint32_t start;
    if (find_row(image, offset) == ROW_OUTSIDE ||
        !read_element(image, PART_FUNCTIONS, search(image, PART_FUNCTIONS, offset), &start))
        return false;
    *ret_start = start;
    return true;
}

bool image_find_symbol(const Image *image, uint64_t offset, ImageSymbol *ret)
{
    TableSymbol symbol;
    if (!read_element(image, PART_SYMBOLS, search(image, PART_SYMBOLS, offset), &symbol) ||
        offset - symbol.start >= symbol.size)
        return false;
    const char *name = text_at(image, symbol.name);
    if (!*name)
        return false;
    *ret = (ImageSymbol){symbol.start, symbol.size, name};
    return true;
}

bool image_find_entry(const Image *image, const char *name, uint64_t *ret_offset)
{
    bool found = false;
    TableEntry entry = {0};
    for (size_t i = 0; read_element(image, PART_ENTRIES, i, &entry); i++) {
        if (strcmp(text_at(image, entry.name), name) != 0)
            continue;
        *ret_offset = entry.start;
        found = true;
        if (entry.is_global)
            break;
    }
    return found;
}

const char *image_build_id(const Image *image)
{
    const char *id = text_at(image, image->header.build_id);
    size_t length = strlen(id);
    return length % 2 == 0 && length <= MAX_BUILD_ID_DIGITS && text_is_hex(id, length) ? id : "";
}

bool image_has_all_symbols(const Image *image)
{
    return image->header.has_all_symbols;
}

bool image_may_have_lines(const Image *image)
{
    /* No debug file is sought for a file with all its symbols. */
    return image->header.has_lines || (image->header.has_all_symbols && *image_debug_link(image));
}

const char *image_debug_link(const Image *image)
{
    const char *name = text_at(image, image->header.debug_link);
    return strchr(name, '/') ? "" : name;
}

size_t image_size(const Image *image)
{
    return image->size;
}

void image_rest(const Image *image)
{
    madvise(image->data, image->size, MADV_DONTNEED);
}

bool image_is_shared(const Image *image)
{
    return g_atomic_int_get(&image->references) > 1;
}
