/* The agent reads tables as root, from a helper that a target's file may have taken over. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "lib/base/files.h"
#include "lib/symbols/table.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FD table = memfd_create("table", 0);
    g_autoptr(Image) image = NULL;
    g_autoptr(Error) error = fd_write_all(table, data, size, "it") ?: image_open(table, &image);
    if (error)
        return 0;
    for (size_t at = 0; at + sizeof(uint64_t) <= size; at += sizeof(uint32_t)) {
        uint64_t wide;
        memcpy(&wide, data + at, sizeof(wide));
        ImageSymbol symbol = {.name = ""};
        image_find_symbol(image, wide, &symbol);
        image_find_rule(image, (uint32_t)wide, &(UnwindRule){0});
        image_find_function(image, (uint32_t)wide, &(uint64_t){0});
        if (strlen(symbol.name) > TABLE_MAX_NAME_BYTES || !g_utf8_validate(symbol.name, -1, NULL))
            abort();
    }
    image_find_entry(image, "malloc", &(uint64_t){0});
    if (strchr(image_build_id(image), '/') || strchr(image_debug_link(image), '/'))
        abort();
    return 0;
}
