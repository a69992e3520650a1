using System.Diagnostics;
using System.Runtime.CompilerServices;

namespace TestApp;

// Ways to use the CPU. Each hot loop is in a method of its own, which tests look for by name.
static class Work
{
    const MethodImplOptions Distinct =
        MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization;

    static long sink;

    [MethodImpl(Distinct)]
    public static void Burn(int rounds)
    {
        long value = sink;
        for (int i = 0; i < rounds; i++)
            value = value * 6364136223846793005 + i;
        sink = value;
    }

    [MethodImpl(Distinct)]
    public static void Spin()
    {
        while (true)
            Burn(1_000_000);
    }

    // About a fifth of a core, so that many of these can run at once.
    [MethodImpl(Distinct)]
    public static void SpinAndRest()
    {
        while (true)
        {
            Burn(8_000_000);
            Thread.Sleep(40);
        }
    }

    [MethodImpl(Distinct)]
    public static int Recurse(int depth)
    {
        if (depth == 0)
            Spin();
        return Recurse(depth - 1) + 1;
    }

    // Three quarters of the time in Arithmetic and one in Copy, by the clock.
    [MethodImpl(Distinct)]
    public static void Split()
    {
        byte[] from = new byte[1 << 16], to = new byte[1 << 16];
        while (true)
        {
            Arithmetic(After(30));
            Copy(After(10), from, to);
        }
    }

    static long After(int milliseconds) =>
        Stopwatch.GetTimestamp() + Stopwatch.Frequency * milliseconds / 1000;

    [MethodImpl(Distinct)]
    static void Arithmetic(long until)
    {
        while (Stopwatch.GetTimestamp() < until)
            Burn(100_000);
    }

    [MethodImpl(Distinct)]
    static void Copy(long until, byte[] from, byte[] to)
    {
        while (Stopwatch.GetTimestamp() < until)
            for (int i = 0; i < 50; i++)
                Array.Copy(from, to, from.Length);
    }
}
