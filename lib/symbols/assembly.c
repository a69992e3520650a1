/* The debug directory is in dotnet/runtime, docs/design/specs/PE-COFF.md. */
#include "lib/symbols/assembly.h"

#include "lib/symbols/deflated.h"
#include "lib/symbols/pe.h"

enum { MODULE_MVID = 2 };
enum { TYPE_NAME = 1, TYPE_NAMESPACE = 2, TYPE_FIRST_METHOD = 5 };
enum { METHOD_ADDRESS, METHOD_IMPLEMENTATION, METHOD_NAME = 3 };
enum { NESTED_TYPE, NESTED_IN };

enum {
    DEBUG_ENTRY_BYTES = 28,
    MAX_DEBUG_ENTRIES = 64,
    DEBUG_CODEVIEW = 2,
    DEBUG_EMBEDDED_PDB = 17,
    PORTABLE_MINOR_VERSION = 0x504d,
    CODEVIEW_MAGIC = 0x53445352, /* RSDS */
    EMBEDDED_MAGIC = 0x4244504d, /* MPDB */
    READY_TO_RUN_MAGIC = 0x525452,
    NATIVE_HEADER_OFFSET = 64,
    MAX_NESTING = 64,
    MAX_FILE_NAME_BYTES = 255,
    MAX_PATH_BYTES = 4096,
};

enum {
    CODE_TYPE_MASK = 3, /* 0 is IL */
    FORMAT_MASK = 3,
    FORMAT_TINY = 2,
    FORMAT_FAT = 3,
    FAT_HEADER_BYTES = 12,
    HAS_SECTIONS = 8,
    SECTION_IS_FAT = 0x40,
    SECTION_HAS_NEXT = 0x80,
    MAX_BODY_SECTIONS = 64,
};

struct Assembly {
    GBytes *bytes;
    Pe pe;
    Metadata metadata;
    char mvid[33];
    bool is_ready_to_run, has_windows_pdb;
    PdbId pdb_id;
    char *pdb_name; /* NULL without a portable PDB */
    Cursor embedded_pdb;
};

char *pdb_file_name(const char *path)
{
    const char *name = path;
    for (const char *at = path; *at; at++)
        if (*at == '/' || *at == '\\')
            name = at + 1;
    for (const char *at = name; *at; at++)
        if (g_ascii_iscntrl(*at))
            return NULL;
    bool is_plain = name[strspn(name, ".")] && strlen(name) <= MAX_FILE_NAME_BYTES &&
                    g_utf8_validate(name, -1, NULL);
    return is_plain ? g_strdup(name) : NULL;
}

static void read_codeview(Assembly *assembly, Cursor in, uint32_t stamp, bool is_portable)
{
    uint32_t magic = cursor_u32(&in);
    const uint8_t *guid = cursor_bytes(&in, MD_GUID_BYTES);
    cursor_bytes(&in, 4); /* the age */
    if (magic != CODEVIEW_MAGIC || cursor_failed(&in) || assembly->pdb_name)
        return;
    g_autofree char *path = g_strndup((const char *)in.at, MIN(cursor_left(&in), MAX_PATH_BYTES));
    if (is_portable) {
        assembly->pdb_name = pdb_file_name(path);
        memcpy(assembly->pdb_id.guid, guid, MD_GUID_BYTES);
        assembly->pdb_id.stamp = stamp;
    } else if (!g_str_has_suffix(path, ".ni.pdb")) { /* ReadyToRun adds that for its native code */
        assembly->has_windows_pdb = true;
    }
}

/* The runtime needs none of this, so a damaged entry only means that there is no PDB. */
static void read_debug_directory(Assembly *assembly)
{
    Cursor entries = pe_directory(&assembly->pe, PE_DEBUG);
    for (unsigned i = 0; i < MAX_DEBUG_ENTRIES && cursor_more(&entries); i++) {
        Cursor entry = cursor_sub(&entries, DEBUG_ENTRY_BYTES);
        cursor_bytes(&entry, 4);
        uint32_t stamp = cursor_u32(&entry);
        cursor_bytes(&entry, 2);
        uint16_t minor_version = cursor_u16(&entry);
        uint32_t type = cursor_u32(&entry);
        uint32_t size = cursor_u32(&entry);
        cursor_bytes(&entry, 4);
        Cursor data = cursor_slice(assembly->pe.file, cursor_u32(&entry), size);
        if (type == DEBUG_CODEVIEW)
            read_codeview(assembly, data, stamp, minor_version == PORTABLE_MINOR_VERSION);
        else if (type == DEBUG_EMBEDDED_PDB)
            assembly->embedded_pdb = data;
    }
}

