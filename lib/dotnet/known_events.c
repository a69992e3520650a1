#include "lib/dotnet/known_events.h"

#include "lib/dotnet/agent_events.h"
#include "lib/dotnet/code_events.h"
#include "lib/dotnet/kernel_events.h"
#include "lib/spec/catalogue.h"

const char *const gc_reasons[] = {
    "AllocSmall",
    "Induced",
    "LowMemory",
    "Empty",
    "AllocLarge",
    "OutOfSpaceSOH",
    "OutOfSpaceLOH",
    "InducedNotForced",
    "Internal",
    "InducedLowMemory",
    "InducedCompacting",
    "LowMemoryHost",
    "PMFullGC",
    "LowMemoryHostBlocking",
    "BgcTuningSOH",
    "BgcTuningLOH",
    "BgcStepping",
    "InducedAggressive",
    NULL,
};
static const char *const gc_types[] = {"NonConcurrentGC", "BackgroundGC", "ForegroundGC", NULL};

static const char *const suspend_reasons[] = {
    "SuspendOther",
    "SuspendForGC",
    "SuspendForAppDomainShutdown",
    "SuspendForCodePitching",
    "SuspendForShutdown",
    "SuspendForDebugger",
    "SuspendForGCPrep",
    "SuspendForDebuggerSweep",
    NULL,
};
static const char *const heap_kinds[] = {"Small", "Large", "Pinned", NULL};
static const char *const sample_types[] = {"Error", "External", "Managed", NULL};
static const char *const pool_reasons[] = {
    "Warmup",      "Initializing", "RandomMove",     "ClimbingMove",        "ChangePoint",
    "Stabilizing", "Starvation",   "ThreadTimedOut", "CooperativeBlocking", NULL,
};

const LayoutType layout_types[] = {
    {"u8", FIELD_UINT_8},
    {"u16", FIELD_UINT_16},
    {"u32", FIELD_UINT_32},
    {"u64", FIELD_UINT_64},
    {"var", FIELD_VARUINT},
    {"x32", FIELD_HEX_32},
    {"x64", FIELD_HEX_64},
    {"ptr", FIELD_POINTER},
    {"f64", FIELD_DOUBLE},
    {"bool", FIELD_BOOLEAN},
    {"guid", FIELD_GUID},
    {"str", FIELD_UTF16_TEXT},
    {"utf8", FIELD_UTF8_TEXT},
    {"gc-reason", FIELD_UINT_32, gc_reasons},
    {"gc-type", FIELD_UINT_32, gc_types},
    {"suspend-reason", FIELD_UINT_32, suspend_reasons},
    {"heap-kind", FIELD_UINT_32, heap_kinds},
    {"sample-type", FIELD_UINT_32, sample_types},
    {"pool-reason", FIELD_UINT_32, pool_reasons},
};

#define RUNTIME PROVIDER_RUNTIME
#define RUNDOWN PROVIDER_RUNDOWN
#define SYSTEM UNIVERSAL_SYSTEM

#define CLR "ClrInstanceID:u16"
#define METHOD                                                                                     \
    "MethodID:x64 ModuleID:x64 MethodStartAddress:x64 MethodSize MethodToken:x32 MethodFlags:x32 "
#define METHOD_NAME "MethodNamespace:str MethodName:str MethodSignature:str "
#define BRIEF_METHOD METHOD CLR " ReJITID:u64"
#define NAMED_METHOD METHOD METHOD_NAME CLR " ReJITID:u64"
#define MODULE                                                                                     \
    "ModuleID:x64 AssemblyID:x64 ModuleFlags:x32 Reserved1 ModuleILPath:str "                      \
    "ModuleNativePath:str " CLR                                                                    \
    " ManagedPdbSignature:guid ManagedPdbAge ManagedPdbBuildPath:str NativePdbSignature:guid "     \
    "NativePdbAge NativePdbBuildPath:str NativeBuildId:str"
#define DOMAIN_MODULE                                                                              \
    "ModuleID:x64 AssemblyID:x64 AppDomainID:x64 ModuleFlags:x32 Reserved1 ModuleILPath:str "      \
    "ModuleNativePath:str " CLR
#define ASSEMBLY                                                                                   \
    "AssemblyID:x64 AppDomainID:x64 BindingID:x64 AssemblyFlags:x32 "                              \
    "FullyQualifiedAssemblyName:str " CLR
