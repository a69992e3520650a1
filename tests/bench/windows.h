/* Cuts profiles of consecutive samples out of a longer recording. */
#pragma once

#include "lib/profile/profile.h"

/** Reads a row for each sample. ERROR_BAD_DATA with fewer than `at_least` running ones. */
Error *windows_read(const char *path, unsigned at_least, Profile **ret);

double windows_running_samples(const Profile *whole);

/**
 * That many running samples, and any that wait between them. `place` goes from 0, the start of the
 * recording, to 1. It shares the frames of `whole`.
 */
Profile *windows_cut(const Profile *whole, unsigned samples, double place);
