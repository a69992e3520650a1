using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace TestApp;

// Threads that run and wait by turns, faster than the agent polls their CPU time.
static class Mixed
{
    const MethodImplOptions Distinct =
        MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization;

    static readonly object Gate = new();
    static long sink;

    [MethodImpl(Distinct)]
    static void Compute(int rounds)
    {
        long value = sink;
        for (int i = 0; i < rounds; i++)
            value = value * 6364136223846793005 + i;
        sink = value;
    }

    // Computes for about a third of `milliseconds`, and blocks in native code for all of them.
    public static void WithNativeWait(int milliseconds)
    {
        while (true)
        {
            Compute(milliseconds * 300_000);
            WaitInNativeCall(milliseconds);
        }
    }

    [MethodImpl(Distinct)]
    static void WaitInNativeCall(int milliseconds) => usleep(milliseconds * 1000);

    // Each of these threads computes for a while, and then keeps the others out while it sleeps.
    public static void WithLock()
    {
        while (true)
        {
            Compute(5_000_000);
            WaitForLock();
        }
    }

    [MethodImpl(Distinct)]
    static void WaitForLock()
    {
        lock (Gate)
            Thread.Sleep(15);
    }

    // Work items that are each shorter than the sampler's interval.
    public static void InPoolBursts()
    {
        var random = new Random(1);
        while (true)
        {
            for (int i = 0; i < 4; i++)
                ThreadPool.QueueUserWorkItem(_ => Compute(500_000));
            usleep(random.Next(3000, 9000));
        }
    }

    // Busy in native code, which the runtime reports just as it does a blocked thread.
    [MethodImpl(Distinct)]
    public static void InNativeCode()
    {
        const int Size = 64 << 20;
        IntPtr memory = Marshal.AllocHGlobal(Size);
        while (true)
            memset(memory, 1, Size);
    }

    // Threads that each end before the next poll.
    public static void InShortThreads()
    {
        while (true)
        {
            var thread = new Thread(() => Compute(20_000_000));
            thread.Start();
            thread.Join();
        }
    }

    [DllImport("libc")]
    static extern int usleep(int microseconds);

    [DllImport("libc")]
    static extern IntPtr memset(IntPtr memory, int value, nint size);
}
