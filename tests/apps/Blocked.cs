using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace TestApp;

// Threads that use no CPU, each blocked in one of four ways.
static class Blocked
{
    static readonly object Held = new();
    static readonly ManualResetEventSlim Never = new();

    // The calling thread keeps the lock for good.
    public static void StartAll(int threads)
    {
        Monitor.Enter(Held);
        ThreadStart[] ways = { InSleep, InWait, InLock, InNativeCall };
        for (int i = 0; i < threads; i++)
            Program.Start(1, ways[i % ways.Length]);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void InSleep() => Thread.Sleep(Timeout.Infinite);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void InWait() => Never.Wait();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void InLock()
    {
        lock (Held)
            Never.Set();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void InNativeCall()
    {
        while (true)
            pause();
    }

    [DllImport("libc")]
    static extern int pause();
}
