// usage: TraceStacks FILE
// Opens a nettrace as PerfView does. Prints, as JSON, how many CPU samples have each stack, which
// is spelled root first, with the frames between line breaks.
using System.Text.Json;
using Microsoft.Diagnostics.Tracing.Etlx;

using var log = new TraceLog(TraceLog.CreateFromEventPipeDataFile(args[0]));
var counts = new Dictionary<string, int>();
foreach (var sample in log.Events)
{
    if (sample.ProviderName != "Universal.Events" || sample.EventName != "cpu")
        continue;
    var frames = new List<string>();
    for (var stack = sample.CallStack(); stack != null; stack = stack.Caller)
        frames.Insert(0, stack.CodeAddress.FullMethodName is { Length: > 0 } name ? name : "?");
    string key = string.Join("\n", frames);
    counts[key] = counts.GetValueOrDefault(key) + 1;
}
Console.WriteLine(JsonSerializer.Serialize(new { lost = log.EventsLost, stacks = counts }));
