/*
 * The fields of an event type, and payloads decoded by them. Definitions and payloads come from the
 * traced program, so one that makes no sense is shown as bytes and never fails a view.
 */
#pragma once

#include "lib/base/cursor.h"
#include "lib/base/json.h"

/** The member that holds, in hexadecimal, the part of a payload that no field explains. */
#define UNDECODED_FIELD "(undecoded)"

/* Numbered as in the file, up to FIELD_BOOLEAN_8. */
typedef enum {
    FIELD_OBJECT = 1,
    FIELD_BOOLEAN = 3,
    FIELD_UTF16_UNIT,
    FIELD_INT_8,
    FIELD_UINT_8,
    FIELD_INT_16,
    FIELD_UINT_16,
    FIELD_INT_32,
    FIELD_UINT_32,
    FIELD_INT_64,
    FIELD_UINT_64,
    FIELD_FLOAT,
    FIELD_DOUBLE,
    FIELD_DECIMAL,
    FIELD_SYSTEM_TIME,
    FIELD_GUID,
    FIELD_UTF16_TEXT,
    FIELD_ARRAY,
    FIELD_VARINT,
    FIELD_VARUINT,
    FIELD_FIXED_ARRAY,
    FIELD_UTF8_UNIT,
    FIELD_RELATIVE_ARRAY,
    FIELD_ABSOLUTE_ARRAY,
    FIELD_BOOLEAN_8,

    FIELD_FILE_TIME = 256, /* what versions 4 and 5 mean by FIELD_SYSTEM_TIME */
    FIELD_POINTER,
    FIELD_HEX_64,
    FIELD_HEX_32,
    FIELD_UTF8_TEXT, /* after a 16-bit length */
    FIELD_UNKNOWN,
} FieldType;

typedef struct Field {
    char *name;
    FieldType type;
    uint32_t length;           /* of a fixed array */
    GPtrArray *children;       /* an object's fields, or an array's one element */
    const char *const *values; /* names for the numbers from 0, up to a NULL; or NULL */
    bool open_ended;           /* its versions differ in how many of the fields they have */
    uint8_t opcode;            /* of a root from version 4 or 5: its event's */
} Field;

/** Adds a field to `parent`, which owns it; NULL makes a root. Takes `name`. */
Field *field_add(Field *parent, char *name, FieldType type);
void field_free(Field *field);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Field, field_free)

/** Reads what follows the name in an event's definition. Gives an object, maybe without fields. */
Field *schema_read(Cursor description, bool version_6);

/** A JSON object. Integers past 2^63 and numbers that are not finite become strings. */
json_t *schema_decode(const Field *root, Cursor payload, uint32_t pointer_size);

/** 8-4-4-4-12 digits. */
json_t *guid_to_json(const uint8_t *guid);
