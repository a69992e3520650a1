#include "lib/dotnet/names.h"

#include "tests/fuzz/fuzz.h"

static void check_settled(FrameTable *table, FrameId tidy)
{
    Frame frame = table->frames[tidy];
    g_assert(!tidy || dotnet_tidy_frame(&frame, table, NULL) == tidy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(FrameTable) table = frames_new();
    g_autofree char *name = g_utf8_make_valid((const char *)data, (gssize)size);
    check_settled(table, dotnet_tidy_frame(&(Frame){name, "M", name}, table, NULL));
    check_settled(table, dotnet_tidy_method("N", name, table));
    return 0;
}
