#include "lib/symbols/metadata.h"

#include "lib/symbols/pe.h"

enum {
    MAX_STREAM_NAME_BYTES = 32,
    PDB_ID_AND_ENTRY_POINT_BYTES = 24,
    HAS_EXTRA_WORD = 0x40,
};

/* A column is a row number of the table ROW(…), or one of these. */
enum {
    END,
    U16,
    U32,
    STRING,
    GUID,
    BLOB,
    TYPE,
    HAS_CONSTANT,
    HAS_ATTRIBUTE,
    HAS_MARSHAL,
    HAS_SECURITY,
    MEMBER_PARENT,
    HAS_SEMANTICS,
    METHOD,
    FORWARDED,
    IMPLEMENTATION,
    ATTRIBUTE_TYPE,
    SCOPE,
    GENERIC_OWNER,
    HAS_DEBUG_INFORMATION,
    FIRST_ROW_COLUMN,
};
#define ROW(table) (FIRST_ROW_COLUMN + MD_##table)
#define IN(table) (UINT64_C(1) << MD_##table)

#define ATTRIBUTE_OWNERS                                                                           \
    (IN(METHOD_DEF) | IN(FIELD) | IN(TYPE_REF) | IN(TYPE_DEF) | IN(PARAM) | IN(INTERFACE_IMPL) |   \
     IN(MEMBER_REF) | IN(MODULE) | IN(DECL_SECURITY) | IN(PROPERTY) | IN(EVENT) |                  \
     IN(STANDALONE_SIG) | IN(MODULE_REF) | IN(TYPE_SPEC) | IN(ASSEMBLY) | IN(ASSEMBLY_REF) |       \
     IN(FILE) | IN(EXPORTED_TYPE) | IN(MANIFEST_RESOURCE) | IN(GENERIC_PARAM) |                    \
     IN(GENERIC_PARAM_CONSTRAINT) | IN(METHOD_SPEC))

/* Columns that refer to one of several tables (II.24.2.6). */
static const struct {
    unsigned tag_bits;
    uint64_t tables;
} coded[FIRST_ROW_COLUMN] = {
    [TYPE] = {2, IN(TYPE_DEF) | IN(TYPE_REF) | IN(TYPE_SPEC)},
    [HAS_CONSTANT] = {2, IN(FIELD) | IN(PARAM) | IN(PROPERTY)},
    [HAS_ATTRIBUTE] = {5, ATTRIBUTE_OWNERS},
    [HAS_MARSHAL] = {1, IN(FIELD) | IN(PARAM)},
    [HAS_SECURITY] = {2, IN(TYPE_DEF) | IN(METHOD_DEF) | IN(ASSEMBLY)},
    [MEMBER_PARENT] = {3, IN(TYPE_DEF) | IN(TYPE_REF) | IN(MODULE_REF) | IN(METHOD_DEF) |
                              IN(TYPE_SPEC)},
    [HAS_SEMANTICS] = {1, IN(EVENT) | IN(PROPERTY)},
    [METHOD] = {1, IN(METHOD_DEF) | IN(MEMBER_REF)},
    [FORWARDED] = {1, IN(FIELD) | IN(METHOD_DEF)},
    [IMPLEMENTATION] = {2, IN(FILE) | IN(ASSEMBLY_REF) | IN(EXPORTED_TYPE)},
    [ATTRIBUTE_TYPE] = {3, IN(METHOD_DEF) | IN(MEMBER_REF)},
    [SCOPE] = {2, IN(MODULE) | IN(MODULE_REF) | IN(ASSEMBLY_REF) | IN(TYPE_REF)},
    [GENERIC_OWNER] = {1, IN(TYPE_DEF) | IN(METHOD_DEF)},
    [HAS_DEBUG_INFORMATION] = {5, ATTRIBUTE_OWNERS | IN(DOCUMENT) | IN(LOCAL_SCOPE) |
                                      IN(LOCAL_VARIABLE) | IN(LOCAL_CONSTANT) | IN(IMPORT_SCOPE)},
};

