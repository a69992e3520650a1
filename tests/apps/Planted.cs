using System.Diagnostics;
using System.Diagnostics.Metrics;
using System.Diagnostics.Tracing;
using System.Runtime.CompilerServices;

namespace TestApp;

// Deeds of a known size. Each is done on the line "report", and answers with what it measured.
static class Planted
{
    static object sink;

    public static void OnReport(Func<object> deed) => Program.Report = () => $"{deed()}";

    public static object Collect()
    {
        for (int i = 0; i < 20; i++)
        {
            GC.Collect(i % 4 == 0 ? 2 : 0);
            Thread.Sleep(20);
        }
        return 20;
    }

    public static object Storm(int count)
    {
        for (int i = 0; i < count; i++)
            GC.Collect(0);
        return count;
    }

    // Survivors and large objects bring about collections of every generation and type.
    public static object Churn()
    {
        var kept = new object[400_000];
        for (int i = 0; i < 4_000_000; i++)
        {
            kept[i * 7919L % kept.Length] = new byte[100];
            if (i % 2000 == 0)
                sink = new byte[100_000];
        }
        return Throw();
    }

    public static object Throw()
    {
        for (int i = 0; i < 130; i++)
        {
            try
            {
                if (i < 100)
                    Refuse(i);
                else
                    GiveUp();
            }
            catch (Exception)
            {
            }
        }
        return 130;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Refuse(int order) => throw new InvalidOperationException($"secret order {order}");

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void GiveUp() => throw new TimeoutException("too late");

    class Small
    {
        public long A = 1, B = 2, C = 3, D = 4;
    }

    public static object Allocate() => $"{Measure(MakeSmall)} {Measure(MakeLarge)}";

    static long Measure(Action action)
    {
        long before = GC.GetAllocatedBytesForCurrentThread();
        action();
        return GC.GetAllocatedBytesForCurrentThread() - before;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void MakeSmall()
    {
        for (int i = 0; i < 6_000_000; i++)
            sink = new Small();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void MakeLarge()
    {
        for (int i = 0; i < 1500; i++)
            sink = new double[20_000];
    }

    public static object Contend()
    {
        double waited = 0;
        for (int i = 0; i < 5; i++)
            waited += WaitForHolder(HeldFor(200));
        return (long)waited;
    }

    public static object Deadlock()
    {
        object gate = HeldFor(Timeout.Infinite);
        var waiter = new Thread(() => WaitForHolder(gate)) { IsBackground = true };
        waiter.Start();
        return waiter.Join(500);
    }

    static object HeldFor(int milliseconds)
    {
        object gate = new();
        var held = new ManualResetEvent(false);
        Program.Start(1, () =>
        {
            lock (gate)
            {
                held.Set();
                Thread.Sleep(milliseconds);
            }
        });
        held.WaitOne();
        return gate;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static double WaitForHolder(object gate)
    {
        var watch = Stopwatch.StartNew();
        lock (gate)
            return watch.Elapsed.TotalMilliseconds;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static object AwaitChain()
    {
        Checkout().Wait();
        GC.Collect();
        return "done";
    }

    static async Task Checkout()
    {
        for (int i = 0; i < 3; i++)
            await Price();
        await Task.Run(InTask);
    }

    static async Task Price()
    {
        await Task.Delay(20);
        AfterAwait();
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static void AfterAwait() => SpinAndThrow();

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static void InTask() => SpinAndThrow();

    static void SpinAndThrow()
    {
        for (var watch = Stopwatch.StartNew(); watch.ElapsedMilliseconds < 200;)
            sink = watch;
        try
        {
            GiveUp();
        }
        catch (TimeoutException)
        {
        }
    }

    [EventSource(Name = "Planted-Orders")]
    class OrderEvents : EventSource
    {
        [Event(1)]
        public void Numbered(int number) => WriteEvent(1, number);

        [Event(2)]
        public void Placed(string customer, long cents, bool gift, double weight, Guid id, DateTime at) =>
            WriteEvent(2, customer, cents, gift, weight, id, at);
    }

    [EventSource(Name = "Planted-Nested")]
    class NestedEvents : EventSource
    {
        public NestedEvents() : base(EventSourceSettings.EtwSelfDescribingEventFormat)
        {
        }

        [Event(1)]
        public void Weighed(int[] grams, string unit) => WriteEvent(1, grams, unit);
    }

    static readonly OrderEvents Orders = new();
    static readonly NestedEvents Nested = new();
    static readonly Meter Till = new("Planted.Till");

    public static void PrepareEvents(Func<object> deed)
    {
        Till.CreateObservableGauge("drawer", () => 42.5, "coins");
        OnReport(deed);
    }

    public static object WriteEvents()
    {
        var at = new DateTime(2026, 3, 1, 14, 0, 0, DateTimeKind.Utc);
        Orders.Placed("=Zoë \"Z\"\n\u001b[31m😀", -1250, true, 0.25, new Guid("00112233-4455-6677-8899-aabbccddeeff"), at);
        Nested.Write("Shipped", new { Id = 7, To = new { City = "Oslo", Where = new { North = 59.9 } }, Fragile = true, Boxes = (byte)3 });
        Nested.Weighed(new[] { 10, 20, 30 }, "g");
        Nested.Write("Listed", new { Grams = new[] { 10 } });
        return 4;
    }

    public static object Flood()
    {
        for (int i = 0; i < 2_000_000; i++)
            Orders.Numbered(i);
        return 2_000_000;
    }
}
