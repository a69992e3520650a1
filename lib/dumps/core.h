/*
 * An ELF core of a 64-bit process: its memory, its threads and the files that it had mapped. The
 * bytes are hostile, and are borrowed for as long as the Core lives.
 */
#pragma once

#include "lib/base/error.h"

enum { CORE_REGISTERS = 34, MAX_CORE_ENTRIES = 1000000 };

typedef struct {
    uint64_t start, end;
    const uint8_t *bytes;
} CorePiece;

typedef struct {
    char *path;             /* as the process knew it; valid UTF-8 */
    uint64_t address;       /* of its first mapping */
    const uint8_t *content; /* NULL until core_add_file */
    uint64_t size;
} CoreFile;

typedef struct {
    uint64_t start, end, offset;
    CoreFile *file;
} CoreMapping;

typedef struct {
    uint32_t tid;
    uint64_t registers[CORE_REGISTERS]; /* in the kernel's order */
} CoreThread;

typedef struct {
    uint16_t machine; /* EM_X86_64… */
    uint32_t pid;
    char *name;
    int signal;                /* that ended the process, or 0 */
    GArray *threads;           /* of CoreThread; the one that got the signal is first */
    GPtrArray *files;          /* of CoreFile */
    GArray *pieces, *mappings; /* by address */
} Core;

Error *core_parse(const uint8_t *bytes, uint64_t size, Core **ret);
void core_free(Core *core);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Core, core_free)

/** Orders any records that begin with an address. */
int core_compare_starts(const void *a, const void *b);

/** Maps a whole regular file for reading. */
Error *core_map_file(int fd, GMappedFile **ret);

/** NULL when it has no such thread. */
const CoreThread *core_find_thread(const Core *core, uint32_t tid);

/** The memory in place; NULL unless the core holds all of it in one piece. */
const uint8_t *core_view(const Core *core, uint64_t address, uint64_t size);

/** Copies memory up to the first byte that is missing, and returns how much that was. */
uint64_t core_read(const Core *core, uint64_t address, void *buffer, uint64_t size);

/** 0 where the memory is missing. */
uint64_t core_word(const Core *core, uint64_t address);

/** How many bytes of the range the core itself holds. */
uint64_t core_count_held(const Core *core, uint64_t start, uint64_t end);

/**
 * Lets core_read take what the core leaves out of a mapped file from `content`, which is borrowed.
 * A file whose header is not the one in the core is ignored. False when it is taken unchecked,
 * since the core has no header: the kernel's cores lack those of assemblies.
 */
bool core_add_file(Core *core, const char *path, const uint8_t *content, uint64_t size);

/** In hexadecimal, from a whole ELF file; or NULL. */
char *core_build_id_in(const uint8_t *content, uint64_t size);

/** The same for a mapped file. */
char *core_build_id(const Core *core, const CoreFile *file);
