#include "lib/symbols/table.h"

#include <string.h>

#include "lib/base/files.h"

#define APPEND(table, part, value)                                                                 \
    g_byte_array_append((table)->parts[part], (const uint8_t *)&(value), sizeof(value))

static guint hash_rule(const void *key)
{
    const TableRule *rule = key;
    return (guint)rule->cfa_offset * 8191 + (guint)rule->frame_pointer_offset * 31 +
           (guint)rule->cfa_register;
}

static gboolean is_same_rule(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(TableRule)) == 0;
}

TableWriter *table_new(void)
{
    TableWriter *table = g_new0(TableWriter, 1);
    table->header = (TableHeader){TABLE_MAGIC};
    for (int part = 0; part < TABLE_PARTS; part++)
        table->parts[part] = g_byte_array_new();
    table->rule_numbers = g_hash_table_new_full(hash_rule, is_same_rule, g_free, NULL);
    table_add_text(table, "");
    return table;
}

void table_free(TableWriter *table)
{
    if (!table)
        return;
    for (int part = 0; part < TABLE_PARTS; part++)
        g_byte_array_unref(table->parts[part]);
    g_hash_table_unref(table->rule_numbers);
    g_free(table);
}

uint32_t table_add_text(TableWriter *table, const char *text)
{
    uint32_t place = table->parts[PART_TEXT]->len;
    if (place > TABLE_MAX_BYTES) /* table_write will refuse it */
        return 0;
    g_byte_array_append(table->parts[PART_TEXT], (const uint8_t *)text, strlen(text) + 1);
    return place;
}

void table_add_symbol(TableWriter *table, uint64_t start, uint32_t size, const char *name)
{
    TableSymbol symbol = {start, size, table_add_text(table, name)};
    APPEND(table, PART_SYMBOLS, symbol);
    table->last_name = symbol.name;
}

void table_add_entry(TableWriter *table, uint32_t start, const char *name, bool is_global)
{
    bool is_known = strcmp((char *)table->parts[PART_TEXT]->data + table->last_name, name) == 0;
    TableEntry entry = {start, is_known ? table->last_name : table_add_text(table, name),
                        is_global};
    APPEND(table, PART_ENTRIES, entry);
}

void table_add_function(TableWriter *table, uint32_t start)
{
    APPEND(table, PART_FUNCTIONS, start);
}

static uint16_t number_rule(TableWriter *table, const UnwindRule *rule)
{
    TableRule stored = {rule->kind,       rule->cfa_register,         rule->cfa_offset,
                        rule->cfa_addend, rule->frame_pointer_offset, rule->return_offset};
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(table->rule_numbers, &stored));
    if (number)
        return number;
    number = ROW_FIRST_RULE + g_hash_table_size(table->rule_numbers);
    if (number > UINT16_MAX)
        return ROW_NO_RULE;
    g_hash_table_insert(table->rule_numbers, g_memdup2(&stored, sizeof(stored)),
                        GUINT_TO_POINTER(number));
    APPEND(table, PART_RULES, stored);
    return number;
}

static void begin_row(TableWriter *table, uint32_t start, uint16_t number)
{
    const GByteArray *numbers = table->parts[PART_ROW_RULES];
    uint16_t last = ROW_OUTSIDE;
    if (numbers->len)
        memcpy(&last, numbers->data + numbers->len - sizeof(last), sizeof(last));
    if (number == last)
        return;
    APPEND(table, PART_ROW_STARTS, start);
    APPEND(table, PART_ROW_RULES, number);
}

void table_add_row(TableWriter *table, uint32_t start, uint32_t end, const UnwindRule *rule)
{
    if (start > table->rows_end)
        begin_row(table, table->rows_end, ROW_OUTSIDE);
    begin_row(table, start, rule ? number_rule(table, rule) : ROW_NO_RULE);
    table->rows_end = end;
}

Error *table_write(TableWriter *table, int fd)
{
    begin_row(table, table->rows_end, ROW_OUTSIDE);
    uint64_t total = sizeof(table->header);
    for (int part = 0; part < TABLE_PARTS; part++) {
        table->header.bytes[part] = table->parts[part]->len;
        total += table->parts[part]->len;
    }
    if (total > TABLE_MAX_BYTES)
        return error_new(ERROR_LIMIT, "its names and unwinding rules take over %d MiB",
                         TABLE_MAX_BYTES >> 20);
    TRY(fd_write_all(fd, &table->header, sizeof(table->header), "the table"));
    for (int part = 0; part < TABLE_PARTS; part++)
        TRY(fd_write_all(fd, table->parts[part]->data, table->parts[part]->len, "the table"));
    return NULL;
}