/* Tables lie end to end, so finding one takes the columns of all before it (II.22). */
static const uint8_t schema[MD_TABLES][METADATA_MAX_COLUMNS] = {
    [MD_MODULE] = {U16, STRING, GUID, GUID, GUID},
    [MD_TYPE_REF] = {SCOPE, STRING, STRING},
    [MD_TYPE_DEF] = {U32, STRING, STRING, TYPE, ROW(FIELD), ROW(METHOD_DEF)},
    [MD_FIELD_PTR] = {ROW(FIELD)},
    [MD_FIELD] = {U16, STRING, BLOB},
    [MD_METHOD_PTR] = {ROW(METHOD_DEF)},
    [MD_METHOD_DEF] = {U32, U16, U16, STRING, BLOB, ROW(PARAM)},
    [MD_PARAM_PTR] = {ROW(PARAM)},
    [MD_PARAM] = {U16, U16, STRING},
    [MD_INTERFACE_IMPL] = {ROW(TYPE_DEF), TYPE},
    [MD_MEMBER_REF] = {MEMBER_PARENT, STRING, BLOB},
    [MD_CONSTANT] = {U16, HAS_CONSTANT, BLOB},
    [MD_CUSTOM_ATTRIBUTE] = {HAS_ATTRIBUTE, ATTRIBUTE_TYPE, BLOB},
    [MD_FIELD_MARSHAL] = {HAS_MARSHAL, BLOB},
    [MD_DECL_SECURITY] = {U16, HAS_SECURITY, BLOB},
    [MD_CLASS_LAYOUT] = {U16, U32, ROW(TYPE_DEF)},
    [MD_FIELD_LAYOUT] = {U32, ROW(FIELD)},
    [MD_STANDALONE_SIG] = {BLOB},
    [MD_EVENT_MAP] = {ROW(TYPE_DEF), ROW(EVENT)},
    [MD_EVENT_PTR] = {ROW(EVENT)},
    [MD_EVENT] = {U16, STRING, TYPE},
    [MD_PROPERTY_MAP] = {ROW(TYPE_DEF), ROW(PROPERTY)},
    [MD_PROPERTY_PTR] = {ROW(PROPERTY)},
    [MD_PROPERTY] = {U16, STRING, BLOB},
    [MD_METHOD_SEMANTICS] = {U16, ROW(METHOD_DEF), HAS_SEMANTICS},
    [MD_METHOD_IMPL] = {ROW(TYPE_DEF), METHOD, METHOD},
    [MD_MODULE_REF] = {STRING},
    [MD_TYPE_SPEC] = {BLOB},
    [MD_IMPL_MAP] = {U16, FORWARDED, STRING, ROW(MODULE_REF)},
    [MD_FIELD_RVA] = {U32, ROW(FIELD)},
    [MD_ENC_LOG] = {U32, U32},
    [MD_ENC_MAP] = {U32},
    [MD_ASSEMBLY] = {U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING},
    [MD_ASSEMBLY_PROCESSOR] = {U32},
    [MD_ASSEMBLY_OS] = {U32, U32, U32},
    [MD_ASSEMBLY_REF] = {U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB},
    [MD_ASSEMBLY_REF_PROCESSOR] = {U32, ROW(ASSEMBLY_REF)},
    [MD_ASSEMBLY_REF_OS] = {U32, U32, U32, ROW(ASSEMBLY_REF)},
    [MD_FILE] = {U32, STRING, BLOB},
    [MD_EXPORTED_TYPE] = {U32, U32, STRING, STRING, IMPLEMENTATION},
    [MD_MANIFEST_RESOURCE] = {U32, U32, STRING, IMPLEMENTATION},
    [MD_NESTED_CLASS] = {ROW(TYPE_DEF), ROW(TYPE_DEF)},
    [MD_GENERIC_PARAM] = {U16, U16, GENERIC_OWNER, STRING},
    [MD_METHOD_SPEC] = {METHOD, BLOB},
    [MD_GENERIC_PARAM_CONSTRAINT] = {ROW(GENERIC_PARAM), TYPE},
    [MD_DOCUMENT] = {BLOB, GUID, BLOB, GUID},
    [MD_METHOD_DEBUG_INFORMATION] = {ROW(DOCUMENT), BLOB},
    [MD_LOCAL_SCOPE] = {ROW(METHOD_DEF), ROW(IMPORT_SCOPE), ROW(LOCAL_VARIABLE),
                        ROW(LOCAL_CONSTANT), U32, U32},
    [MD_LOCAL_VARIABLE] = {U16, U16, STRING},
    [MD_LOCAL_CONSTANT] = {STRING, BLOB},
    [MD_IMPORT_SCOPE] = {ROW(IMPORT_SCOPE), BLOB},
    [MD_STATE_MACHINE_METHOD] = {ROW(METHOD_DEF), ROW(METHOD_DEF)},
    [MD_CUSTOM_DEBUG_INFORMATION] = {HAS_DEBUG_INFORMATION, GUID, BLOB},
};