#define DOMAIN "AppDomainID:x64 AppDomainFlags:x32 AppDomainName:str AppDomainIndex " CLR
#define IL_MAP "MethodID:x64 ReJITID:u64 MethodExtent:u8 CountOfMapEntries:u16"
#define RUNTIME_VERSION                                                                            \
    CLR " Sku:u16 BclMajorVersion:u16 BclMinorVersion:u16 BclBuildNumber:u16 BclQfeNumber:u16 "    \
        "VMMajorVersion:u16 VMMinorVersion:u16 VMBuildNumber:u16 VMQfeNumber:u16 "                 \
        "StartupFlags:x32 StartupMode:u8 CommandLine:str ComObjectGuid:guid RuntimeDllPath:str"
#define WORKERS "ActiveWorkerThreadCount RetiredWorkerThreadCount " CLR
#define HANDLER "EntryEIP:x64 MethodID:x64 MethodName:str " CLR
#define ALLOCATION "Address:ptr TypeID:ptr ObjectCountForTypeSample TotalSizeForTypeSample:u64 " CLR
#define BULK "Index Count " CLR
#define PROCESS "NamespaceId:var Name:utf8 NamespaceName:utf8"

const KnownEvent known_events[] = {
    {RUNTIME, 1, "GC/Start", MEANS_GC_START,
     "Count Depth Reason:gc-reason Type:gc-type " CLR " ClientSequenceNumber:u64"},
    {RUNTIME, 2, "GC/Stop", MEANS_GC_END, "Count Depth " CLR},
    {RUNTIME, 3, "GC/RestartEEStop", MEANS_RESTART_END, CLR},
    {RUNTIME, 4, "GC/HeapStats", MEANS_GC_HEAP_SIZES,
     "GenerationSize0:u64 TotalPromotedSize0:u64 GenerationSize1:u64 TotalPromotedSize1:u64 "
     "GenerationSize2:u64 TotalPromotedSize2:u64 GenerationSize3:u64 TotalPromotedSize3:u64 "
     "FinalizationPromotedSize:u64 FinalizationPromotedCount:u64 PinnedObjectCount SinkBlockCount "
     "GCHandleCount " CLR " GenerationSize4:u64 TotalPromotedSize4:u64"},
    {RUNTIME, 5, "GC/CreateSegment", 0, "Address:x64 Size:u64 Type " CLR},
    {RUNTIME, 6, "GC/FreeSegment", 0, "Address:x64 " CLR},
    {RUNTIME, 7, "GC/RestartEEStart", MEANS_RESTART_BEGIN, CLR},
    {RUNTIME, 8, "GC/SuspendEEStop", MEANS_SUSPEND_END, CLR},
    {RUNTIME, 9, "GC/SuspendEEStart", MEANS_SUSPEND_BEGIN, "Reason:suspend-reason Count " CLR},
    {RUNTIME, 10, "GC/AllocationTick", MEANS_ALLOCATION_TICK,
     "AllocationAmount AllocationKind:heap-kind " CLR
     " AllocationAmount64:u64 TypeID:ptr TypeName:str HeapIndex Address:ptr ObjectSize:u64"},
    {RUNTIME, 11, "GC/CreateConcurrentThread", 0, CLR},
    {RUNTIME, 12, "GC/TerminateConcurrentThread", 0, CLR},
    {RUNTIME, 13, "GC/FinalizersStop", 0, "Count " CLR},
    {RUNTIME, 14, "GC/FinalizersStart", 0, CLR},
    {RUNTIME, 15, "Type/BulkType", MEANS_TYPE_NAMES, "Count " CLR},
    {RUNTIME, 16, "GC/BulkRootEdge", 0, BULK},
    {RUNTIME, 17, "GC/BulkRootConditionalWeakTableElementEdge", 0, BULK},
    {RUNTIME, 18, "GC/BulkNode", 0, BULK},
    {RUNTIME, 19, "GC/BulkEdge", 0, BULK},
    {RUNTIME, 20, "GC/SampledObjectAllocation", MEANS_ALLOCATION, ALLOCATION},
    {RUNTIME, 21, "GC/BulkSurvivingObjectRanges", 0, BULK},
    {RUNTIME, 22, "GC/BulkMovedObjectRanges", 0, BULK},
    {RUNTIME, 23, "GC/GenerationRange", 0,
     "Generation:u8 RangeStart:ptr RangeUsedLength:u64 RangeReservedLength:u64 " CLR},
    {RUNTIME, 29, "GC/FinalizeObject", 0, "TypeID:ptr ObjectID:ptr " CLR},
    {RUNTIME, 30, "GC/SetGCHandle", 0,
     "HandleID:ptr ObjectID:ptr Kind Generation AppDomainID:x64 " CLR},
    {RUNTIME, 31, "GC/DestroyGCHandle", 0, "HandleID:ptr " CLR},
    {RUNTIME, 32, "GC/SampledObjectAllocation", MEANS_ALLOCATION, ALLOCATION},
    {RUNTIME, 33, "GC/PinObjectAtGCTime", 0,
     "HandleID:ptr ObjectID:ptr ObjectSize:u64 TypeName:str " CLR},
    {RUNTIME, 35, "GC/Triggered", 0, "Reason:gc-reason " CLR},
    {RUNTIME, 38, "GC/BulkRootStaticVar", 0, "Count AppDomainID:x64 " CLR},
    {RUNTIME, 39, "GC/DynamicEvent", 0, "Name:str DataSize"},
    {RUNTIME, 50, "ThreadPoolWorkerThread/Start", 0, WORKERS},
    {RUNTIME, 51, "ThreadPoolWorkerThread/Stop", 0, WORKERS},
    {RUNTIME, 54, "ThreadPoolWorkerThreadAdjustment/Sample", 0, "Throughput:f64 " CLR},
    {RUNTIME, 55, "ThreadPoolWorkerThreadAdjustment/Adjustment", 0,
     "AverageThroughput:f64 NewWorkerThreadCount Reason:pool-reason " CLR},
    {RUNTIME, 56, "ThreadPoolWorkerThreadAdjustment/Stats", 0,
     "Duration:f64 Throughput:f64 ThreadWave:f64 ThroughputWave:f64 ThroughputErrorEstimate:f64 "
     "AverageThroughputErrorEstimate:f64 ThroughputRatio:f64 Confidence:f64 NewControlSetting:f64 "
     "NewThreadWaveMagnitude:u16 " CLR},
    {RUNTIME, 57, "ThreadPoolWorkerThread/Wait", 0, WORKERS},
    {RUNTIME, 58, "Thread/YieldProcessorMeasurement", 0,
     CLR " NsPerYield:f64 EstablishedNsPerYield:f64"},
    {RUNTIME, 59, "ThreadPoolMinMaxThreads", 0,
     "MinWorkerThreads:u16 MaxWorkerThreads:u16 MinIOCompletionThreads:u16 "
     "MaxIOCompletionThreads:u16 " CLR},
    {RUNTIME, 61, "ThreadPool/Enqueue", 0, "WorkID:ptr " CLR},
    {RUNTIME, 62, "ThreadPool/Dequeue", 0, "WorkID:ptr " CLR},
    {RUNTIME, 70, "Thread/Creating", 0, "ID:ptr " CLR},
    {RUNTIME, 71, "Thread/Running", 0, "ID:ptr " CLR},
    {RUNTIME, 72, "Method/MethodDetails", MEANS_BOOKKEEPING,
     "MethodID:x64 TypeID:x64 MethodToken:x32 TypeParameterCount LoaderModuleID:x64"},
    {RUNTIME, 73, "TypeLoad/Start", 0, "TypeLoadStartID " CLR},
    {RUNTIME, 74, "TypeLoad/Stop", 0,
     "TypeLoadStartID " CLR " LoadLevel:u16 TypeID:x64 TypeName:str"},
    {RUNTIME, 80, "Exception/Start", MEANS_EXCEPTION,
     "ExceptionType:str ExceptionMessage:str ExceptionEIP:ptr ExceptionHRESULT:x32 "
     "ExceptionFlags:u16 " CLR},
    {RUNTIME, 81, "Contention/Start", MEANS_LOCK_START,
     "ContentionFlags:u8 " CLR " LockID:ptr AssociatedObjectID:ptr LockOwnerThreadID:u64"},
    {RUNTIME, 85, "AppDomainResourceManagement/ThreadCreated", 0,
     "ManagedThreadID:x64 AppDomainID:x64 Flags:x32 ManagedThreadIndex OSThreadID " CLR},
    {RUNTIME, 86, "AppDomainResourceManagement/ThreadTerminated", 0,
     "ManagedThreadID:x64 AppDomainID:x64 " CLR},
    {RUNTIME, 88, "ILStub/StubGenerated", 0,
     CLR " ModuleID:x64 StubMethodID:x64 StubFlags:x32 ManagedInteropMethodToken:x32 "
         "ManagedInteropMethodNamespace:str ManagedInteropMethodName:str "
         "ManagedInteropMethodSignature:str NativeMethodSignature:str StubMethodSignature:str "
         "StubMethodILCode:str"},
    {RUNTIME, 90, "Contention/LockCreated", 0, "LockID:ptr AssociatedObjectID:ptr " CLR},
    {RUNTIME, 91, "Contention/Stop", MEANS_LOCK_STOP, "ContentionFlags:u8 " CLR " DurationNs:f64"},
    {RUNTIME, 141, "Method/Load", MEANS_METHOD_LOAD, BRIEF_METHOD},
    {RUNTIME, 142, "Method/Unload", 0, BRIEF_METHOD},
    {RUNTIME, 143, "Method/LoadVerbose", MEANS_METHOD_LOAD, NAMED_METHOD},
    {RUNTIME, 144, "Method/UnloadVerbose", 0, NAMED_METHOD},
    {RUNTIME, 145, "Method/JittingStarted", MEANS_JIT_START,
     "MethodID:x64 ModuleID:x64 MethodToken:x32 MethodILSize " METHOD_NAME CLR},
    {RUNTIME, 146, "Method/MemoryAllocatedForJitCode", MEANS_BOOKKEEPING,
     "MethodID:x64 ModuleID:x64 JitHotCodeRequestSize:u64 JitRODataRequestSize:u64 "
     "AllocatedSizeForJitCode:u64 JitAllocFlag " CLR},
    {RUNTIME, 151, "Loader/DomainModuleLoad", 0, DOMAIN_MODULE},
    {RUNTIME, 152, "Loader/ModuleLoad", 0, MODULE},
    {RUNTIME, 153, "Loader/ModuleUnload", 0, MODULE},
    {RUNTIME, 154, "Loader/AssemblyLoad", 0, ASSEMBLY},
    {RUNTIME, 155, "Loader/AssemblyUnload", 0, ASSEMBLY},
    {RUNTIME, 156, "Loader/AppDomainLoad", 0, DOMAIN},
    {RUNTIME, 157, "Loader/AppDomainUnload", 0, DOMAIN},
    {RUNTIME, 159, "Method/R2RGetEntryPoint", 0, "MethodID:x64 " METHOD_NAME "EntryPoint:x64 " CLR},
    {RUNTIME, 160, "Method/R2RGetEntryPointStart", 0, "MethodID:x64 " CLR},
    {RUNTIME, 187, "Runtime/Start", 0, RUNTIME_VERSION},
    {RUNTIME, 190, "Method/ILToNativeMap", MEANS_BOOKKEEPING, IL_MAP},
    {RUNTIME, 200, "GC/IncreaseMemoryPressure", 0, "BytesAllocated:u64 " CLR},
    {RUNTIME, 201, "GC/DecreaseMemoryPressure", 0, "BytesFreed:u64 " CLR},
    {RUNTIME, 202, "GC/MarkWithType", 0, "HeapNum " CLR " Type Promoted:u64"},
    {RUNTIME, 203, "GC/Join", 0, "Heap JoinTime JoinType " CLR " JoinID"},
    {RUNTIME, 204, "GC/PerHeapHistory", MEANS_GC_HEAP_HISTORY,
     CLR " FreeListAllocated:ptr FreeListRejected:ptr EndOfSegAllocated:ptr CondemnedAllocated:ptr "
         "PinnedAllocated:ptr PinnedAllocatedAdvance:ptr RunningFreeListEfficiency "
         "CondemnReasons0:x32 CondemnReasons1:x32 CompactMechanisms:x32 ExpandMechanisms:x32 "
         "HeapIndex ExtraGen0Commit:ptr Count"},
    {RUNTIME, 205, "GC/GlobalHeapHistory", 0,
     "FinalYoungestDesired:u64 NumHeaps CondemnedGeneration Gen0ReductionCount Reason:gc-reason "
     "GlobalMechanisms:x32 " CLR
     " PauseMode MemoryPressure CondemnReasons0:x32 CondemnReasons1:x32 Count"},
    {RUNTIME, 208, "GC/LOHCompact", 0, CLR " Count:u16"},
    {RUNTIME, 209, "GC/FitBucketInfo", 0, CLR " BucketKind:u16 TotalSize:u64 Count:u16"},
    {RUNTIME, 250, "ExceptionCatch/Start", 0, HANDLER},
    {RUNTIME, 251, "ExceptionCatch/Stop", 0, ""},
    {RUNTIME, 252, "ExceptionFinally/Start", 0, HANDLER},
    {RUNTIME, 253, "ExceptionFinally/Stop", 0, ""},
    {RUNTIME, 254, "ExceptionFilter/Start", 0, HANDLER},
    {RUNTIME, 255, "ExceptionFilter/Stop", 0, ""},
    {RUNTIME, 256, "Exception/Stop", 0, ""},
    {RUNTIME, 280, "TieredCompilation/Settings", 0, CLR " Flags:x32"},
    {RUNTIME, 281, "TieredCompilation/Pause", 0, CLR},
    {RUNTIME, 282, "TieredCompilation/Resume", 0, CLR " NewMethodCount"},
    {RUNTIME, 283, "TieredCompilation/BackgroundJitStart", 0, CLR " PendingMethodCount"},
    {RUNTIME, 284, "TieredCompilation/BackgroundJitStop", 0,
     CLR " PendingMethodCount JittedMethodCount"},
    {RUNTIME, 290, "AssemblyLoader/Start", 0,
     CLR " AssemblyName:str AssemblyPath:str RequestingAssembly:str AssemblyLoadContext:str "
         "RequestingAssemblyLoadContext:str"},
    {RUNTIME, 291, "AssemblyLoader/Stop", 0,
     CLR " AssemblyName:str AssemblyPath:str RequestingAssembly:str AssemblyLoadContext:str "
         "RequestingAssemblyLoadContext:str Success:bool ResultAssemblyName:str "
         "ResultAssemblyPath:str Cached:bool"},
    {RUNTIME, 292, "AssemblyLoader/ResolutionAttempted", 0,
     CLR " AssemblyName:str Stage:u16 AssemblyLoadContext:str Result:u16 ResultAssemblyName:str "
         "ResultAssemblyPath:str ErrorMessage:str"},
    {RUNTIME, 296, "AssemblyLoader/KnownPathProbed", 0, CLR " FilePath:str Source:u16 Result:x32"},
    {RUNTIME, 301, "WaitHandleWait/Start", MEANS_HANDLE_WAIT_START,
     "WaitSource:u8 AssociatedObjectID:ptr " CLR},
    {RUNTIME, 302, "WaitHandleWait/Stop", MEANS_HANDLE_WAIT_STOP, CLR},
    {RUNTIME, 303, "GC/AllocationSampled", MEANS_ALLOCATION_SAMPLE,
     "AllocationKind:heap-kind " CLR
     " TypeID:ptr TypeName:str Address:ptr ObjectSize:u64 SampledByteOffset:u64"},

    {RUNDOWN, 10, "GC/Settings", MEANS_BOOKKEEPING,
     "HardLimit:u64 LOHThreshold:u64 PhysicalMemoryConfig:u64 Gen0MinBudgetConfig:u64 "
     "Gen0MaxBudgetConfig:u64 HighMemPercentConfig BitSettings:x32 " CLR},
    {RUNDOWN, 143, "Method/DCStartVerbose", MEANS_BOOKKEEPING, NAMED_METHOD},
    {RUNDOWN, 144, "Method/DCStopVerbose", MEANS_BOOKKEEPING, NAMED_METHOD},
    {RUNDOWN, 146, "Method/DCStopComplete", MEANS_BOOKKEEPING, CLR},
    {RUNDOWN, 148, "Method/DCStopInit", MEANS_BOOKKEEPING, CLR},
    {RUNDOWN, 150, "Method/ILToNativeMapDCStop", MEANS_BOOKKEEPING, IL_MAP},
    {RUNDOWN, 152, "Loader/DomainModuleDCStop", MEANS_BOOKKEEPING, DOMAIN_MODULE},
    {RUNDOWN, 153, "Loader/ModuleDCStart", MEANS_BOOKKEEPING, MODULE},
    {RUNDOWN, 154, "Loader/ModuleDCStop", MEANS_BOOKKEEPING, MODULE},
    {RUNDOWN, 156, "Loader/AssemblyDCStop", MEANS_BOOKKEEPING, ASSEMBLY},
    {RUNDOWN, 158, "Loader/AppDomainDCStop", MEANS_BOOKKEEPING, DOMAIN},
    {RUNDOWN, 187, "Runtime/Start", MEANS_BOOKKEEPING, RUNTIME_VERSION},
    {RUNDOWN, 300, "ExecutionCheckpoint", MEANS_BOOKKEEPING, CLR " Name:str Timestamp:u64"},
    {RUNDOWN, ANY_ID, NULL, MEANS_BOOKKEEPING},
    {PROVIDER_SAMPLER, 0, "Thread/Sample", MEANS_BOOKKEEPING, "Type:sample-type"},

    /* The definitions that this provider's usual writer gives have a type of its own for text. */
    {SYSTEM, ANY_ID, "ExistingProcess", MEANS_BOOKKEEPING, PROCESS},
    {SYSTEM, ANY_ID, "ProcessCreate", 0, PROCESS},
    {SYSTEM, ANY_ID, "ProcessMapping", MEANS_BOOKKEEPING,
     "Id:var StartAddress:var EndAddress:var FileOffset:var FileName:utf8 MetadataId:var"},
    {SYSTEM, ANY_ID, "ProcessSymbol", MEANS_BOOKKEEPING,
     "Id:var MappingId:var StartAddress:var EndAddress:var Name:utf8"},
    {SYSTEM, ANY_ID, "ProcessMappingMetadata", MEANS_BOOKKEEPING,
     "Id:var SymbolMetadata:utf8 VersionMetadata:utf8"},
    {UNIVERSAL_EVENTS, ANY_ID, "cpu", MEANS_BOOKKEEPING, "Value:var"},
    {UNIVERSAL_EVENTS, ANY_ID, "cswitch", MEANS_BOOKKEEPING, "Value:var Runnable:var"},

    {PROVIDER_TASKS, ANY_ID, "TaskScheduled", MEANS_TASK_SCHEDULED},
    {PROVIDER_TASKS, ANY_ID, "TaskStarted", MEANS_TASK_STARTED},
    {PROVIDER_TASKS, ANY_ID, "TaskCompleted", MEANS_TASK_COMPLETED},
    {PROVIDER_TASKS, ANY_ID, "TaskWaitBegin", MEANS_AWAIT_BEGIN},
    {PROVIDER_TASKS, ANY_ID, "TaskWaitEnd", MEANS_AWAIT_END},
    {PROVIDER_TASKS, ANY_ID, "AwaitTaskContinuationScheduled", MEANS_YIELD_BEGIN},
    {PROVIDER_TASKS, ANY_ID, "TaskWaitContinuationStarted", MEANS_YIELD_END},
    {PROVIDER_TASKS, ANY_ID, "TaskWaitContinuationComplete", MEANS_CONTINUATION_END},
    {PROVIDER_HOSTING, ANY_ID, "RequestStart", MEANS_REQUEST_START},
    {PROVIDER_HOSTING, ANY_ID, "RequestStop", MEANS_REQUEST_STOP},
    {PROVIDER_LOGGING, ANY_ID, "FormattedMessage", MEANS_LOG},
    {PROVIDER_METRICS, ANY_ID, NULL, MEANS_METER},
    {AGENT_PROVIDER, ANY_ID, AGENT_EVENT_DEBUG_OUTPUT, MEANS_DEBUG_OUTPUT},
    {AGENT_PROVIDER, ANY_ID, AGENT_EVENT_PROC_COUNTERS, MEANS_PROC_COUNTERS},
    {AGENT_PROVIDER, ANY_ID, NULL, MEANS_BOOKKEEPING},
    {PROVIDER_EVENTPIPE, ANY_ID, "ProcessInfo", MEANS_BOOKKEEPING},
    {NULL, ANY_ID, "EventCounters", MEANS_EVENT_COUNTER},
    {NULL, ANY_ID, NULL, MEANS_NOTHING},
};
