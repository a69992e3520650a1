/* The debug directory is in dotnet/runtime, docs/design/specs/PE-COFF.md. */
#include "lib/symbols/assembly.h"

#include "lib/symbols/deflated.h"
#include "lib/symbols/pe.h"

enum { MODULE_MVID = 2 };

enum {
    DEBUG_ENTRY_BYTES = 28,
    MAX_DEBUG_ENTRIES = 64,
    DEBUG_CODEVIEW = 2,
    DEBUG_EMBEDDED_PDB = 17,
    PORTABLE_MINOR_VERSION = 0x504d,
    CODEVIEW_MAGIC = 0x53445352, /* RSDS */
    EMBEDDED_MAGIC = 0x4244504d, /* MPDB */
    MAX_FILE_NAME_BYTES = 255,
    MAX_PATH_BYTES = 4096,
};

struct Assembly {
    GBytes *bytes;
    Pe pe;
    char mvid[33];
    bool has_windows_pdb;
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
    Metadata metadata;
    TRY(metadata_open(pe_follow(&assembly->pe, &reference), &metadata));
    metadata_guid_text(&metadata, metadata_cell(&metadata, MD_MODULE, 1, MODULE_MVID),
                       assembly->mvid);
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
