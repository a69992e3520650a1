using System.Runtime.CompilerServices;

namespace TestApp;

// A method whose time is nearly all on one line. This file is embedded in the PDB.
static class HotLine
{
    static long sink;

    // It is compiled as usual, so its loop runs in several bodies, one after another.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Mix(long value, int rounds)
    {
        long sum = 0;
        for (int i = 0; i < rounds; i++)
        {
            sum += i;
            value = ((value / (i | 3) + sum) / (i | 5) + sum) / (i | 7) + sum; // hot
            sum ^= i >> 3;
        }
        return value + sum;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Run()
    {
        while (true)
        {
            sink += Mix(sink, 10_000); // cheap call
            sink += Mix(sink, 1_000_000); // costly call
        }
    }

    public static object Begin()
    {
        Program.Start(1, Run);
        return 1;
    }
}
