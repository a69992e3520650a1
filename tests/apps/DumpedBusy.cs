using System.Collections;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace TestApp;

sealed class OfRunningMethod
{
    public long Turns;
}

sealed class OfNativeCode { }

sealed class OfGenericThread { }

// A process at work: a dump stops its threads where no collection would. It needs
// DOTNET_TieredCompilation=0, since tiering would wait for them to stop.
static class DumpedBusy
{
    const int Workers = 3;

    static class PerThread<T>
    {
        [ThreadStatic]
        public static OfGenericThread t_held;
    }

    sealed unsafe class Wrappers : ComWrappers
    {
        protected override ComInterfaceEntry* ComputeVtables(object o, CreateComInterfaceFlags f, out int count)
        {
            count = 0;
            return null;
        }

        protected override object CreateObject(IntPtr external, CreateObjectFlags flags) => null;

        protected override void ReleaseObjects(IEnumerable objects) { }
    }

    static readonly Wrappers s_wrappers = new();
    static readonly SemaphoreSlim s_started = new(0);
    static volatile bool s_isBound;

    public static void Plant()
    {
        var ended = new Thread(() => s_wrappers.GetOrCreateComInterfaceForObject(new OfNativeCode(), 0));
        ended.Start();
        ended.Join();
        PerThread<int>.t_held = new OfGenericThread();
        Program.Start(Workers, Work);
        for (int i = 0; i < Workers; i++)
            s_started.Wait();
        new Thread(StayInHelper) { Name = "in-helper", IsBackground = true }.Start();
        while (!s_isBound)
            Thread.Sleep(1);
    }

    // It is called as the runtime's helpers are, and so leaves no frame.
    [DllImport("libc"), SuppressGCTransition]
    static extern uint sleep(uint seconds);

    static void StayInHelper()
    {
        var held = Make();
        for (uint seconds = 0; ; seconds = 1000)
        {
            held.Turns += sleep(seconds);
            s_isBound = true;
        }
    }

    // A loop with a call can be stopped for a collection only at that call.
    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    static void Work()
    {
        var held = Make();
        s_started.Release();
        for (long turns = 1; ; turns = Step(turns))
            held.Turns = turns / (held.Turns | 1) / (turns | 3) / (turns | 5);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static OfRunningMethod Make() => new();

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    static long Step(long turns) => turns + 1;
}
