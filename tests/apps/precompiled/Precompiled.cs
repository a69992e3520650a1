// A ReadyToRun program, whose Tiny is inlined before it starts.
static class Precompiled
{
    static readonly object Gate = new();

    static int Tiny(int n) => n + 1;

    static int Inliner()
    {
        int sum = 0;
        lock (Gate) // gives the assembly the reference to System.Threading that counters need
            for (int i = 0; i < 5000; i++)
                sum = Tiny(sum);
        return sum;
    }

    static void Main()
    {
        Console.WriteLine("ready");
        while (Console.ReadLine() != null)
            Console.WriteLine(Inliner());
    }
}
