using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text.Json;

namespace TestApp;

// Work that knows its own truth, and tells it as JSON when it reads the line "report".
static class SelfTimed
{
    static readonly long[] Ticks = new long[3];
    static readonly byte[] From = new byte[1024 * 1024], To = new byte[1024 * 1024];
    static readonly object Gate = new();
    static long sink;

    public static string ReportTicks() => JsonSerializer.Serialize(Ticks);

    [DllImport("libc")]
    static extern int getppid();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Loop(int count)
    {
        long value = sink;
        for (int i = 0; i < count; i++)
            value = value * 31 + (value >> 7) + i;
        sink = value;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Move(int bytes)
    {
        Buffer.BlockCopy(From, 0, To, 0, Math.Min(bytes, From.Length));
        sink++; // or the call would be a jump, and leave no frame
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void CallKernel(int count)
    {
        for (int i = 0; i < count; i++)
            sink += getppid();
    }

    // Rounds of 30 microseconds: 60% a loop without calls, 30% memmove, 10% system calls.
    public static void Thirds()
    {
        Program.Start(100, () => Thread.Sleep(Timeout.Infinite));
        Cycle(18e-6, 9e-6, 3e-6);
    }

    public static void CopySplit() => Cycle(30e-6, 10e-6);

    static void Cycle(params double[] wanted)
    {
        Action<int>[] phases = { Loop, Move, CallKernel };
        double[] amounts = { 10000, 50000, 10 };
        for (long before = Stopwatch.GetTimestamp(); ;)
        {
            for (int i = 0; i < wanted.Length; i++)
            {
                phases[i]((int)amounts[i] + 1);
                long now = Stopwatch.GetTimestamp();
                double seconds = (double)(now - before) / Stopwatch.Frequency;
                if (seconds < 500e-6) // longer means that another process had the CPU
                {
                    Ticks[i] += now - before;
                    // In proportion to the miss, so that the mean comes right, not the median.
                    double miss = 1 - seconds / wanted[i];
                    amounts[i] = Math.Min(amounts[i] * (1 + 0.001 * miss), 1e6);
                }
                before = now;
            }
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static double HotLeaf(double x) =>
        Math.Sqrt(Math.Sqrt(Math.Sqrt(Math.Sqrt(x + 1) / x + 2) / x + 3) / x + 4) / x + 5;

    public static void CallLeaf()
    {
        for (double x = 1; ;)
            x = HotLeaf(x);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static double Nap(int milliseconds)
    {
        var watch = Stopwatch.StartNew();
        Thread.Sleep(milliseconds);
        return watch.Elapsed.TotalMilliseconds;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static double Queue()
    {
        var watch = Stopwatch.StartNew();
        lock (Gate)
            return watch.Elapsed.TotalMilliseconds;
    }

    static double QueueBehind(int milliseconds)
    {
        double waited = 0;
        var waiter = new Thread(() => waited = Queue());
        lock (Gate)
        {
            waiter.Start();
            Thread.Sleep(milliseconds);
        }
        waiter.Join();
        return waited;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Hibernate()
    {
        Thread.Sleep(Timeout.Infinite);
        sink++;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Rally(AutoResetEvent mine, AutoResetEvent theirs)
    {
        while (mine.WaitOne())
            theirs.Set();
    }

    public static void PingPong()
    {
        AutoResetEvent ping = new(true), pong = new(false);
        Program.Start(1, () => Rally(ping, pong));
        Program.Start(1, () => Rally(pong, ping));
    }

    // Each report first sleeps and waits for a lock, for about a second each.
    public static void Waits()
    {
        Program.Start(1, Hibernate);
        Program.Report = () => JsonSerializer.Serialize(new
        {
            Nap = Enumerable.Range(0, 200).Sum(i => Nap(i % 20 == 0 ? 80 : 1)),
            Queue = Enumerable.Range(0, 4).Sum(_ => QueueBehind(250)),
        });
    }
}
