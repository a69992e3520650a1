/* Whatever the helper accepts, as an ELF file or as kallsyms, must make a table that opens. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/symbols/convert.h"
#include "lib/symbols/image.h"
#include "lib/symbols/line_table.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FD input = memfd_create("input", 0);
    AUTO_FD table = memfd_create("table", 0);
    if (pwrite(input, data, size, 0) < 0)
        abort();
    g_autoptr(Error) refused =
        size && *data == 0x7f ? convert_elf(input, -1, table) : convert_kallsyms(input, table);
    g_autoptr(Image) image = NULL;
    if (!refused && image_open(table, &image))
        abort();
    g_autoptr(json_t) offsets = json_pack("[iii]", 0x100, 0x1040, 0x1130), lines = NULL;
    error_free(line_table_from_dwarf(input, -1, offsets, &lines));
    return 0;
}
