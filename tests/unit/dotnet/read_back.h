/* Reads the trace that a test wrote to a descriptor, which stays open. */
#pragma once

#include <unistd.h>

#include "lib/dotnet/nettrace.h"
#include "tests/unit/check.h"

static inline Profile *read_back(int fd)
{
    g_autoptr(Input) input = NULL;
    assert_ok(input_from_fd(dup(fd), &input));
    Profile *profile = profile_new(NULL, &(ReadOptions){.threads = true});
    assert_ok(nettrace_read(input, profile));
    return profile;
}
