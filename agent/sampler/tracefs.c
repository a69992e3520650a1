#include "agent/sampler/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <unistd.h>

#include "agent/target/procfs.h"
#include "lib/base/files.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

Error *tracefs_open(int *ret_fd)
{
    static const char *const places[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        AUTO_FD root = open(places[i], O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (root >= 0 && faccessat(root, "events", X_OK, AT_EACCESS) == 0) {
            *ret_fd = g_steal_fd(&root);
            return NULL;
        }
    }
    AUTO_FD context = fsopen("tracefs", FSOPEN_CLOEXEC);
    if (context >= 0 && fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0 &&
        (*ret_fd = fsmount(context, FSMOUNT_CLOEXEC, 0)) >= 0)
        return NULL;
    return error_hint(error_new(ERROR_FORBIDDEN, "tracefs is not mounted, or not readable"),
                      "run as root, after: mount -t tracefs nodev /sys/kernel/tracing");
}

static void field_clear(void *data)
{
    g_free(((TracepointField *)data)->name);
}

void tracepoint_free(Tracepoint *point)
{
    if (!point)
        return;
    g_array_unref(point->fields);
    g_free(point);
}

static uint64_t number_after(const char *line, const char *key)
{
    const char *at = strstr(line, key);
    return at ? g_ascii_strtoull(at + strlen(key), NULL, 10) : 0;
}

/* Such as "field:char comm[16]; offset:8; size:16; signed:0;". */
static void parse_field(const char *line, GArray *fields)
{
    g_autofree char *declaration = g_strndup(line, strcspn(line, ";"));
    char *bracket = g_str_has_suffix(declaration, "]") ? strrchr(declaration, '[') : NULL;
    if (bracket)
        *bracket = '\0';
    const char *space = strrchr(declaration, ' ');
    if (!space || g_str_has_prefix(space + 1, "common_") || strstr(declaration, "__rel_loc"))
        return;
    TracepointField field = {
        g_strdup(space + 1),
        number_after(line, "offset:"),
        number_after(line, "size:"),
        .is_signed = number_after(line, "signed:"),
        .is_elsewhere = strstr(declaration, "__data_loc"),
    };
    bool is_word = field.size == 1 || field.size == 2 || field.size == 4 || field.size == 8;
    bool is_text = strstr(declaration, "char") && !strstr(declaration, "unsigned");
    field.form = is_word && !bracket && !field.is_elsewhere ? FORM_NUMBER
                 : is_text                                  ? FORM_TEXT
                                                            : FORM_BYTES;
    g_array_append_val(fields, field);
}

Error *tracepoint_parse(const char *format, Tracepoint **ret)
{
    g_autoptr(Tracepoint) point = g_new(Tracepoint, 1);
    *point = (Tracepoint){number_after(format, "\nID: "),
                          g_array_new(false, false, sizeof(TracepointField))};
    g_array_set_clear_func(point->fields, field_clear);
    g_auto(GStrv) lines = g_strsplit(format, "\n", 0);
    for (char **line = lines; *line; line++)
        if (g_str_has_prefix(*line, "\tfield:"))
            parse_field(*line, point->fields);
    if (!point->id)
        return error_new(ERROR_BAD_DATA, "the tracepoint's format has no ID");
    *ret = g_steal_pointer(&point);
    return NULL;
}

Error *tracepoint_find(const char *name, Tracepoint **ret)
{
    AUTO_FD root = -1;
    TRY(error_wrap(tracefs_open(&root), "%s", name));
    g_autofree char *path = g_strdelimit(g_strdup_printf("events/%s/format", name), ":", '/');
    g_autoptr(GString) format = proc_read(root, path, 64 * KIB);
    if (!format && errno == ENOENT)
        return error_hint(error_new(ERROR_FAILED, "this kernel has no tracepoint %s", name),
                          "/sys/kernel/tracing/available_events lists them");
    return format ? tracepoint_parse(format->str, ret) : error_errno("reading %s", name);
}

static Cursor part_of(Cursor record, uint32_t offset, uint32_t size)
{
    cursor_bytes(&record, offset);
    return cursor_sub(&record, size);
}

uint64_t tracepoint_number(const TracepointField *field, Cursor record)
{
    Cursor in = part_of(record, field->offset, field->size);
    return cursor_little_endian(&in, MIN(field->size, sizeof(uint64_t)));
}

char *tracepoint_text(const TracepointField *field, Cursor record)
{
    uint32_t place = field->is_elsewhere ? tracepoint_number(field, record) : 0;
    Cursor in = field->is_elsewhere ? part_of(record, place & UINT16_MAX, place >> 16)
                                    : part_of(record, field->offset, field->size);
    if (field->form == FORM_TEXT)
        return g_strndup((const char *)in.at, cursor_left(&in));
    return text_hex(in.at, cursor_left(&in));
}
