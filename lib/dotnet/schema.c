#include "lib/dotnet/schema.h"

#include "lib/dotnet/payload.h"

enum { MAX_NESTING = 32, MAX_FIELD_NAME_BYTES = 1024, TAG_OPCODE = 1, TAG_FIELDS = 2 };

Field *field_add(Field *parent, char *name, FieldType type)
{
    Field *field = g_new(Field, 1);
    *field = (Field){name, type};
    field->children = g_ptr_array_new_with_free_func((GDestroyNotify)field_free);
    if (parent)
        g_ptr_array_add(parent->children, field);
    return field;
}

void field_free(Field *field)
{
    if (!field)
        return;
    g_ptr_array_unref(field->children);
    g_free(field->name);
    g_free(field);
}

/* The three encodings of a definition. The second came with arrays, in a tag after the first. */
typedef enum { ENCODING_PLAIN, ENCODING_TAGGED, ENCODING_6 } Encoding;

static void read_fields(Cursor *in, Encoding encoding, unsigned depth, Field *object);

static FieldType type_of(uint32_t code, Encoding encoding)
{
    if (code == FIELD_SYSTEM_TIME && encoding != ENCODING_6)
        return FIELD_FILE_TIME;
    uint32_t last = encoding == ENCODING_PLAIN ? FIELD_UTF16_TEXT : FIELD_BOOLEAN_8;
    return code <= last || code == FIELD_BOOLEAN_8 ? code : FIELD_UNKNOWN;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than MAX_NESTING */
static void read_type(Cursor *in, Encoding encoding, unsigned depth, Field *field)
{
    field->type = type_of(encoding == ENCODING_6 ? cursor_u8(in) : cursor_u32(in), encoding);
    if (depth > MAX_NESTING)
        cursor_fail(in, 0);
    else if (field->type == FIELD_OBJECT)
        read_fields(in, encoding, depth + 1, field);
    else if (field->type == FIELD_ARRAY || field->type == FIELD_FIXED_ARRAY ||
             field->type == FIELD_RELATIVE_ARRAY || field->type == FIELD_ABSOLUTE_ARRAY)
        read_type(in, encoding, depth + 1, field_add(field, NULL, FIELD_UNKNOWN));
    if (field->type == FIELD_FIXED_ARRAY)
        field->length = cursor_u16(in);
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than MAX_NESTING */
static void read_fields(Cursor *in, Encoding encoding, unsigned depth, Field *object)
{
    uint32_t count = encoding == ENCODING_6 ? cursor_u16(in) : cursor_u32(in);
    for (; count > 0 && !cursor_failed(in); count--) {
        Field *field = field_add(object, NULL, FIELD_UNKNOWN);
        if (encoding == ENCODING_PLAIN) {
            read_type(in, encoding, depth, field);
            field->name = payload_text(in);
        } else {
            bool tagged = encoding == ENCODING_TAGGED; /* its size counts itself */
            Cursor row = cursor_sub(in, tagged ? (uint64_t)cursor_u32(in) - 4 : cursor_u16(in));
            field->name = tagged ? payload_text(&row) : payload_utf8(&row, cursor_varint(&row));
            read_type(&row, encoding, depth, field);
            if (cursor_failed(&row))
                cursor_fail(in, 0);
        }
        if (strlen(field->name) > MAX_FIELD_NAME_BYTES)
            cursor_fail(in, 0);
    }
}

Field *schema_read(Cursor description, bool version_6)
{
    Cursor *in = &description;
    Field *root = field_add(NULL, NULL, FIELD_OBJECT);
    if (!version_6)
        cursor_bytes(in, 16); /* keywords, version and level */
    read_fields(in, version_6 ? ENCODING_6 : ENCODING_PLAIN, 0, root);
    bool failed = cursor_failed(in);
    while (!version_6 && cursor_more(in)) {
        uint32_t size = cursor_u32(in);
        uint8_t kind = cursor_u8(in);
        Cursor tag = cursor_sub(in, size);
        if (kind == TAG_OPCODE)
            root->opcode = cursor_u8(&tag);
        if (kind == TAG_FIELDS) {
            g_ptr_array_set_size(root->children, 0);
            read_fields(&tag, ENCODING_TAGGED, 0, root);
            failed = cursor_failed(&tag);
        }
    }
    if (failed)
        g_ptr_array_set_size(root->children, 0);
    return root;
}
