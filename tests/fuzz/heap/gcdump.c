#include "lib/heap/snapshot.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Input) input = input_from_memory(data, size);
    g_autoptr(json_t) query = json_pack("{s{si sb sb}}", HEAP_KIND, "instances", 2, "references",
                                        true, "pinned", size % 2);
    g_autoptr(Profile) profile = profile_new(NULL, &(ReadOptions){.query = query});
    g_autoptr(Error) error = snapshot_read_gcdump(input, profile);
    return 0;
}
