#include "tests/bench/windows.h"

#include "lib/formats/formats.h"

typedef struct {
    uint32_t first, end;
} Rows;

/* Gives the window's copy of each stack that its rows reach. */
static StackId *copy_stacks(Profile *window, const Profile *whole, Rows rows)
{
    StackId *copies = g_new0(StackId, whole->stack_count);
    for (uint32_t row = rows.first; row < rows.end; row++)
        for (StackId at = whole->rows[row].stack; at && !copies[at]; at = whole->stacks[at].caller)
            copies[at] = 1;
    for (StackId id = 1; id < whole->stack_count; id++)
        if (copies[id])
            copies[id] = profile_append_stack(window, copies[whole->stacks[id].caller],
                                              whole->stacks[id].frame);
    return copies;
}

static Profile *cut(const Profile *whole, Rows rows)
{
    Profile *window = profile_new(whole->frames, NULL);
    origin_copy(&window->origin, &whole->origin);
    window->origin.quality.samples = window->origin.quality.cut_stacks = 0;
    for (uint32_t i = 1; i < whole->metric_count; i++)
        profile_add_metric(window, whole->metrics[i].name, whole->metrics[i].unit);
    g_autofree StackId *copies = copy_stacks(window, whole, rows);
    for (uint32_t row = rows.first; row < rows.end; row++)
        profile_add(window, &(Sample){copies[whole->rows[row].stack], 0, whole->rows[row].waiting,
                                      NO_TIME, 0, profile_values(whole, row)});
    profile_measure_quality(window);
    return window;
}

/* The runtime engine can count a part of a sample as running. */
static double running_in(const Profile *whole, uint32_t row)
{
    return whole->rows[row].waiting ? 0 : profile_values(whole, row)[0];
}

/* The row that lies that many running samples after `row`. */
static uint32_t skip(const Profile *whole, uint32_t row, double samples)
{
    while (samples > 0 && row < whole->row_count)
        samples -= running_in(whole, row++);
    return row;
}

double windows_running_samples(const Profile *whole)
{
    double count = 0;
    for (uint32_t row = 0; row < whole->row_count; row++)
        count += running_in(whole, row);
    return count;
}

Error *windows_read(const char *path, unsigned at_least, Profile **ret)
{
    g_autoptr(Input) input = NULL;
    g_autoptr(Profile) whole = NULL;
    TRY(input_open(path, &input));
    TRY(formats_read(input, &(ReadOptions){.every_sample = true}, &whole));
    if (windows_running_samples(whole) < at_least)
        return error_new(ERROR_BAD_DATA, "%s has only %.0f samples", path,
                         windows_running_samples(whole));
    *ret = g_steal_pointer(&whole);
    return NULL;
}

Profile *windows_cut(const Profile *whole, unsigned samples, double place)
{
    uint32_t first = skip(whole, 0, (windows_running_samples(whole) - samples) * place);
    return cut(whole, (Rows){first, skip(whole, first, samples)});
}