/* What decides the widths of columns. A PDB's rows include those of its assembly. */
typedef struct {
    uint8_t wide_heaps;
    uint32_t rows[MD_TABLES];
} Widths;

static unsigned column_bytes(const Widths *widths, uint8_t column)
{
    if (column == END)
        return 0;
    if (column == U16 || column == U32)
        return column == U16 ? 2 : 4;
    if (column <= BLOB)
        return widths->wide_heaps >> (column - STRING) & 1 ? 4 : 2;
    if (column >= FIRST_ROW_COLUMN)
        return widths->rows[column - FIRST_ROW_COLUMN] > UINT16_MAX ? 4 : 2;
    for (unsigned table = 0; table < MD_TABLES; table++)
        if (coded[column].tables >> table & 1 &&
            widths->rows[table] >> (16 - coded[column].tag_bits))
            return 4;
    return 2;
}

static void read_row_counts(Cursor *in, uint64_t present, Widths *widths)
{
    for (unsigned table = 0; table < MD_TABLES; table++)
        if (present >> table & 1)
            widths->rows[table] = cursor_u32(in);
}

static Error *read_tables(Cursor in, Metadata *metadata)
{
    Widths widths = {0};
    if (cursor_more(&metadata->pdb)) {
        Cursor pdb = metadata->pdb;
        cursor_bytes(&pdb, PDB_ID_AND_ENTRY_POINT_BYTES);
        read_row_counts(&pdb, cursor_u64(&pdb), &widths);
        if (cursor_failed(&pdb))
            return cursor_error(&pdb, "PDB header");
    }

    cursor_bytes(&in, 6); /* reserved, and the version */
    widths.wide_heaps = cursor_u8(&in);
    cursor_bytes(&in, 1);
    uint64_t present = cursor_u64(&in);
    cursor_bytes(&in, 8); /* which are sorted */
    read_row_counts(&in, present, &widths);
    if (widths.wide_heaps & HAS_EXTRA_WORD)
        cursor_bytes(&in, 4);

    for (unsigned id = 0; id < MD_TABLES; id++) {
        if (!(present >> id & 1))
            continue;
        if (schema[id][0] == END)
            return error_new(ERROR_BAD_DATA, "metadata: unknown table 0x%x", id);
        if (widths.rows[id] > METADATA_MAX_ROW)
            return error_new(ERROR_BAD_DATA, "metadata: table 0x%x has more rows than tokens", id);
        MetadataTable *table = &metadata->tables[id];
        for (unsigned i = 0; i < METADATA_MAX_COLUMNS; i++)
            table->starts[i + 1] = table->starts[i] + column_bytes(&widths, schema[id][i]);
        table->rows = widths.rows[id];
        table->cells = cursor_sub(&in, (uint64_t)table->rows * table->starts[METADATA_MAX_COLUMNS]);
    }
    return cursor_failed(&in) ? cursor_error(&in, "metadata tables") : NULL;
}

/* A name ends with NUL and is padded to four bytes. */
static const char *read_stream_name(Cursor *in)
{
    size_t length = strnlen((const char *)in->at, MIN(cursor_left(in), MAX_STREAM_NAME_BYTES));
    const char *name = (const char *)cursor_bytes(in, (length + 4) & ~(size_t)3);
    return name && !name[length] ? name : "";
}

