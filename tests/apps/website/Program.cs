// A site whose requests do their work after an await. It prints "ready", and then its address.
using System.Diagnostics;
using System.Diagnostics.Metrics;
using System.Globalization;
using System.Runtime.CompilerServices;

// Numbers are written with a decimal comma, as in much of the world.
var culture = (CultureInfo)CultureInfo.InvariantCulture.Clone();
culture.NumberFormat.NumberDecimalSeparator = ",";
CultureInfo.DefaultThreadCurrentCulture = culture;

var meter = new Meter("Website");
var weights = meter.CreateHistogram<double>("weight", "kg");
var delays = meter.CreateHistogram<double>("delay", "s");
var sales = meter.CreateCounter<double>("sales");
meter.CreateObservableGauge("level", () => 2.5);
meter.CreateObservableUpDownCounter("stock", () => 7.5);

var builder = WebApplication.CreateBuilder();
builder.Logging.ClearProviders().AddEventSourceLogger();
var app = builder.Build();
app.Urls.Add("http://127.0.0.1:0");
app.MapGet("/orders/{id}", async (int id) =>
{
    await Task.Delay(10);
    if (id % 2 == 1)
        await Task.Yield();
    Pages.Order();
    app.Logger.LogWarning("order {Id} is late", id);
});
app.MapGet("/sell", () =>
{
    for (int i = 1; i <= 100; i++)
    {
        weights.Record(i / 8.0);
        delays.Record(0.00025);
    }
    sales.Add(1.5, new KeyValuePair<string, object>("customer", "secret"));
});
app.MapGet("/health", Pages.Health);
app.Start();
Console.WriteLine($"ready\n{app.Urls.First()}");
Console.In.ReadToEnd();

static class Pages
{
    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    public static void Order() => SpinAndThrow(60);

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    public static void Health() => SpinAndThrow(20);

    static void SpinAndThrow(int milliseconds)
    {
        for (var watch = Stopwatch.StartNew(); watch.ElapsedMilliseconds < milliseconds;)
        {
        }
        try
        {
            throw new TimeoutException();
        }
        catch (TimeoutException)
        {
        }
    }
}
