#include "lib/formats/export.h"

#include <inttypes.h>
#include <math.h>

double export_weight(const Profile *profile, uint32_t row)
{
    return profile_values(profile, row)[profile->default_metric];
}

Error *export_check_positive(const Profile *profile, const char *format)
{
    for (uint32_t row = 0; row < profile->row_count; row++)
        if (export_weight(profile, row) < 0)
            return error_hint(error_new(ERROR_BAD_DATA,
                                        "the profile has negative weights, which %s cannot hold",
                                        format),
                              "export it as pprof or perfview-xml");
    return NULL;
}

void export_number(FILE *out, double value)
{
    if (value == round(value)) {
        fprintf(out, "%.0f", value);
        return;
    }
    /* Fifteen significant digits hide binary rounding. */
    char text[64];
    int decimals = CLAMP(14 - (int)floor(log10(fabs(value))), 1, 30);
    int length = snprintf(text, sizeof(text), "%.*f", decimals, value);
    while (text[length - 1] == '0')
        length--;
    fwrite(text, 1, length - (text[length - 1] == '.'), out);
}

const char *export_unit(const Profile *profile)
{
    return profile->metrics[profile->default_metric].unit;
}

int64_t export_time(const Profile *profile, uint32_t row)
{
    return profile->options.every_sample ? profile->rows[row].first_ns : NO_TIME;
}

/* Jansson would allocate for each of the millions of names in a timeline. */
void export_json_string(FILE *out, const char *text)
{
    fputc('"', out);
    while (*text) {
        size_t plain = 0;
        while ((uint8_t)text[plain] >= ' ' && text[plain] != '"' && text[plain] != '\\')
            plain++;
        fwrite(text, 1, plain, out);
        text += plain;
        if (*text)
            fprintf(out, "\\u%04x", *text++);
    }
    fputc('"', out);
}

char *export_thread_name(const Thread *thread)
{
    if (thread->tid)
        return g_strdup_printf("%s (%" PRIu64 ")", *thread->name ? thread->name : "Thread",
                               thread->tid);
    return g_strdup(*thread->name      ? thread->name
                    : *thread->process ? thread->process
                                       : "all threads");
}

static int compare_rows(const void *a, const void *b, void *rows)
{
    const Row *first = (const Row *)rows + *(const uint32_t *)a;
    const Row *second = (const Row *)rows + *(const uint32_t *)b;
    if (first->thread != second->thread)
        return first->thread < second->thread ? -1 : 1;
    if (first->first_ns != second->first_ns)
        return first->first_ns < second->first_ns ? -1 : 1;
    return (first->stack > second->stack) - (first->stack < second->stack);
}

uint32_t *export_order(const Profile *profile)
{
    uint32_t *order = g_new(uint32_t, profile->row_count + 1);
    for (uint32_t row = 0; row < profile->row_count; row++)
        order[row] = row;
    g_qsort_with_data(order, (int)profile->row_count, sizeof(*order), compare_rows, profile->rows);
    return order;
}

static StackId call_marker(Profile *calls, StackId caller, const char *name)
{
    return profile_stack(calls, caller, frames_intern(calls->frames, NULL, name, FRAME_MARKER));
}

static StackId thread_root(Profile *calls, const Thread *thread)
{
    StackId root = 0;
    g_autoptr(GString) name = g_string_new(NULL);
    if (thread->pid || *thread->process) {
        g_string_printf(name, "Process %s (%" PRIu64 ")", thread->process, thread->pid);
        root = call_marker(calls, root, name->str);
    }
    g_string_printf(name, "Thread (%" PRIu64 ")", thread->tid);
    if (*thread->name)
        g_string_append_printf(name, " (%s)", thread->name);
    return call_marker(calls, root, name->str);
}

/* `copies` maps a thread and a stack of `from` to the stack in `calls`. `path` is scratch space. */
static StackId copy_stack(const Profile *from, ThreadId thread, StackId stack, Profile *calls,
                          IdMap *copies, GArray *path)
{
    StackId copy = 0;
    g_array_set_size(path, 0);
    for (; stack && !(copy = idmap_get(copies, idmap_pair(thread, stack)));
         stack = from->stacks[stack].caller)
        g_array_append_val(path, stack);
    if (!copy && thread)
        copy = thread_root(calls, &from->threads[thread]);
    for (unsigned i = path->len; i-- > 0;) {
        stack = g_array_index(path, StackId, i);
        const Frame *frame = profile_leaf(from, stack);
        copy = profile_stack(
            calls, copy, frames_intern(calls->frames, frame->module, frame->function, frame->kind));
        idmap_intern(copies, idmap_pair(thread, stack), copy);
    }
    return copy ?: call_marker(calls, 0, NO_STACK_MARKER);
}

Error *export_tree(const Profile *profile, ThreadFrames thread_frames, ExportTree **ret)
{
    g_autoptr(ExportTree) tree = g_new(ExportTree, 1);
    *tree = (ExportTree){profile_new(NULL, NULL), g_new(StackId, profile->row_count)};
    bool by_thread = thread_frames == WITH_THREAD_FRAMES && !profile->options.raw;
    g_auto(IdMap) copies = {0};
    g_autoptr(GArray) path = g_array_new(false, false, sizeof(StackId));
    for (uint32_t i = 0; i < profile->row_count; i++) {
        const Row *row = &profile->rows[i];
        tree->of_row[i] = copy_stack(profile, by_thread ? row->thread : 0, row->stack, tree->calls,
                                     &copies, path);
        TRY(profile_check(tree->calls));
    }
    *ret = g_steal_pointer(&tree);
    return NULL;
}

void export_tree_free(ExportTree *tree)
{
    if (!tree)
        return;
    profile_free(tree->calls);
    g_free(tree->of_row);
    g_free(tree);
}
