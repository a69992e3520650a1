#include "lib/spec/runtime_events.h"

enum { KEYWORD_BINDER = 0x4 };
#define KEYWORD_COMPILATION UINT64_C(0x1000000000)
#define KEYWORD_TYPE_LOAD UINT64_C(0x8000000000)
#define INFO LEVEL_INFORMATIONAL

const RuntimeEvent runtime_events[] = {
    {"GC/Start", 1, KEYWORD_GC, INFO},
    {"GC/Stop", 2, KEYWORD_GC, INFO, "GCEnd"},
    {"GC/RestartEEStop", 3, KEYWORD_GC, INFO, "GCRestartEEEnd"},
    {"GC/HeapStats", 4, KEYWORD_GC, INFO},
    {"GC/CreateSegment", 5, KEYWORD_GC, INFO},
    {"GC/FreeSegment", 6, KEYWORD_GC, INFO},
    {"GC/RestartEEStart", 7, KEYWORD_GC, INFO, "GCRestartEEBegin"},
    {"GC/SuspendEEStop", 8, KEYWORD_GC, INFO, "GCSuspendEEEnd"},
    {"GC/SuspendEEStart", 9, KEYWORD_GC, INFO, "GCSuspendEEBegin"},
    {"GC/AllocationTick", 10, KEYWORD_GC, LEVEL_VERBOSE},
    {"GC/FinalizersStop", 13, KEYWORD_GC, INFO, "GCFinalizersEnd"},
    {"GC/FinalizersStart", 14, KEYWORD_GC, INFO, "GCFinalizersBegin"},
    {"GC/Triggered", 35, KEYWORD_GC, INFO},
    {"ThreadPoolWorkerThread/Start", 50, KEYWORD_THREADING, INFO},
    {"ThreadPoolWorkerThread/Stop", 51, KEYWORD_THREADING, INFO},
    {"ThreadPoolWorkerThreadAdjustment/Sample", 54, KEYWORD_THREADING, INFO},
    {"ThreadPoolWorkerThreadAdjustment/Adjustment", 55, KEYWORD_THREADING, INFO},
    {"ThreadPoolWorkerThread/Wait", 57, KEYWORD_THREADING, INFO},
    {"Thread/Creating", 70, KEYWORD_THREADING, INFO},
    {"Thread/Running", 71, KEYWORD_THREADING, INFO},
    {"TypeLoad/Start", 73, KEYWORD_TYPE_LOAD, INFO},
    {"TypeLoad/Stop", 74, KEYWORD_TYPE_LOAD, INFO},
    {"Exception/Start", 80, KEYWORD_EXCEPTION, LEVEL_ERROR, "ExceptionThrown"},
    {"Contention/Start", 81, KEYWORD_CONTENTION, INFO},
    {"Contention/Stop", 91, KEYWORD_CONTENTION, INFO},
    {"Method/LoadVerbose", 143, KEYWORD_JIT, LEVEL_VERBOSE},
    {"Method/UnloadVerbose", 144, KEYWORD_JIT, LEVEL_VERBOSE},
    {"Method/JittingStarted", 145, KEYWORD_JIT, LEVEL_VERBOSE},
    {"Loader/ModuleLoad", 152, KEYWORD_LOADER, INFO, "ModuleLoad"},
    {"Loader/ModuleUnload", 153, KEYWORD_LOADER, INFO, "ModuleUnload"},
    {"Loader/AssemblyLoad", 154, KEYWORD_LOADER, INFO, "AssemblyLoad"},
    {"Loader/AssemblyUnload", 155, KEYWORD_LOADER, INFO, "AssemblyUnload"},
    {"GC/GlobalHeapHistory", 205, KEYWORD_GC, INFO},
    {"ExceptionCatch/Start", 250, KEYWORD_EXCEPTION, INFO},
    {"TieredCompilation/BackgroundJitStart", 283, KEYWORD_COMPILATION, INFO},
    {"TieredCompilation/BackgroundJitStop", 284, KEYWORD_COMPILATION, INFO},
    {"AssemblyLoader/Start", 290, KEYWORD_BINDER, INFO, "AssemblyLoadStart"},
    {"AssemblyLoader/Stop", 291, KEYWORD_BINDER, INFO, "AssemblyLoadStop"},
    {"WaitHandleWait/Start", 301, KEYWORD_WAIT_HANDLE, LEVEL_VERBOSE},
    {"WaitHandleWait/Stop", 302, KEYWORD_WAIT_HANDLE, LEVEL_VERBOSE},
    {0},
};

bool event_names_agree(const char *first, const char *second)
{
    for (;; first++, second++) {
        first += *first == '/';
        second += *second == '/';
        if (g_ascii_tolower(*first) != g_ascii_tolower(*second))
            return false;
        if (!*first)
            return true;
    }
}

const RuntimeEvent *runtime_event_find(const char *name)
{
    guint64 id = 0;
    g_ascii_string_to_unsigned(name, 10, 1, UINT32_MAX, &id, NULL);
    for (const RuntimeEvent *event = runtime_events; event->name; event++)
        if (event->id == id || event_names_agree(event->name, name) ||
            (event->alias && event_names_agree(event->alias, name)))
            return event;
    return NULL;
}
