/* Runs a test in an empty directory of its own, whose path is the test's state. */
#pragma once

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/unit/check.h"

static inline int enter_scratch(void **state)
{
    *state = g_dir_make_tmp(NULL, NULL);
    return chdir(*state);
}

static inline int remove_entry(const char *path, const struct stat *file, int type,
                               struct FTW *walk)
{
    return remove(path);
}

static inline int remove_scratch(void **state)
{
    g_autofree char *directory = *state;
    return chdir("/") || nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

#define IN_SCRATCH(test) cmocka_unit_test_setup_teardown(test, enter_scratch, remove_scratch)
