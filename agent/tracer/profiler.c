/* The library's entry point, and the object through which the runtime tells it what happens. */
#include <stdlib.h>
#include <string.h>

#include "agent/tracer/rejit.h"
#include "agent/tracer/service.h"
#include "agent/tracer/tree.h"

/* Positions in ICorProfilerCallback4. */
enum {
    ON_INITIALIZE = 3,
    ON_SHUTDOWN = 4,
    ON_MODULE_LOADED = 14,
    ON_MODULE_UNLOADING = 15,
    ON_PRECOMPILED_SEARCH = 25,
    ON_INLINING = 28,
    ON_UNWINDING = 62,
    ON_UNWOUND = 63,
    ON_CAUGHT = 66,
    ON_ATTACH = 80,
    ON_ATTACHED = 81,
    ON_RECOMPILING = 84,
    ON_RECOMPILE_FAILURE = 86,
    CALLBACK_COUNT = 89,
};

static const Guid info_id = {
    0x2f1b5152, 0xc869, 0x40c9, {0xaa, 0x5f, 0x3a, 0xbe, 0x02, 0x6b, 0xd7, 0x20}};

/* IUnknown, and ICorProfilerCallback 1 to 4. */
static const Guid callback_ids[] = {
    {0x00000000, 0x0000, 0x0000, {0xc0, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x46}},
    {0x176fbed1, 0xa55c, 0x4796, {0x98, 0xca, 0xa9, 0xda, 0x0e, 0xf8, 0x83, 0xe7}},
    {0x8a8cc829, 0xccf2, 0x49fe, {0xbb, 0xae, 0x0f, 0x02, 0x22, 0x28, 0x07, 0x1a}},
    {0x4fd2ed52, 0x7731, 0x4b8d, {0x94, 0x69, 0x03, 0xd2, 0xcc, 0x30, 0x86, 0xc5}},
    {0x7b63b2e3, 0x107d, 0x4d48, {0xb2, 0xf6, 0xf6, 0x1e, 0x22, 0x94, 0x70, 0xd2}},
};

static Result ignore(void)
{
    return 0;
}

/* Both objects are static, so nothing counts references. */
static uint32_t count_references(void)
{
    return 1;
}

static Result query_callbacks(ClrObject *self, const Guid *wanted, ClrObject **ret)
{
    *ret = NULL;
    for (size_t i = 0; i < sizeof(callback_ids) / sizeof(*callback_ids); i++)
        if (memcmp(wanted, &callback_ids[i], sizeof(*wanted)) == 0)
            *ret = self;
    return *ret ? 0 : RESULT_NO_INTERFACE;
}

static bool set_up(ClrObject *info, uint32_t events, const char *directory)
{
    return CLR_CALL(info, OBJECT_QUERY, &info_id, &clr_info) == 0 &&
           CLR_CALL(clr_info, INFO_SET_EVENTS, events, 0) == 0 && service_listen(directory);
}

/* A failure makes the runtime unload the library, so none may follow the start of a thread. */
static Result on_initialize(ClrObject *self, ClrObject *info)
{
    const char *directory = getenv("TMPDIR");
    if (!set_up(info, EVENTS_AT_START_UP, directory && *directory ? directory : "/tmp"))
        return RESULT_FAILED;
    service_greet();
    service_start();
    return 0;
}

static Result on_attach(ClrObject *self, ClrObject *info, const char *directory, uint32_t bytes)
{
    bool is_text = bytes && !directory[bytes - 1];
    return is_text && set_up(info, EVENTS_AFTER_ATTACH, directory) ? 0 : RESULT_FAILED;
}

static Result on_attached(ClrObject *self)
{
    service_start();
    return 0;
}

static Result on_shutdown(ClrObject *self)
{
    service_shut_down();
    return 0;
}

static Result on_module_loaded(ClrObject *self, ModuleId module, Result result)
{
    if (result >= 0)
        modules_on_loaded(module);
    return 0;
}

