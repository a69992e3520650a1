// A site that gets into each kind of trouble on command. It prints "ready", and then answers each
// line of its input, `COMMAND [ARGUMENT]`, with one line once that is done.
using System.Diagnostics.Metrics;

var meter = new Meter("Troubled.Meter");
meter.CreateObservableGauge("rising", () => new Measurement<double>[]
{
    new(1, new KeyValuePair<string, object>("queue", "calm")),
    new(Signals.Level, new KeyValuePair<string, object>("queue", "orders")),
});
Signals.Log.Nothing();

var builder = WebApplication.CreateBuilder();
builder.Logging.ClearProviders().AddEventSourceLogger().AddFilter("Microsoft", LogLevel.Warning);
var app = builder.Build();
var released = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
var arrived = new SemaphoreSlim(0);
app.Urls.Add("http://127.0.0.1:0");
app.MapGet("/quick", async () => await Task.Yield());
app.MapGet("/{area}/hang", () =>
{
    arrived.Release();
    return released.Task;
});
app.Start();
var client = new HttpClient(new SocketsHttpHandler { UseProxy = false })
{
    BaseAddress = new Uri(app.Urls.First()),
    Timeout = Timeout.InfiniteTimeSpan,
};
var logger = app.Services.GetRequiredService<ILoggerFactory>().CreateLogger("Shop.Payments");
Listener listener = null;

var commands = new Dictionary<string, Action<string>>
{
    ["ping"] = _ => { },
    ["long-ago"] = _ => Story.Tell(Story.LongAgo),
    ["lately"] = _ => Story.Tell(Story.Lately),
    ["last-words"] = _ => Story.Tell(Story.LastWords),
    ["rest"] = _ => Story.Tell(null),
    ["grow"] = mebibytes => Troubles.Grow(int.Parse(mebibytes)),
    ["level"] = value => Signals.Level = int.Parse(value),
    ["collect"] = generation => GC.Collect(int.Parse(generation)),
    ["collect-in-background"] = _ => GC.Collect(2, GCCollectionMode.Forced, blocking: false),
    ["hoard"] = count => Troubles.Hoard(int.Parse(count)),
    ["throw"] = Troubles.ThrowAndCatch,
    ["storm"] = count => Parallel.For(0, int.Parse(count),
        i => Troubles.ThrowAndCatch(new string('a', 200) + i)),
    ["log"] = text => logger.LogError("payment {Text}", text),
    ["debug"] = text => logger.LogDebug("payment {Text}", text),
    ["complain"] = path => File.AppendAllText(path, "the disk is full\n"),
    ["event"] = reason => Signals.Log.OrderFailed(42, reason),
    ["visit"] = count => Parallel.ForEachAsync(Enumerable.Range(0, int.Parse(count)),
        async (_, token) => await client.GetStringAsync("/quick", token)).Wait(),
    ["hang"] = path =>
    {
        _ = client.GetAsync(path);
        arrived.Wait();
    },
    ["release"] = _ => released.SetResult(),
    ["listen"] = seconds => listener = new Listener(seconds),
    ["exit"] = status => Environment.Exit(int.Parse(status)),
    ["crash"] = text => new Thread(() => throw new InvalidOperationException(text)).Start(),
};

Console.WriteLine("ready");
while (Console.ReadLine() is string line)
{
    if (line == "report")
    {
        Console.WriteLine(listener.Heard);
        continue;
    }
    string[] words = line.Split(' ', 2);
    commands[words[0]](words.ElementAtOrDefault(1));
    Console.WriteLine(line);
}
