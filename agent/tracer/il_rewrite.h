/*
 * Inserts counters into a method's IL. Needs only libc, keeps no state, and trusts no byte of the
 * body.
 *
 * A counter is `ldc.i8 ADDRESS; conv.u; call Interlocked.Increment(ref long); pop`, which the JIT
 * turns into one locked instruction, so counts are exact under any number of threads. It leaves the
 * evaluation stack as it found it and cannot throw.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/** The signature of System.Threading.Interlocked.Increment(ref long), from which to make its token.
 */
#define IL_INCREMENT_SIGNATURE                                                                     \
    {                                                                                              \
        0x00, 0x01, 0x0a, 0x10, 0x0a                                                               \
    }

/** As an offset: once for each call. A counter at offset 0 would also count the jumps back to
 * there. */
#define IL_ENTRY UINT32_MAX

typedef struct {
    uint32_t
        offset; /* counts each time that the instruction here is reached, by any way; or IL_ENTRY */
    uint64_t
        address; /* of an aligned int64_t, which must outlive all code made from the new body */
} IlCounter;

/** Laid out as the runtime's COR_IL_MAP, so that a map can go to SetILInstrumentedCodeMap as it is.
 */
typedef struct {
    uint32_t old_offset;
    uint32_t new_offset; /* of the instruction's first counter, where it has any */
    int32_t accurate;    /* always 1 */
} IlMapEntry;

typedef struct {
    uint8_t *body; /* header, code and exception clauses; to be placed at a multiple of 4 */
    size_t size;
    IlMapEntry *map; /* one entry for each original instruction, ascending */
    size_t map_count;
} IlRewritten;

/**
 * `body` begins with the method's header; bytes past the method's end are ignored. `counters` may
 * come in any order and share offsets. `increment_token` names Interlocked.Increment(ref long) in
 * the method's module; the caller must not rewrite that method or those that it calls.
 *
 * Returns NULL on success, else a static phrase that says why the method cannot be rewritten
 * safely.
 */
const char *il_rewrite(const uint8_t *body, size_t size, const IlCounter *counters,
                       size_t counter_count, uint32_t increment_token, IlRewritten *ret);

void il_rewritten_clear(IlRewritten *rewritten);
