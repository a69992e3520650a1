using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace TestApp;

sealed class Garbage { }

sealed class OfThread { }

sealed class OfGeneric { }

sealed class InStruct { }

sealed class InPair { }

sealed class ByInterior
{
    public int Value;
}

// The first one blocks the finalizer's thread, so the others stay in its queue.
sealed class Unfinalized
{
    public static readonly SemaphoreSlim Entered = new(0);

    ~Unfinalized()
    {
        Entered.Release();
        Thread.Sleep(Timeout.Infinite);
    }
}

static class PerType<T>
{
    public static OfGeneric s_ofGeneric;
}

// What only a dump shows, on top of the roots of Leaks.
static class Dumped
{
    struct Wrapper
    {
        public long Padding;
        public InStruct Held;
    }

    [ThreadStatic]
    static OfThread t_ofThread;
    static Wrapper s_wrapper;
    static (long, InPair, long, InPair)[] s_pairs;
    static object s_ofCollectibleType;
    static byte[][] s_large;

    public static void Plant()
    {
        Leaks.PlantEachKindOfRoot();
        Leaks.SubscribeOnSignal(2000);
        t_ofThread = new OfThread();
        PerType<int>.s_ofGeneric = new OfGeneric();
        s_wrapper = new Wrapper { Padding = 1, Held = new InStruct() };
        s_pairs = new (long, InPair, long, InPair)[25];
        for (int i = 0; i < s_pairs.Length; i++)
            s_pairs[i] = (i, new InPair(), i, new InPair());
        s_ofCollectibleType = MakeCollectible();
        Block(ready => Park(ref new ByInterior().Value, ready));
        Block(FailAndPark);
        Fragment();
        GC.Collect();
        Unfinalized.Entered.Wait();
        Litter();
    }

    static object MakeCollectible()
    {
        var name = new AssemblyName("Plugin");
        var module = AssemblyBuilder
            .DefineDynamicAssembly(name, AssemblyBuilderAccess.RunAndCollect)
            .DefineDynamicModule("Plugin");
        return Activator.CreateInstance(module.DefineType("Plugin.Part").CreateType());
    }

    static void Block(Action<SemaphoreSlim> body)
    {
        var ready = new SemaphoreSlim(0);
        Program.Start(1, () => body(ready));
        ready.Wait();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Park(ref int value, SemaphoreSlim ready)
    {
        ready.Release();
        Thread.Sleep(Timeout.Infinite);
        value++;
    }

    static void FailAndPark(SemaphoreSlim ready)
    {
        try
        {
            throw new InvalidOperationException("out of stock", new TimeoutException("no answer"));
        }
        catch (InvalidOperationException)
        {
            ready.Release();
            Thread.Sleep(Timeout.Infinite);
        }
    }

    // Leaves about ten holes of 100 kB among the large objects, in whichever heaps those are.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Fragment()
    {
        s_large = new byte[21][];
        for (int i = 0; i < s_large.Length; i++)
            s_large[i] = new byte[100_000];
        Array.Sort(s_large, (a, b) => AddressOf(a).CompareTo(AddressOf(b)));
        for (int i = 1; i < s_large.Length; i += 2)
            s_large[i] = null;
        for (int i = 0; i < 10; i++)
            _ = new Unfinalized();
    }

    static long AddressOf(byte[] large) =>
        (long)Marshal.UnsafeAddrOfPinnedArrayElement(large, 0);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Litter()
    {
        var litter = new Garbage[300];
        for (int i = 0; i < litter.Length; i++)
            litter[i] = new Garbage();
        GC.KeepAlive(litter);
    }

    public static void CrashOnReport() =>
        Program.Report = () => throw new InvalidOperationException("the cart is gone");

    public static void CollectForEverOnReport()
    {
        Leaks.Chain(100_000);
        Program.Report = () =>
        {
            while (true)
                GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
        };
    }
}
