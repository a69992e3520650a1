using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Orders;

static class Cpu
{
    public const MethodImplOptions Distinct =
        MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization;

    public static long Sink;
}

static class Outbox
{
    [MethodImpl(Cpu.Distinct)]
    public static void Poll()
    {
        while (true)
            FindUnsent();
    }

    [MethodImpl(Cpu.Distinct)]
    static void FindUnsent()
    {
        for (int row = 0; row < 1_000_000; row++)
            Cpu.Sink += row;
    }
}

sealed class Session
{
    public readonly byte[] Basket = new byte[1000];
}

static class Sessions
{
    static readonly List<Session> s_open = [];

    public static void Open(int count)
    {
        for (int i = 0; i < count; i++)
            s_open.Add(new Session());
    }
}

static class Codec
{
    // The blocks are never touched, so they take no memory.
    [MethodImpl(Cpu.Distinct)]
    public static void Open()
    {
        for (; ; Thread.Sleep(100))
            Marshal.AllocHGlobal(64 << 20);
    }
}

static class Stock
{
    static readonly object s_ledger = new();

    // It waits for a "database" while it holds the lock that every request needs.
    [MethodImpl(Cpu.Distinct)]
    public static int Reserve(int id)
    {
        lock (s_ledger)
            Thread.Sleep(50);
        return id;
    }
}

static class Reports
{
    public static volatile bool Stuck;

    public static void Stumble()
    {
        for (int generation = 0; generation < 3; generation++)
        {
            try
            {
                throw new TimeoutException("the report is late");
            }
            catch (TimeoutException)
            {
                GC.Collect(generation);
            }
        }
    }

    [MethodImpl(Cpu.Distinct)]
    public static long Rebuild()
    {
        while (Stuck)
            for (int row = 0; row < 1_000_000; row++)
                Cpu.Sink += row;
        return Cpu.Sink;
    }
}

// Three steps, of which a release can make Price cost more.
static class Batch
{
    const int Rows = 200_000;
    static readonly TimeSpan Length = TimeSpan.FromMilliseconds(600);

    [MethodImpl(Cpu.Distinct)]
    public static void Run(int priceRounds)
    {
        // By CPU time, so that a run has as many samples on any machine.
        using var self = Process.GetCurrentProcess();
        for (var until = self.TotalProcessorTime.Add(Length); self.TotalProcessorTime < until;)
        {
            Parse();
            Price(priceRounds);
            Render();
        }
    }

    [MethodImpl(Cpu.Distinct)]
    static void Parse()
    {
        for (int row = 0; row < 2 * Rows; row++)
            Cpu.Sink += row;
    }

    [MethodImpl(Cpu.Distinct)]
    static void Price(int rounds)
    {
        for (int row = 0; row < rounds * Rows; row++)
            Cpu.Sink += row;
    }

    [MethodImpl(Cpu.Distinct)]
    static void Render()
    {
        for (int row = 0; row < 2 * Rows; row++)
            Cpu.Sink += row;
    }
}
