/* A core file, read as the CLI and the data access library read one. */
#include "lib/dumps/runtime.h"
#include "lib/dumps/type_names.h"
#include "tests/fuzz/fuzz.h"

static void read_around(const Core *core, uint64_t address)
{
    uint8_t buffer[5000];
    core_read(core, address, buffer, sizeof(buffer));
    core_word(core, address - 4);
    g_assert(core_count_held(core, address, address + 64) <= 64);
    const volatile uint8_t *view = core_view(core, address, 64);
    if (view)
        buffer[0] = view[63];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, MIN(size, 200));
    g_free(type_name_without_assemblies(text ?: ""));

    g_autoptr(Core) core = NULL;
    g_autoptr(Error) error = core_parse(data, size, &core);
    if (error)
        return 0;
    for (uint32_t i = 0; i < MIN(core->files->len, 16); i++) {
        CoreFile *file = core->files->pdata[i];
        g_free(core_build_id(core, file));
        core_add_file(core, file->path, data, size);
        file->content = data; /* also where the header differs */
        file->size = size;
    }
    for (uint32_t i = 0; i < MIN(core->mappings->len, 16); i++)
        read_around(core, g_array_index(core->mappings, CoreMapping, i).start + 1);
    for (uint32_t i = 0; i < MIN(core->pieces->len, 16); i++)
        read_around(core, g_array_index(core->pieces, CorePiece, i).end - 64);

    g_auto(RuntimeBuild) build = {0};
    g_autoptr(Error) native = runtime_build_find(core, &build);
    if (!native) {
        g_free(runtime_build_describe(&build));
        error_free(runtime_build_check_library(&build, data + size / 2, size - size / 2));
    }
    return 0;
}
