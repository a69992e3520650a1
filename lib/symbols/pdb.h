/*
 * A portable PDB: which source lines the IL of one assembly came from. It trusts nothing in the
 * file and opens no path. Immutable, so safe in any thread. Methods are
 * MethodDef tokens (0x06000001…), documents count from 1, and all text but sources is valid UTF-8.
 */
#pragma once

#include "lib/base/json.h"
#include "lib/base/units.h"

#define PDB_MAX_BYTES (256 * MIB)
#define PDB_MAX_SOURCE_BYTES (16 * MIB)

/* What ties a PDB to one build of one assembly. */
typedef struct {
    uint8_t guid[16]; /* as files and the runtime's module events hold it */
    uint32_t stamp;   /* 0 when unknown: events do not carry it */
} PdbId;

/** The GUID as 32 lower-case digits, as symbol servers and `fleetprof symbols` spell it. */
char *pdb_id_format(const PdbId *id);
bool pdb_id_parse(const char *text, PdbId *ret);

typedef struct Pdb Pdb;

/** Keeps a reference to `bytes`. A PDB in the Windows format is ERROR_BAD_DATA, with a hint. */
Error *pdb_open(GBytes *bytes, Pdb **ret);
void pdb_free(Pdb *pdb);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pdb, pdb_free)

const PdbId *pdb_id(const Pdb *pdb);
GBytes *pdb_bytes(const Pdb *pdb);

/** Whether the bytes begin as a PDB in the Windows format does. */
bool pdb_is_for_windows(GBytes *bytes);

/** {id, bytes, documents, embedded_sources, source_link}: a text, three counts and a flag. */
json_t *pdb_summary(const Pdb *pdb);

/** ERROR_CONFLICT, naming both ids, when the PDB is of another build. */
Error *pdb_check_id(const Pdb *pdb, const PdbId *wanted);

/* Where a statement's IL begins. It lasts until the next point. */
typedef struct {
    uint32_t il_offset, document;
    uint32_t line, end_line; /* 0 for a hidden point: code that the compiler added */
    uint32_t column, end_column;
} SequencePoint;

uint32_t pdb_method_count(const Pdb *pdb);

/** SequencePoints in order of offset, hidden ones included; none for a method without source. */
Error *pdb_sequence_points(const Pdb *pdb, uint32_t method, GArray **ret);

uint32_t pdb_document_count(const Pdb *pdb);

/** As the compiler saw it, so perhaps with backslashes. NULL when it is damaged. */
char *pdb_document_path(const Pdb *pdb, uint32_t document);

/** "sha256:HEX" or "sha1:HEX" of the file's bytes; NULL when there is none. */
char *pdb_document_checksum(const Pdb *pdb, uint32_t document);

/** The file's bytes, in its own encoding. ERROR_NOT_FOUND when the PDB does not embed them. */
Error *pdb_document_text(const Pdb *pdb, uint32_t document, GBytes **ret);
bool pdb_document_is_embedded(const Pdb *pdb, uint32_t document);

/** Where Source Link says that the raw file is, or NULL. See also source_link_page. */
char *pdb_document_url(const Pdb *pdb, uint32_t document);

/** Whether `text` is the file that had `checksum`, with either kind of line ending. */
bool source_has_checksum(GBytes *text, const char *checksum);
