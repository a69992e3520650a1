using System.Reflection.Emit;
using System.Runtime.CompilerServices;

namespace TestApp;

// One thread works in one method after another, while another sleeps throughout. Each report moves
// on to the next era, and is answered once that has done some work. The era after Late crashes.
static class Eras
{
    const int RoundsPerReport = 60;

    static volatile int era, rounds;
    static volatile object kept;

    public static void Run()
    {
        Program.Report = Advance;
        new Thread(Slumber) { IsBackground = true, Name = "sleeper" }.Start();
        new Thread(Live) { IsBackground = true, Name = "worker" }.Start();
    }

    static string Advance()
    {
        era++;
        for (int until = rounds + RoundsPerReport; rounds < until;)
            Thread.Sleep(10);
        return era.ToString();
    }

    static void Live()
    {
        for (Action[] eras = { Dawn, Early, Late, Doom }; ; rounds++)
            eras[era]();
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static void Slumber() => Thread.Sleep(Timeout.Infinite);

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static void Dawn() => Round(new InvalidOperationException());

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static void Early() => Round(new FormatException());

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static void Late() => Round(new TimeoutException());

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static void Doom() => throw new ApplicationException("doomed");

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static void Round(Exception exception)
    {
        long sum = 0;
        for (int i = 0; i < 2_000_000; i++)
            sum += i;
        kept = new byte[120_000 + (sum & 1)];
        try
        {
            throw exception;
        }
        catch (Exception)
        {
            Thread.Sleep(4);
        }
    }

    // Exceptions without pause, from code and threads that are new all the time.
    public static void Storm()
    {
        long thrown = 0;
        Program.Report = () => Interlocked.Read(ref thrown).ToString();
        Program.Start(1, () =>
        {
            for (int n = 0; ; n++)
            {
                Action thrower = Compile($"Thrower{n}");
                var thread = new Thread(() => ThrowOften(thrower, ref thrown));
                thread.Start();
                thread.Join();
            }
        });
    }

    static Action Compile(string name)
    {
        var method = new DynamicMethod(name, null, null);
        method.GetILGenerator().ThrowException(typeof(TimeoutException));
        return method.CreateDelegate<Action>();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void ThrowOften(Action thrower, ref long thrown)
    {
        for (int i = 0; i < 100; i++)
        {
            try
            {
                thrower();
            }
            catch (TimeoutException)
            {
                Interlocked.Increment(ref thrown);
            }
        }
    }
}