Error *assembly_open(GBytes *bytes, Assembly **ret)
{
    g_autoptr(Assembly) assembly = g_new0(Assembly, 1);
    assembly->bytes = g_bytes_ref(bytes);
    assembly->embedded_pdb = cursor_over(NULL, 0, 0);
    TRY(pe_open(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), &assembly->pe));

    Cursor header = pe_directory(&assembly->pe, PE_CLI_HEADER);
    if (cursor_failed(&header))
        return cursor_error(&header, "CLI header");
    if (!cursor_more(&header))
        return error_new(ERROR_NOT_FOUND, "not a .NET assembly: it holds only native code");
    Cursor reference = cursor_slice(header, 8, 8);
    Metadata *metadata = &assembly->metadata;
    TRY(metadata_open(pe_follow(&assembly->pe, &reference), metadata));
    metadata_guid_text(metadata, metadata_cell(metadata, MD_MODULE, 1, MODULE_MVID),
                       assembly->mvid);

    reference = cursor_slice(header, NATIVE_HEADER_OFFSET, 8);
    Cursor native = pe_follow(&assembly->pe, &reference);
    assembly->is_ready_to_run = cursor_u32(&native) == READY_TO_RUN_MAGIC;
    read_debug_directory(assembly);
    *ret = g_steal_pointer(&assembly);
    return NULL;
}

void assembly_free(Assembly *assembly)
{
    if (!assembly)
        return;
    g_bytes_unref(assembly->bytes);
    g_free(assembly->pdb_name);
    g_free(assembly);
}

const char *assembly_mvid(const Assembly *assembly)
{
    return assembly->mvid;
}

bool assembly_is_ready_to_run(const Assembly *assembly)
{
    return assembly->is_ready_to_run;
}

Error *assembly_pdb_reference(const Assembly *assembly, PdbId *ret_id, const char **ret_name)
{
    if (!assembly->pdb_name)
        return error_hint(error_new(ERROR_NOT_FOUND, "it was built %s",
                                    assembly->has_windows_pdb
                                        ? "with a Windows PDB, and only portable PDBs can be read"
                                        : "without a PDB"),
                          "build with -p:DebugType=portable or -p:DebugType=embedded");
    *ret_id = assembly->pdb_id;
    *ret_name = assembly->pdb_name;
    return NULL;
}

static Error *inflate_pdb(const Assembly *assembly, Pdb **ret)
{
    Cursor in = assembly->embedded_pdb;
    if (cursor_u32(&in) != EMBEDDED_MAGIC)
        return error_new(ERROR_BAD_DATA, "its signature is missing");
    uint32_t size = cursor_u32(&in);
    g_autoptr(GBytes) bytes = NULL;
    g_autoptr(Pdb) pdb = NULL;
    TRY(deflated_read(in, size, PDB_MAX_BYTES, &bytes));
    TRY(pdb_open(bytes, &pdb));
    if (assembly->pdb_name)
        TRY(pdb_check_id(pdb, &assembly->pdb_id));
    *ret = g_steal_pointer(&pdb);
    return NULL;
}

Error *assembly_embedded_pdb(const Assembly *assembly, Pdb **ret)
{
    if (!cursor_more(&assembly->embedded_pdb) && !cursor_failed(&assembly->embedded_pdb))
        return error_new(ERROR_NOT_FOUND, "the assembly does not embed a PDB");
    return error_wrap(inflate_pdb(assembly, ret), "the embedded PDB");
}

uint32_t assembly_method_count(const Assembly *assembly)
{
    return assembly->metadata.tables[MD_METHOD_DEF].rows;
}

static bool has_method(const Assembly *assembly, uint32_t row)
{
    return row > 0 && row <= assembly_method_count(assembly);
}

static const char *text_cell(const Metadata *metadata, MetadataTableId table, uint32_t row,
                             unsigned column)
{
    return metadata_string(metadata, metadata_cell(metadata, table, row, column));
}

