#include "lib/dotnet/nettrace.h"

#include <math.h>

#include "lib/dotnet/line_tables.h"
#include "tests/fuzz/fuzz.h"

static void read_with(const Input *input, const ReadOptions *options)
{
    g_autoptr(Profile) profile = profile_new(NULL, options);
    g_autoptr(Error) error = nettrace_read(input, profile);
    for (uint32_t row = 0; !error && row < profile->row_count; row++) {
        double value = profile_values(profile, row)[profile->default_metric];
        g_assert(isfinite(value) && value >= 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Input) input = input_from_memory(data, size);
    read_with(input, &(ReadOptions){.raw = true, .every_sample = true});
    read_with(input, &(ReadOptions){.when = true, .threads = true});
    read_with(input, &(ReadOptions){.lines = true});
    g_autoptr(json_t) units = NULL;
    error_free(line_tables_list_wanted(input, &units));
    return 0;
}
