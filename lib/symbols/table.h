/*
 * The layout of an image's table, and its writer. A table passes only between two processes of one
 * build, so it is in the machine's byte order and has no version: a header, then one array for each
 * part. Rules are stored once and rows refer to them, which makes a row six bytes.
 */
#pragma once

#include "lib/symbols/image.h"

#define TABLE_MAGIC "fpimage"
enum { TABLE_MAX_BYTES = 256 << 20, TABLE_MAX_NAME_BYTES = 1024 };

typedef enum {
    PART_SYMBOLS,    /* TableSymbol, sorted and disjoint */
    PART_ENTRIES,    /* TableEntry */
    PART_RULES,      /* TableRule */
    PART_FUNCTIONS,  /* uint32_t, sorted: where each begins */
    PART_ROW_STARTS, /* uint32_t, sorted: a row lasts until the next begins */
    PART_ROW_RULES,  /* uint16_t for each row: ROW_… */
    PART_TEXT,       /* strings, each ending with NUL */
    TABLE_PARTS,
} TablePart;

enum { ROW_OUTSIDE, ROW_NO_RULE, ROW_FIRST_RULE };

typedef struct {
    char magic[8];
    uint32_t bytes[TABLE_PARTS];
    uint32_t build_id, debug_link; /* in the text */
    uint16_t has_all_symbols, has_lines;
} TableHeader;

typedef struct {
    uint64_t start;
    uint32_t size, name;
} TableSymbol;

typedef struct {
    uint32_t start, name, is_global;
} TableEntry;

typedef struct {
    int32_t kind, cfa_register, cfa_offset, cfa_addend, frame_pointer_offset, return_offset;
} TableRule;

typedef struct {
    TableHeader header;
    GByteArray *parts[TABLE_PARTS];
    GHashTable *rule_numbers;
    uint32_t rows_end, last_name;
} TableWriter;

TableWriter *table_new(void);
void table_free(TableWriter *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TableWriter, table_free)

/** Gives the text's place. */
uint32_t table_add_text(TableWriter *table, const char *text);

/** Symbols come in order of address. */
void table_add_symbol(TableWriter *table, uint64_t start, uint32_t size, const char *name);

/** A name by which a function can be looked up. Takes least room right after its symbol. */
void table_add_entry(TableWriter *table, uint32_t start, const char *name, bool is_global);

/** Functions come in order, each followed by its rows in order. */
void table_add_function(TableWriter *table, uint32_t start);

/** `rule` is NULL where the function has none that can be said. */
void table_add_row(TableWriter *table, uint32_t start, uint32_t end, const UnwindRule *rule);

/** Call it once. */
Error *table_write(TableWriter *table, int fd);