Error *metadata_open(Cursor root, Metadata *ret)
{
    Cursor in = root;
    const uint8_t *magic = cursor_bytes(&in, 4);
    if (magic && memcmp(magic, METADATA_MAGIC, 4) != 0)
        return error_new(ERROR_BAD_DATA, "metadata: the signature is missing");
    cursor_bytes(&in, 8);
    cursor_bytes(&in, cursor_u32(&in)); /* the name of the version */
    cursor_bytes(&in, 2);

    Cursor empty = cursor_over(NULL, 0, 0), tables = empty;
    Metadata metadata = {.blobs = empty, .guids = empty, .pdb = empty};
    const struct {
        const char *name;
        Cursor *stream;
    } known[] = {
        {"#~", &tables},
        {"#-", &tables},
        {"#Blob", &metadata.blobs},
        {"#GUID", &metadata.guids},
        {"#Pdb", &metadata.pdb},
    };
    for (unsigned left = cursor_u16(&in); left > 0 && !cursor_failed(&in); left--) {
        uint32_t offset = cursor_u32(&in);
        Cursor stream = cursor_slice(root, offset, cursor_u32(&in));
        const char *name = read_stream_name(&in);
        if (cursor_failed(&stream))
            return cursor_error(&stream, "metadata stream");
        for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
            if (g_str_equal(name, known[i].name))
                *known[i].stream = stream;
    }
    if (cursor_failed(&in))
        return cursor_error(&in, "metadata header");
    if (!cursor_more(&tables))
        return error_new(ERROR_BAD_DATA, "metadata: there are no tables");
    TRY(read_tables(tables, &metadata));
    *ret = metadata;
    return NULL;
}

uint32_t metadata_cell(const Metadata *metadata, MetadataTableId table, uint32_t row,
                       unsigned column)
{
    const MetadataTable *layout = &metadata->tables[table];
    if (row == 0 || row > layout->rows)
        return 0;
    Cursor in = layout->cells;
    cursor_bytes(&in, (uint64_t)(row - 1) * layout->starts[METADATA_MAX_COLUMNS] +
                          layout->starts[column]);
    return layout->starts[column + 1] - layout->starts[column] == 2 ? cursor_u16(&in)
                                                                    : cursor_u32(&in);
}

Cursor metadata_blob(const Metadata *metadata, uint32_t index)
{
    if (index == 0)
        return cursor_over(NULL, 0, 0);
    Cursor in = metadata->blobs;
    cursor_bytes(&in, index);
    return cursor_sub(&in, cursor_compressed(&in));
}

const uint8_t guid_byte_order[MD_GUID_BYTES] = {3, 2, 1,  0,  5,  4,  7,  6,
                                                8, 9, 10, 11, 12, 13, 14, 15};

void guid_to_text(const uint8_t guid[MD_GUID_BYTES], char ret[33])
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < MD_GUID_BYTES; i++) {
        ret[2 * i] = digits[guid[guid_byte_order[i]] >> 4];
        ret[2 * i + 1] = digits[guid[guid_byte_order[i]] & 15];
    }
    ret[32] = '\0';
}

void metadata_guid_text(const Metadata *metadata, uint32_t index, char ret[33])
{
    static const uint8_t none[MD_GUID_BYTES];
    Cursor in = cursor_slice(metadata->guids, (uint64_t)(index - 1) * MD_GUID_BYTES, MD_GUID_BYTES);
    guid_to_text(cursor_failed(&in) ? none : in.at, ret);
}

static uint32_t read_compressed(Cursor *in, unsigned *ret_bits)
{
    uint32_t value = cursor_u8(in);
    if (value >= 0xe0)
        cursor_fail(in, 0);
    unsigned more = value < 0x80 ? 0 : value < 0xc0 ? 1 : 3;
    *ret_bits = more == 0 ? 7 : more == 1 ? 14 : 29;
    for (; more > 0; more--)
        value = value << 8 | cursor_u8(in);
    return cursor_failed(in) ? 0 : value & ((1U << *ret_bits) - 1);
}

uint32_t cursor_compressed(Cursor *in)
{
    unsigned bits;
    return read_compressed(in, &bits);
}

/* The sign is rotated into the lowest bit. */
int32_t cursor_compressed_signed(Cursor *in)
{
    unsigned bits;
    uint32_t value = read_compressed(in, &bits);
    return (int32_t)(value >> 1) - (value & 1 ? 1 << (bits - 1) : 0);
}
