/* The kernel's tracepoints, and the layout of their records. Safe in any thread. */
#pragma once

#include "lib/base/cursor.h"

typedef enum { FORM_NUMBER, FORM_TEXT, FORM_BYTES } FieldForm;

typedef struct {
    char *name;
    uint32_t offset, size;
    FieldForm form;
    bool is_signed;
    bool is_elsewhere; /* the field only says where in the record its data lies */
} TracepointField;

typedef struct {
    uint64_t id;
    GArray *fields; /* without those that every tracepoint has */
} Tracepoint;

/** Where tracefs is not mounted, a privileged agent mounts one that nobody else sees. */
Error *tracefs_open(int *ret_fd);

/** `name` is GROUP:EVENT. */
Error *tracepoint_find(const char *name, Tracepoint **ret);

/** Reads a `format` file. */
Error *tracepoint_parse(const char *format, Tracepoint **ret);

void tracepoint_free(Tracepoint *point);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tracepoint, tracepoint_free)

uint64_t tracepoint_number(const TracepointField *field, Cursor record);

/** Bytes are given in hexadecimal. */
char *tracepoint_text(const TracepointField *field, Cursor record);
