/* What the fuzz targets of the stack formats share. */
#pragma once

#include <stdlib.h>

#include "lib/formats/formats.h"
#include "lib/formats/interpret.h"
#include "tests/fuzz/fuzz.h"

/* The options follow from the size, so that a seed is simply a valid file. */
static inline ReadOptions options_for(size_t size)
{
    return (ReadOptions){
        .raw = size % 2,
        .threads = true,
        .when = size % 3,
        .every_sample = size % 5 == 0,
        .windowed = size % 7 == 0,
        .from_ns = NS_PER_MS,
        .to_ns = NS_PER_S,
    };
}

/* Whatever was read must also be fit to export. */
static inline void export_somehow(const Profile *profile, size_t size)
{
    size_t count = 1;
    while (export_formats[count].name)
        count++;
    FILE *out = fopen("/dev/null", "we");
    if (!out)
        abort();
    error_free(export_formats[size / 2 % count].write(profile, out));
    fclose(out);
}

/* Calls one reader directly, so that no mutation is wasted on failing detection. */
static inline int exercise(Error *(*read)(const Input *, Profile *), const uint8_t *data,
                           size_t size)
{
    ReadOptions options = options_for(size);
    g_autoptr(Input) input = input_from_memory(data, size);
    g_autoptr(Profile) literal = profile_new(NULL, &options);
    g_autoptr(Profile) interpreted = NULL;
    g_autoptr(Error) error = read(input, literal) ?: profile_check(literal);
    if (!error && !options.raw)
        error = interpret(literal, &options, &interpreted);
    if (!error)
        export_somehow(interpreted ?: literal, size);
    return 0;
}
