/*
 * The tables and heaps that assemblies and portable PDBs share (ECMA-335, II.24). It borrows the
 * file's bytes. Rows count from 1 and columns from 0; whatever is out of range reads as empty.
 */
#pragma once

#include "lib/base/cursor.h"

#define METADATA_MAGIC "BSJB"

/* The top byte of a token. */
typedef enum {
    MD_MODULE,
    MD_TYPE_REF,
    MD_TYPE_DEF,
    MD_FIELD_PTR,
    MD_FIELD,
    MD_METHOD_PTR,
    MD_METHOD_DEF,
    MD_PARAM_PTR,
    MD_PARAM,
    MD_INTERFACE_IMPL,
    MD_MEMBER_REF,
    MD_CONSTANT,
    MD_CUSTOM_ATTRIBUTE,
    MD_FIELD_MARSHAL,
    MD_DECL_SECURITY,
    MD_CLASS_LAYOUT,
    MD_FIELD_LAYOUT,
    MD_STANDALONE_SIG,
    MD_EVENT_MAP,
    MD_EVENT_PTR,
    MD_EVENT,
    MD_PROPERTY_MAP,
    MD_PROPERTY_PTR,
    MD_PROPERTY,
    MD_METHOD_SEMANTICS,
    MD_METHOD_IMPL,
    MD_MODULE_REF,
    MD_TYPE_SPEC,
    MD_IMPL_MAP,
    MD_FIELD_RVA,
    MD_ENC_LOG,
    MD_ENC_MAP,
    MD_ASSEMBLY,
    MD_ASSEMBLY_PROCESSOR,
    MD_ASSEMBLY_OS,
    MD_ASSEMBLY_REF,
    MD_ASSEMBLY_REF_PROCESSOR,
    MD_ASSEMBLY_REF_OS,
    MD_FILE,
    MD_EXPORTED_TYPE,
    MD_MANIFEST_RESOURCE,
    MD_NESTED_CLASS,
    MD_GENERIC_PARAM,
    MD_METHOD_SPEC,
    MD_GENERIC_PARAM_CONSTRAINT,

    MD_DOCUMENT = 0x30,
    MD_METHOD_DEBUG_INFORMATION,
    MD_LOCAL_SCOPE,
    MD_LOCAL_VARIABLE,
    MD_LOCAL_CONSTANT,
    MD_IMPORT_SCOPE,
    MD_STATE_MACHINE_METHOD,
    MD_CUSTOM_DEBUG_INFORMATION,

    MD_TABLES = 0x40,
} MetadataTableId;

enum { METADATA_MAX_COLUMNS = 9, METADATA_MAX_ROW = 0xffffff, MD_GUID_BYTES = 16 };

#define METHOD_TOKEN(row) ((uint32_t)MD_METHOD_DEF << 24 | (row))

/** The row of a method's token; 0 for any other token. */
static inline uint32_t method_token_row(uint32_t token)
{
    return token >> 24 == MD_METHOD_DEF ? token & METADATA_MAX_ROW : 0;
}

typedef struct {
    Cursor cells;
    uint32_t rows;
    uint8_t starts[METADATA_MAX_COLUMNS + 1]; /* of each column in a row; the last is its size */
} MetadataTable;

typedef struct {
    Cursor blobs, guids;
    Cursor pdb; /* empty in an assembly */
    MetadataTable tables[MD_TABLES];
} Metadata;

Error *metadata_open(Cursor root, Metadata *ret);

uint32_t metadata_cell(const Metadata *metadata, MetadataTableId table, uint32_t row,
                       unsigned column);

/** Failed when it is not in the heap. */
Cursor metadata_blob(const Metadata *metadata, uint32_t index);

/** 32 hexadecimal digits, as .NET prints a GUID without its dashes; zeros for none. */
void metadata_guid_text(const Metadata *metadata, uint32_t index, char ret[33]);
void guid_to_text(const uint8_t guid[MD_GUID_BYTES], char ret[33]);

/** The bytes of a GUID in the order in which they are printed. */
extern const uint8_t guid_byte_order[MD_GUID_BYTES];

/** The compressed integers of blobs (II.23.2). */
uint32_t cursor_compressed(Cursor *in);
int32_t cursor_compressed_signed(Cursor *in);
