using Microsoft.Diagnostics.Tracing;
using Microsoft.Diagnostics.Tracing.Analysis;

// What TraceEvent's GCStats and JITStats make of a nettrace.
static class RuntimeFigures
{
    public static object Read(string path)
    {
        using var source = new EventPipeEventSource(path);
        source.NeedLoadedDotNetRuntimes();
        var exceptions = new Dictionary<string, int>();
        source.Clr.ExceptionStart += thrown =>
            exceptions[thrown.ExceptionType] = exceptions.GetValueOrDefault(thrown.ExceptionType) + 1;
        source.Process();

        var runtime = source.Processes().Select(process => process.LoadedDotNetRuntime()).Single(found => found != null);
        var collections = runtime.GC.GCs.Where(gc => gc.IsComplete).Select(gc => new
        {
            number = gc.Number,
            generation = gc.Generation,
            type = gc.Type.ToString(),
            pause_ms = gc.PauseDurationMSec,
            heap_after = gc.HeapStats.TotalHeapSize,
        });
        return new { collections, methods = runtime.JIT.Stats().Count, exceptions };
    }
}