char *assembly_method_name(const Assembly *assembly, uint32_t method)
{
    uint32_t row = method_token_row(method);
    const char *name = text_cell(&assembly->metadata, MD_METHOD_DEF, row, METHOD_NAME);
    return has_method(assembly, row) && name ? g_utf8_make_valid(name, -1) : NULL;
}

static uint32_t enclosing_type(const Metadata *metadata, uint32_t type)
{
    uint32_t row = metadata_search(metadata, MD_NESTED_CLASS, NESTED_TYPE, type);
    bool is_nested = metadata_cell(metadata, MD_NESTED_CLASS, row, NESTED_TYPE) == type;
    return is_nested ? metadata_cell(metadata, MD_NESTED_CLASS, row, NESTED_IN) : 0;
}

char *assembly_method_type(const Assembly *assembly, uint32_t method)
{
    const Metadata *metadata = &assembly->metadata;
    uint32_t row = method_token_row(method);
    /* With a table of method pointers, which no compiler writes, a type's methods are no range. */
    if (!has_method(assembly, row) || metadata->tables[MD_METHOD_PTR].rows)
        return NULL;

    g_autoptr(GString) full = g_string_new(NULL);
    uint32_t type = metadata_search(metadata, MD_TYPE_DEF, TYPE_FIRST_METHOD, row);
    for (unsigned depth = 0; type && depth < MAX_NESTING; depth++) {
        const char *name = text_cell(metadata, MD_TYPE_DEF, type, TYPE_NAME);
        const char *space = text_cell(metadata, MD_TYPE_DEF, type, TYPE_NAMESPACE);
        if (!name || !space)
            break;
        g_autofree char *part = g_strconcat(space, *space ? "." : "", name, depth ? "+" : "", NULL);
        g_string_prepend(full, part);
        type = enclosing_type(metadata, type);
        if (!type)
            return g_utf8_make_valid(full->str, -1);
    }
    return NULL;
}

/* Moves past a body with a fat header. */
static void skip_fat_body(Cursor *in)
{
    const uint8_t *start = in->at;
    Cursor header = *in;
    uint16_t flags = cursor_u16(&header);
    cursor_bytes(&header, 2);
    uint64_t header_size = (uint64_t)(flags >> 12) * 4;
    if (header_size < FAT_HEADER_BYTES)
        cursor_fail(in, 0);
    cursor_bytes(in, header_size + cursor_u32(&header));

    bool has_next = flags & HAS_SECTIONS;
    for (unsigned count = 0; has_next && !cursor_failed(in); count++) {
        cursor_bytes(in, (size_t)(start - in->at) % 4);
        uint32_t word = cursor_u32(in);
        uint32_t size = word & SECTION_IS_FAT ? word >> 8 : (word >> 8) & 0xff;
        if (count == MAX_BODY_SECTIONS)
            cursor_fail(in, 0);
        /* Some compilers leave the section's own header out of its size. */
        uint32_t clause_bytes = word & SECTION_IS_FAT ? 24 : 12;
        cursor_bytes(in, size - size % clause_bytes);
        has_next = word & SECTION_HAS_NEXT;
    }
}

Error *assembly_method_body(const Assembly *assembly, uint32_t method, const uint8_t **ret,
                            size_t *ret_size)
{
    const Metadata *metadata = &assembly->metadata;
    uint32_t row = method_token_row(method);
    uint32_t address = metadata_cell(metadata, MD_METHOD_DEF, row, METHOD_ADDRESS);
    if (!address ||
        metadata_cell(metadata, MD_METHOD_DEF, row, METHOD_IMPLEMENTATION) & CODE_TYPE_MASK)
        return error_new(ERROR_NOT_FOUND, "method 0x%08x has no IL", method);

    Cursor body = pe_at(&assembly->pe, address), in = body;
    uint8_t first = cursor_u8(&in);
    if ((first & FORMAT_MASK) == FORMAT_TINY) {
        cursor_bytes(&in, first >> 2);
    } else if ((first & FORMAT_MASK) == FORMAT_FAT) {
        in = body;
        skip_fat_body(&in);
    } else {
        cursor_fail(&in, 0);
    }
    if (cursor_failed(&in))
        return error_wrap(cursor_error(&in, "body"), "method 0x%08x", method);
    *ret = body.at;
    *ret_size = in.at - body.at;
    return NULL;
}
