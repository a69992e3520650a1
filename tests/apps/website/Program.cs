// A site whose requests do their work after an await. It prints "ready", and then its address.
using System.Diagnostics;
using System.Runtime.CompilerServices;

var builder = WebApplication.CreateBuilder();
builder.Logging.ClearProviders().AddEventSourceLogger();
var app = builder.Build();
app.Urls.Add("http://127.0.0.1:0");
app.MapGet("/orders/{id}", async (int id) =>
{
    await Task.Delay(10);
    Pages.Order();
    app.Logger.LogWarning("order {Id} is late", id);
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
