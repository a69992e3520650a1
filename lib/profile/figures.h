/* The numbers that sum a capture up, in origin.figures. History keeps them with the profile. */
#pragma once

#include "lib/base/error.h"

typedef struct {
    const char *name; /* one that ends in ':' is followed by PROVIDER/NAME */
    const char *unit;
    const char *kind; /* of the captures that a selector finds for it */
    bool is_peak;     /* over several captures the largest counts, not the mean */
} Figure;

/** NULL when there is no such figure, or no name. */
const Figure *figure_find(const char *name);
