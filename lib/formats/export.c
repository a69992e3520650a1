#include "lib/formats/export.h"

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
