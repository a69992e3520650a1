/*
 * A bounded reader of binary data. It remembers its first failure and then yields zeros, so a
 * decoder reads like the specification and checks once before it uses the values, and in every
 * loop. The append_* functions write the same encodings.
 */
#pragma once

#include <endian.h>
#include <string.h>

#include "lib/base/error.h"

typedef struct {
    const uint8_t *at, *end;
    uint64_t end_offset; /* the position of `end` in the whole file, for messages */
    bool failed;
    uint64_t failed_offset, failed_need; /* a need of 0 means a malformed number */
} Cursor;

/** `offset` is the position of `data` in the whole file. */
static inline Cursor cursor_over(const void *data, size_t size, uint64_t offset)
{
    const uint8_t *start = data ?: "";
    return (Cursor){.at = start, .end = start + size, .end_offset = offset + size};
}

static inline size_t cursor_left(const Cursor *in)
{
    return in->end - in->at;
}

static inline uint64_t cursor_offset(const Cursor *in)
{
    return in->end_offset - cursor_left(in);
}

static inline bool cursor_failed(const Cursor *in)
{
    return in->failed;
}

/** Whether there is more to read; false after a failure. */
static inline bool cursor_more(const Cursor *in)
{
    return in->at < in->end;
}

/** Marks the cursor as failed for lack of `need` bytes. */
static inline void cursor_fail(Cursor *in, uint64_t need)
{
    if (!in->failed) {
        in->failed = true;
        in->failed_offset = cursor_offset(in);
        in->failed_need = need;
    }
    in->at = in->end;
}

/** Borrows the next `size` bytes; NULL when they are not there. */
static inline const uint8_t *cursor_bytes(Cursor *in, uint64_t size)
{
    if (G_UNLIKELY(size > cursor_left(in))) {
        cursor_fail(in, size);
        return NULL;
    }
    in->at += size;
    return in->at - size;
}

/** A cursor over the next `size` bytes. Both fail when they are not there. */
static inline Cursor cursor_sub(Cursor *in, uint64_t size)
{
    uint64_t offset = cursor_offset(in);
    const uint8_t *data = cursor_bytes(in, size);
    return in->failed ? *in : cursor_over(data, size, offset);
}

static inline uint64_t cursor_little_endian(Cursor *in, size_t size)
{
    uint64_t value = 0;
    const uint8_t *bytes = cursor_bytes(in, size);
    if (bytes)
        memcpy(&value, bytes, size);
    return le64toh(value);
}

#define cursor_u8(in) ((uint8_t)cursor_little_endian(in, 1))
#define cursor_u16(in) ((uint16_t)cursor_little_endian(in, 2))
#define cursor_u32(in) ((uint32_t)cursor_little_endian(in, 4))
#define cursor_u64(in) cursor_little_endian(in, 8)

static inline double cursor_f64(Cursor *in)
{
    uint64_t bits = cursor_u64(in);
    double value;
    memcpy(&value, &bits, sizeof(value));
    return value;
}

/** Seven bits a byte, least significant first. */
static inline uint64_t cursor_varint(Cursor *in)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 70; shift += 7) {
        uint8_t byte = cursor_u8(in);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor_fail(in, 0);
    return 0;
}

/** Describes the first failure: "WHAT: need 4 bytes at offset 8, have 1". */
MUST_USE NEVER_NULL Error *cursor_error(const Cursor *in, const char *what);

/** Appends the low `size` bytes of `value`. */
void append_little_endian(GByteArray *out, uint64_t value, size_t size);
void append_varint(GByteArray *out, uint64_t value);
