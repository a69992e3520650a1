#include "agent/tracer/modules.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { MAX_HOLD_MS = 30000, LIST_NEXT = 7 };

/* Never held across a call to the runtime, whose threads come here with locks of their own. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Module **modules;
static _Atomic bool holding;
static uint32_t told;
static uint64_t *late; /* valid while holding */
static _Atomic bool watching;
static _Atomic uint32_t count, released;

/* Keeps modules from being unloaded while they are listed. */
static pthread_mutex_t listing_lock = PTHREAD_MUTEX_INITIALIZER;

/* Futexes, because an unversioned reference gets glibc's oldest condition variables. */
static void await_change(_Atomic uint32_t *word, uint32_t seen, int wait_ms)
{
    struct timespec wait = {wait_ms / 1000, wait_ms % 1000 * 1000000L};
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, seen, &wait);
}

static void announce(_Atomic uint32_t *word, uint32_t value)
{
    *word = value;
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

static void module_free(Module *module)
{
    if (!module)
        return;
    free(module->name);
    free(module->path);
    free(module);
}

static char *copy_utf16(const uint16_t *units)
{
    Name name = {0};
    name_add_utf16(&name, units);
    return strdup(name.bytes);
}

/* A module that is still loading has no assembly yet, and one from memory may have no path. */
static char *find_name(const char *path, uintptr_t assembly)
{
    const char *slash = strrchr(path, '/'), *file = slash ? slash + 1 : path;
    const char *dot = strrchr(file, '.');
    if (*file)
        return strndup(file, dot ? (size_t)(dot - file) : strlen(file));
    uint16_t units[MAX_NAME_UNITS] = {'?'};
    uint32_t length = 0;
    if (assembly)
        CLR_CALL(clr_info, INFO_ASSEMBLY, assembly, MAX_NAME_UNITS, &length, units);
    return copy_utf16(units);
}

/* NULL for code that was made at run time, which cannot be recompiled. */
static Module *describe(ModuleId id)
{
    uint16_t units[MAX_NAME_UNITS] = {0};
    uint32_t length = 0, flags = clr_module_flags(id);
    uintptr_t assembly = 0;
    Module *module = flags & MODULE_DYNAMIC ? NULL : calloc(1, sizeof(*module));
    if (!module)
        return NULL;
    if (CLR_CALL(clr_info, INFO_MODULE, id, NULL, MAX_NAME_UNITS, &length, units, &assembly) != 0)
        assembly = 0;
    *module = (Module){id, flags, .path = copy_utf16(units)};
    module->name = module->path ? find_name(module->path, assembly) : NULL;
    if (module->name)
        return module;
    module_free(module);
    return NULL;
}

static uint32_t find_locked(ModuleId id)
{
    for (uint32_t i = 0; i < count; i++)
        if (modules[i]->id == id && !modules[i]->unloaded)
            return i + 1;
    return 0;
}

/* Gives the number that the loading thread is to wait for, or 0. */
static uint32_t add(ModuleId id)
{
    Module *module = describe(id);
    uint32_t number = 0;
    pthread_mutex_lock(&lock);
    if (module && modules && count < TRACER_MAX_MODULES && !find_locked(id)) {
        modules[count] = module;
        module = NULL;
        announce(&count, count + 1);
        number = holding ? count : 0;
    }
    pthread_mutex_unlock(&lock);
    module_free(module);
    return number;
}

void modules_watch(bool holds, uint64_t *late_count)
{
    pthread_mutex_lock(&lock);
    modules = calloc(TRACER_MAX_MODULES, sizeof(Module *));
    holding = holds;
    told = 0;
    late = late_count;
    watching = true;
    if (holds)
        released = 0;
    pthread_mutex_unlock(&lock);
}

void modules_add_present(void)
{
    pthread_mutex_lock(&listing_lock);
    AUTO_CLR list = NULL;
    CLR_CALL(clr_info, INFO_LIST_MODULES, &list);
    ModuleId id = 0;
    while (list && CLR_CALL(list, LIST_NEXT, 1, &id, NULL) == 0)
        add(id);
    pthread_mutex_unlock(&listing_lock);
}

void modules_forget(void)
{
    pthread_mutex_lock(&lock);
    watching = holding = false;
    for (uint32_t i = 0; i < count; i++)
        module_free(modules[i]);
    free((void *)modules);
    modules = NULL;
    count = 0;
    announce(&released, UINT32_MAX);
    pthread_mutex_unlock(&lock);
}

uint32_t modules_next(int wait_ms)
{
    if (holding)
        announce(&released, told);
    await_change(&count, told, wait_ms);
    return told < count ? ++told : 0;
}

Module *modules_get(uint32_t number)
{
    return number > 0 && number <= count ? modules[number - 1] : NULL;
}

bool modules_has_chosen(ModuleId id)
{
    pthread_mutex_lock(&lock);
    uint32_t number = find_locked(id);
    bool has_chosen = number && modules[number - 1]->has_chosen;
    pthread_mutex_unlock(&lock);
    return has_chosen;
}

void modules_on_loaded(ModuleId id)
{
    uint32_t number = watching ? add(id) : 0;
    int64_t deadline_ms = clock_now_ms() + MAX_HOLD_MS;
    for (uint32_t seen; (seen = released) < number;) {
        int64_t left_ms = deadline_ms - clock_now_ms();
        if (left_ms <= 0) { /* an agent that is stuck gets no second chance to hold things up */
            pthread_mutex_lock(&lock);
            if (holding)
                ++*late;
            holding = false;
            pthread_mutex_unlock(&lock);
            return;
        }
        await_change(&released, seen, (int)left_ms);
    }
}

void modules_on_unloading(ModuleId id)
{
    pthread_mutex_lock(&listing_lock);
    pthread_mutex_lock(&lock);
    uint32_t number = find_locked(id);
    if (number)
        modules[number - 1]->unloaded = true;
    pthread_mutex_unlock(&lock);
    pthread_mutex_unlock(&listing_lock);
}
