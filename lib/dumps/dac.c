#include "lib/dumps/dac.h"

#include <dlfcn.h>

#include "lib/dumps/type_names.h"

enum { MAX_NAME_UNITS = 16384, MAX_THREADS = 100000, MAX_ASSEMBLIES = 100000, PROCESS_ATTACH = 1 };

#define ID(first, second, third, ...) (&(const ComId){first, second, third, {__VA_ARGS__}})

void dac_prepare(void)
{
    static const char *const needed[] = {"libstdc++.so.6", "libgcc_s.so.1", "libpthread.so.0",
                                         "librt.so.1",     "libdl.so.2",    "libm.so.6"};
    for (size_t i = 0; i < G_N_ELEMENTS(needed); i++)
        dlopen(needed[i], RTLD_NOW); /* one that is missing shows when the library asks for it */
}

static void find_interfaces(Dac *dac)
{
    Com *process = dac->process;
    dac->sos = com_query(
        process, ID(0x436f00f2, 0xb42a, 0x4b9f, 0x87, 0x0c, 0xe7, 0x3d, 0xb6, 0x6a, 0xe9, 0x30));
    dac->sos2 = com_query(
        process, ID(0xa16026ec, 0x96f4, 0x40ba, 0x87, 0xfb, 0x55, 0x75, 0x98, 0x6f, 0xb7, 0xaf));
    dac->sos6 = com_query(
        process, ID(0x11206399, 0x4b66, 0x4edb, 0x98, 0xea, 0x85, 0x65, 0x4e, 0x59, 0xad, 0x45));
    dac->sos8 = com_query(
        process, ID(0xc12f35a9, 0xe55c, 0x4520, 0xa8, 0x94, 0xb3, 0xdc, 0x51, 0x65, 0xdf, 0xce));
    dac->sos12 = com_query(
        process, ID(0x1b93bacc, 0x8ca4, 0x432d, 0x94, 0x3a, 0x3e, 0x6e, 0x7e, 0xc0, 0xb0, 0xa3));
    dac->sos14 = com_query(
        process, ID(0x9aa22aca, 0x6dc6, 0x4a0c, 0xb4, 0xe0, 0x70, 0xd2, 0x41, 0x6b, 0x98, 0x37));
}

Error *dac_open(Dac *dac, const char *path, const Core *core, uint64_t runtime_address)
{
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        return error_hint(
            error_new(ERROR_FAILED, "the data access library does not load: %s", dlerror()),
            "it needs libstdc++, and one that was built for musl (Alpine) needs musl too");
    int (*start)(void *, uint32_t, void *) = dlsym(library, "DllMain");
    int32_t (*create)(const ComId *, Com *, Com **) = dlsym(library, "CLRDataCreateInstance");
    if (!start || !create)
        return error_new(ERROR_FAILED, "the library that was given is no data access library");
    if (!start(library, PROCESS_ATTACH, NULL))
        return error_new(ERROR_FAILED, "the data access library did not start");

    *dac = (Dac){core};
    dac_target_init(&dac->target, core, runtime_address);
    int32_t result =
        create(ID(0x5c552ab6, 0xfc09, 0x4cb3, 0x8e, 0x36, 0x22, 0xfa, 0x03, 0xc7, 0x98, 0xb7),
               &dac->target.com, &dac->process);
    if (result < 0)
        return error_wrap(dac_failure("the runtime's variables"), "error 0x%08x", (unsigned)result);
    find_interfaces(dac);
    return NULL;
}

char *dac_text(const uint16_t *units, size_t limit)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < limit && units[i]; i++) {
        gunichar code = units[i];
        if (code >> 10 == 0xd800 >> 10 && i + 1 < limit && units[i + 1] >> 10 == 0xdc00 >> 10)
            code = 0x10000 + ((code & 0x3ff) << 10) + (units[++i] & 0x3ff);
        g_string_append_unichar(text, g_unichar_validate(code) ? code : 0xfffd);
    }
    return g_string_free(text, false);
}

char *dac_name(const Dac *dac, int method, uint64_t address)
{
    uint16_t units[MAX_NAME_UNITS];
    uint32_t length = 0;
    units[0] = 0;
    if (!COM_WORKS(dac->sos, method, address, MAX_NAME_UNITS, AT(units), AT(length)) || !units[0])
        return NULL;
    return dac_text(units, MAX_NAME_UNITS);
}

char *dac_short_name(const Dac *dac, int method, uint64_t address)
{
    g_autofree char *name = dac_name(dac, method, address);
    return name ? type_name_without_assemblies(name) : NULL;
}

Com *dac_metadata(const Dac *dac, uint64_t module)
{
    g_autoptr(Com) object = NULL;
    COM_CALL(dac->sos, SOS_MODULE_OBJECT, module, AT(object));
    return com_query(
        object, ID(0x7dac8207, 0xd3ae, 0x4c75, 0x9b, 0x67, 0x92, 0x80, 0x1a, 0x49, 0x7d, 0x44));
}

Error *dac_list_threads(const Dac *dac, GArray **ret)
{
    SosThreadStore store = {0};
    if (!COM_WORKS(dac->sos, SOS_THREAD_STORE, AT(store)))
        return dac_failure("the list of threads");
    g_autoptr(GArray) threads = g_array_new(false, false, sizeof(DacThread));
    DacThread thread = {store.first_thread};
    for (int seen = 0; thread.address; thread = (DacThread){thread.about.next}) {
        if (++seen > MAX_THREADS ||
            !COM_WORKS(dac->sos, SOS_THREAD, thread.address, AT(thread.about)))
            return dac_failure("the list of threads");
        if (thread.about.tid)
            g_array_append_val(threads, thread);
    }
    *ret = g_steal_pointer(&threads);
    return NULL;
}

/* A process has one domain, and an assembly one module. */
GArray *dac_list_modules(const Dac *dac)
{
    GArray *modules = g_array_new(false, false, sizeof(uint64_t));
    g_autofree uint64_t *assemblies = g_new0(uint64_t, MAX_ASSEMBLIES);
    uint64_t domain = 0, module = 0;
    uint32_t count = 0, unused = 0;
    if (!COM_WORKS(dac->sos, SOS_DOMAINS, 1, AT(domain), AT(unused)) ||
        !COM_WORKS(dac->sos, SOS_ASSEMBLIES, domain, MAX_ASSEMBLIES, AT(*assemblies), AT(count)))
        return modules;
    for (uint32_t i = 0; i < MIN(count, MAX_ASSEMBLIES); i++)
        if (COM_WORKS(dac->sos, SOS_ASSEMBLY_MODULES, assemblies[i], 1, AT(module), AT(unused)))
            g_array_append_val(modules, module);
    return modules;
}

Error *dac_failure(const char *what)
{
    return error_hint(
        error_new(ERROR_BAD_DATA, "the data access library cannot read %s", what),
        "the dump is damaged, lacks that memory, or is of a process that was only starting");
}
