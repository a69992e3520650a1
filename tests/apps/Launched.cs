using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace TestApp;

// Scenarios that are over before "ready", so that only a launch can record them.
static class Launched
{
    sealed class Marker
    {
        public long Value = 1;
    }

    static object kept;

    // Of this thread alone, since the runtime's own threads are busy at start-up.
    static long CpuMilliseconds()
    {
        const int ThreadCpuClock = 3;
        var time = new long[2];
        clock_gettime(ThreadCpuClock, time);
        return time[0] * 1000 + time[1] / 1_000_000;

        [DllImport("libc")]
        static extern int clock_gettime(int clock, [Out] long[] time);
    }

    static void BurnFor(int cpuMilliseconds)
    {
        for (long end = CpuMilliseconds() + cpuMilliseconds; CpuMilliseconds() < end;)
        {
            long sum = 0;
            for (int i = 0; i < 5_000_000; i++)
                sum += i % 7;
            kept = sum;
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    public static void StartUp(int status)
    {
        BurnFor(300);
        if (status != 0)
            Environment.Exit(status);
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    public static void StartChild()
    {
        BurnFor(200);
        var words = new[] { "--fx-version", Environment.Version.ToString(), typeof(Launched).Assembly.Location, "start-up" };
        var start = new ProcessStartInfo(Environment.ProcessPath);
        foreach (string word in words)
            start.ArgumentList.Add(word);
        using var child = Process.Start(start);
        child.WaitForExit();
    }

    public static void WriteDebugOutput()
    {
        Trace.WriteLine("traced");
        Console.Error.Write("last wörds");
    }

    public static void AllocateMarkers(int count)
    {
        for (int i = 0; i < count; i++)
            kept = new Marker();
    }
}
