/* An ELF file while it is being converted, and the passes over it. */
#pragma once

#include <elfutils/libdwfl.h>

#include "lib/symbols/table.h"

enum { CODE_MAX_SEGMENTS = 64 };

typedef struct {
    uint64_t offset, size, address;
} CodeSegment;

typedef struct {
    Dwfl_Module *module; /* placed at the file's own addresses */
    Elf *elf, *debug;    /* the latter may be NULL */
    int machine;         /* EM_X86_64 or EM_AARCH64 */
    CodeSegment segments[CODE_MAX_SEGMENTS];
    size_t segment_count;
} Code;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

/** Opens them as convert_elf does. The caller ends both, also after a failure. */
Error *code_open_files(int elf_fd, int debug_fd, Elf **ret_elf, Elf **ret_debug);

/** Whether the file, which may be NULL, has DWARF's table of lines. */
bool code_has_lines(Elf *elf);

/* A stretch of code, by its offsets in the file. */
typedef struct {
    uint32_t start, end;
} Extent;

/** False unless `address` is in an executable segment, to which the extent is cut. */
bool code_locate(const Code *code, uint64_t address, uint64_t size, Extent *ret);

/** NULL when `elf` is, or has no such section with content. */
Elf_Scn *code_find_section(Elf *elf, const char *name, GElf_Shdr *ret_header);

/** Adds the unwinding rules, and gives each function's Extent, sorted. */
GArray *code_add_frames(const Code *code, TableWriter *table);

/** The set of the addresses of Go's functions beyond which a stack cannot be followed. */
GHashTable *code_list_go_roots(const Code *code);

/** Adds the symbols. `functions` bound those that have no size. */
void code_add_symbols(const Code *code, const GArray *functions, TableWriter *table);

/* An entry of a procedure linkage table. */
typedef struct {
    uint64_t address, size;
    const char *callee; /* NULL for an indirect function, which `resolver` then identifies */
    uint64_t resolver;
} PltEntry;

GArray *code_list_plt(const Code *code);
