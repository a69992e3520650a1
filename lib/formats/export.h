/* What the writers share. */
#pragma once

#include <stdio.h>

#include "lib/profile/profile.h"

/** Stands for the empty stack, whose weight other tools would drop. Our readers undo it. */
#define NO_STACK_MARKER "[no stack]"

/** The row's weight in the default metric. */
double export_weight(const Profile *profile, uint32_t row);

/** Refuses a profile with a negative weight, which `format` cannot hold. */
Error *export_check_positive(const Profile *profile, const char *format);

/** Writes the number with every digit that it has, and never with an exponent. */
void export_number(FILE *out, double value);
