/* Six bytes pick a zone and a start, and the rest is the expression. */
#include "lib/spec/cron.h"
#include "tests/fuzz/fuzz.h"

enum { HEADER_BYTES = 6, YEAR_2001_S = 978307200 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = {"UTC", "Europe/Berlin", "Australia/Lord_Howe",
                                        "America/Santiago", "Pacific/Apia"};
    static GTimeZone *zones[G_N_ELEMENTS(names)];
    if (size < HEADER_BYTES)
        return 0;
    size_t which = data[0] % G_N_ELEMENTS(names);
    if (!zones[which])
        g_assert_null(time_zone_find(names[which], &zones[which]));
    int64_t at_us = YEAR_2001_S;
    for (int i = 0; i < 4; i++)
        at_us += (int64_t)data[1 + i] << (8 * i);
    at_us = at_us * G_USEC_PER_SEC + data[5];

    g_autofree char *text = g_strndup((const char *)data + HEADER_BYTES, size - HEADER_BYTES);
    Cron cron;
    g_autoptr(Error) error = cron_parse(text, &cron);
    for (int i = 0; i < 3 && !error; i++) {
        int64_t next_us = cron_next(&cron, zones[which], at_us);
        g_assert(next_us > at_us && next_us % G_TIME_SPAN_MINUTE == 0);
        g_assert(cron_next(&cron, zones[which], at_us + (next_us - at_us) / 2) == next_us);
        at_us = next_us;
    }
    return 0;
}
