using System.Diagnostics;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;

namespace TestApp;

// Methods that each "report" calls a known number of times.
static class Counted
{
    static long sink;

    // The rounds let the JIT optimise and inline before anything is counted.
    public static void Prepare(int rounds)
    {
        for (int i = 0; i < rounds; i++)
            Round();
        Program.Report = Round;
    }

    static string Round()
    {
        sink += Fibonacci(15) + Inliner() + CountDown(100, 0) + (long)Mix(1, 2.5, 3, 4.5f, 5, 6);
        Generics();
        Throws();
        Threads();
        sink += Awaits().Result + Numbers().Sum();
        return $"{{\"sum\": {Interlocked.Exchange(ref sink, 0)}, \"offset\": {Offset()}}}";
    }

    // A place in its own machine code, which a counter moves.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Offset() => new StackFrame(0, false).GetNativeOffset();

    // Deeper than a call tree goes.
    public static void Descend() => Program.Report = () => $"{Deep(12000) + Tiny(0)}";

    // Fits the stack only while the JIT optimises tail calls.
    public static void CountFar() => Program.Report = () => $"{CountDown(20_000_000, 0)}";

    // Runs copies of this assembly: one that stays, and each time some that are unloaded.
    public static void LoadPlugins()
    {
        var lasting = new Lazy<Assembly>(() => LoadCopy(new AssemblyLoadContext("lasting")));
        Program.Report = () =>
        {
            for (int i = 0; i < 5; i++)
            {
                var passing = new AssemblyLoadContext("passing", isCollectible: true);
                CallTiny(LoadCopy(passing));
                passing.Unload();
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
            return $"{CallTiny(lasting.Value)}";
        };
    }

    static Assembly LoadCopy(AssemblyLoadContext context) =>
        context.LoadFromAssemblyPath(typeof(Counted).Assembly.Location);

    static object CallTiny(Assembly copy) =>
        copy.GetType(typeof(Counted).FullName)
            .GetMethod(nameof(Tiny), BindingFlags.Static | BindingFlags.NonPublic)
            .Invoke(null, new object[] { 1 });

    static int Deep(int n) => n == 0 ? 0 : Deep(n - 1) + 1;

    static int Fibonacci(int n) => n < 2 ? n : Fibonacci(n - 1) + Fibonacci(n - 2);

    static int CountDown(int n, int sum) => n == 0 ? sum : CountDown(n - 1, sum + n);

    static double Mix(int a, double b, long c, float d, int e, int f) => a * b + c * d + e * f;

    static int Tiny(int n) => n + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Inliner()
    {
        int sum = 0;
        for (int i = 0; i < 5000; i++)
            sum = Tiny(sum);
        return sum;
    }

    static T Same<T>(T value) => value;

    class Box<T>
    {
        public T Held;

        public T Get() => Held;
    }

    static void Generics()
    {
        for (int i = 0; i < 10; i++)
        {
            sink += Same(i) + Same("text").Length + (long)Same(1.5);
            sink += new Box<int> { Held = i }.Get() + new Box<string> { Held = "x" }.Get().Length;
        }
    }

    static void Thrower(int depth)
    {
        try
        {
            if (depth == 0)
                throw new InvalidOperationException();
            Thrower(depth - 1);
        }
        finally
        {
            InFinally();
        }
    }

    static void InFinally() => sink++;

    static void InCatch() => sink++;

    static void AfterCatch() => sink++;

    static void Throws()
    {
        for (int i = 0; i < 5; i++)
        {
            try
            {
                Thrower(2);
            }
            catch (InvalidOperationException)
            {
                InCatch();
            }
            AfterCatch();
        }
    }

    static int Shared(int n) => n ^ 1;

    static void Worker()
    {
        int sum = 0;
        for (int i = 0; i < 50000; i++)
            sum += Shared(i) - i;
        Interlocked.Add(ref sink, sum);
    }

    static void Threads()
    {
        var threads = new Thread[4];
        for (int i = 0; i < threads.Length; i++)
            (threads[i] = new Thread(Worker)).Start();
        foreach (Thread thread in threads)
            thread.Join();
    }

    static async Task<int> Step(int n)
    {
        await Task.Yield();
        return n;
    }

    static async Task<int> Awaits()
    {
        int sum = 0;
        for (int i = 0; i < 7; i++)
            sum += await Step(i);
        return sum;
    }

    static IEnumerable<int> Numbers()
    {
        for (int i = 0; i < 3; i++)
            yield return i;
    }

    [DllImport("libc", EntryPoint = "getpid")]
    public static extern int Native();
}
