/*
 * What a profiler needs of one ELF file: how to unwind at each instruction, and the names of its
 * functions. An image is a flat table that an unprivileged helper made from the file, so reading
 * one involves no ELF parser, and trusts nothing in it. Every address is an offset in the ELF
 * file. Immutable and reference-counted, so safe in any thread.
 */
#pragma once

#include "lib/base/error.h"

typedef struct Image Image;

/* The CFA (canonical frame address) is the caller's stack pointer. */
typedef enum {
    UNWIND_PLAIN,     /* CFA = register + cfa_offset */
    UNWIND_INDIRECT,  /* CFA = the word at (register + cfa_offset), plus cfa_addend */
    UNWIND_OUTERMOST, /* the thread's first frame, which has no caller */
    UNWIND_SIGNAL,    /* a signal's trampoline: the interrupted registers are on the stack */
} UnwindKind;

typedef struct {
    UnwindKind kind;
    uint8_t cfa_register; /* as DWARF numbers it */
    int32_t cfa_offset, cfa_addend;
    int32_t frame_pointer_offset; /* from the CFA; 0 while the register still has the caller's */
    int32_t return_offset;        /* from the CFA; 0 while the link register has it */
} UnwindRule;

typedef struct {
    uint64_t start, size;
    const char *name; /* demangled, valid UTF-8; lives as long as the image */
} ImageSymbol;

/** Maps the table in `fd`, which is borrowed and must never change. */
Error *image_open(int fd, Image **ret);
Image *image_ref(Image *image);
void image_unref(Image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, image_unref)

/** False where the file has no rule, or one that an UnwindRule cannot say. */
bool image_find_rule(const Image *image, uint64_t offset, UnwindRule *ret);

/** Where the function around `offset` begins, by the unwinding tables, so in stripped files too. */
bool image_find_function(const Image *image, uint64_t offset, uint64_t *ret_start);

bool image_find_symbol(const Image *image, uint64_t offset, ImageSymbol *ret);

/**
 * Where calls to a function arrive, by any of its names as the linker spells them, without a
 * version: "malloc", "__libc_malloc". A global function wins over a static one. Not found are
 * indirect functions, and mangled names except C++'s new and delete ("_Znwm"). Reads every name.
 */
bool image_find_entry(const Image *image, const char *name, uint64_t *ret_offset);

/** In hexadecimal; "" when the file has none. */
const char *image_build_id(const Image *image);

/** Whether the names come from a full symbol table, so that a debug file would add none. */
bool image_has_all_symbols(const Image *image);

/** Whether the file has DWARF lines, or its debug file does, or it names one that may. */
bool image_may_have_lines(const Image *image);

/** The name that the file gives for its separate debug file, without a directory; or "". */
const char *image_debug_link(const Image *image);

/** Bytes of the table. Only the pages that were read count as this process's memory. */
size_t image_size(const Image *image);

/** Takes the table's pages out of this process's memory, until they are read again. */
void image_rest(const Image *image);

/** Whether there is more than one reference. */
bool image_is_shared(const Image *image);