static Result on_module_unloading(ClrObject *self, ModuleId module)
{
    modules_on_unloading(module);
    return 0;
}

/*
 * Precompiled code has no hooks, and may have any method of its module inlined. A request to
 * recompile the inliners overlooks a module that is still loading, as those of a launch all are.
 */
static Result on_precompiled_search(ClrObject *self, FunctionId function, int32_t *ret_used)
{
    ModuleId module = 0;
    CLR_CALL(clr_info, INFO_FUNCTION, function, NULL, &module, NULL);
    *ret_used = !modules_has_chosen(module);
    return 0;
}

static Result on_inlining(ClrObject *self, FunctionId caller, FunctionId callee, int32_t *ret_done)
{
    *ret_done = tree_allows_inlining(callee);
    return 0;
}

static Result on_unwinding(ClrObject *self, FunctionId function)
{
    tree_on_unwinding(function);
    return 0;
}

static Result on_unwound(ClrObject *self)
{
    tree_on_unwound();
    return 0;
}

static Result on_caught(ClrObject *self, FunctionId function)
{
    tree_on_caught(function);
    return 0;
}

static Result on_recompiling(ClrObject *self, ModuleId module, Token method, ClrObject *control)
{
    if (rejit_on_compiling(module, method, control))
        service_wake();
    return 0;
}

static Result on_recompile_failure(ClrObject *self, ModuleId module, Token method)
{
    rejit_on_failure(module, method);
    return 0;
}

static ClrMethod callback_methods[CALLBACK_COUNT] = {
    (ClrMethod)query_callbacks,
    (ClrMethod)count_references,
    (ClrMethod)count_references,
    [ON_INITIALIZE] = (ClrMethod)on_initialize,
    [ON_SHUTDOWN] = (ClrMethod)on_shutdown,
    [ON_MODULE_LOADED] = (ClrMethod)on_module_loaded,
    [ON_MODULE_UNLOADING] = (ClrMethod)on_module_unloading,
    [ON_PRECOMPILED_SEARCH] = (ClrMethod)on_precompiled_search,
    [ON_INLINING] = (ClrMethod)on_inlining,
    [ON_UNWINDING] = (ClrMethod)on_unwinding,
    [ON_UNWOUND] = (ClrMethod)on_unwound,
    [ON_CAUGHT] = (ClrMethod)on_caught,
    [ON_ATTACH] = (ClrMethod)on_attach,
    [ON_ATTACHED] = (ClrMethod)on_attached,
    [ON_RECOMPILING] = (ClrMethod)on_recompiling,
    [ON_RECOMPILE_FAILURE] = (ClrMethod)on_recompile_failure,
};

static Result create_callbacks(ClrObject *factory, void *outer, const Guid *wanted, ClrObject **ret)
{
    static ClrObject callbacks = {callback_methods};
    for (int i = 0; i < CALLBACK_COUNT; i++)
        callback_methods[i] = callback_methods[i] ?: (ClrMethod)ignore;
    return query_callbacks(&callbacks, wanted, ret);
}

static Result query_factory(ClrObject *self, const Guid *wanted, ClrObject **ret)
{
    *ret = self;
    return 0;
}

__attribute__((visibility("default"))) Result
DllGetClassObject(const Guid *class, const Guid *wanted, ClrObject **ret);

Result DllGetClassObject(const Guid *class, const Guid *wanted, ClrObject **ret)
{
    static const ClrMethod methods[] = {(ClrMethod)query_factory, (ClrMethod)count_references,
                                        (ClrMethod)count_references, (ClrMethod)create_callbacks,
                                        (ClrMethod)ignore};
    static ClrObject factory = {methods};
    *ret = memcmp(class, &tracer_class_id, sizeof(*class)) == 0 ? &factory : NULL;
    return *ret ? 0 : RESULT_NO_INTERFACE;
}
