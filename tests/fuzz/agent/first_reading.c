/* The stream of a session with Meters, which cannot hold up its stop for long. */
#include "agent/capture/first_reading.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const Provider meters[] = {{PROVIDER_METRICS, KEYWORD_METER_VALUES, LEVEL_INFORMATIONAL},
                                      {0}};
    FirstReading *reading = first_reading_new(meters, 1);
    first_reading_feed(reading, data, size / 2, 1);
    first_reading_feed(reading, data + size / 2, size - size / 2, 1000);
    g_assert(!first_reading_is_near(reading, 12000));
    first_reading_free(reading);
    return 0;
}
