using System.Diagnostics.Metrics;
using System.Diagnostics.Tracing;
using System.Reflection.Emit;

namespace TestApp;

// A steady trickle of everything that the event kinds record.
static class Ticking
{
    [EventSource(Name = "TestApp-Ticks")]
    sealed class Ticks : EventSource
    {
        [Event(1)]
        public void Tick(int number, string parity) => WriteEvent(1, number, parity);
    }

    static readonly object Gate = new();
    static object kept;

    static void HoldGate()
    {
        for (; ; Thread.Sleep(1))
            lock (Gate)
                Thread.Sleep(20);
    }

    public static void Run()
    {
        using var source = new Ticks();
        using var level = new PollingCounter("tick-level", source, () => 42);
        using var meter = new Meter("TestApp.Ticks");
        meter.CreateObservableGauge("tick.gauge", () => 7);
        Program.Start(1, HoldGate);
        for (int number = 0; ; number++)
        {
            source.Tick(number, number % 2 == 0 ? "even" : "odd");
            kept = new byte[200_000];
            GC.Collect(0);
            try { throw new TimeoutException(); }
            catch (TimeoutException) { }
            Thread.Sleep(5);
            lock (Gate) { }
        }
    }

    // Its first reading says "reading", is slow, and creates an EventSource.
    public static void AddLazyGauge()
    {
        var source = new Lazy<Ticks>(() =>
        {
            Console.WriteLine("reading");
            Thread.Sleep(3000);
            return new Ticks();
        });
        var meter = new Meter("TestApp.Lazy");
        meter.CreateObservableGauge("lazy.gauge", () => source.Value.Name.Length);
        kept = meter;
    }

    // Compiles a method every few milliseconds, and keeps running them all.
    public static void CompileForEver()
    {
        var methods = new List<Action<Action>>();
        for (; ; )
        {
            var method = new DynamicMethod($"Fresh{methods.Count}", null, new[] { typeof(Action) });
            var code = method.GetILGenerator();
            code.Emit(OpCodes.Ldarg_0);
            code.Emit(OpCodes.Callvirt, typeof(Action).GetMethod("Invoke"));
            code.Emit(OpCodes.Ldarg_0);
            code.Emit(OpCodes.Call, typeof(GC).GetMethod("KeepAlive"));
            code.Emit(OpCodes.Ret);
            var compiled = method.CreateDelegate<Action<Action>>();
            methods.Add(compiled);
            new Thread(() => compiled(() => Thread.Sleep(1500))) { IsBackground = true }.Start();
            Thread.Sleep(15);
        }
    }
}
