// Answers each line "THREADS CALLS" by calling Work.Step so often on each of so many threads, and
// printing the process's CPU time for each call, in nanoseconds.
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

Console.WriteLine("ready");
while (Console.ReadLine()?.Split().Select(int.Parse).ToArray() is [int count, int calls])
{
    var threads = Enumerable.Range(0, count).Select(_ => new Thread(() => Work.Repeat(calls))).ToList();
    long before = Clock.CpuNanoseconds();
    threads.ForEach(thread => thread.Start());
    threads.ForEach(thread => thread.Join());
    Console.WriteLine((double)(Clock.CpuNanoseconds() - before) / count / calls);
}

static class Work
{
    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    public static void Repeat(int calls)
    {
        for (int i = 0; i < calls; i++)
            Step(i);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Step(int value)
    {
        value ^= value << 13;
        value ^= value >> 17;
        value ^= value << 5;
        return value;
    }
}

static class Clock
{
    const int ProcessCpuTime = 2;

    [DllImport("libc")]
    static extern int clock_gettime(int clock, [Out] long[] secondsAndNanoseconds);

    public static long CpuNanoseconds()
    {
        var time = new long[2];
        clock_gettime(ProcessCpuTime, time);
        return time[0] * 1_000_000_000 + time[1];
    }
}
