using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace TestApp;

sealed class Subscriber
{
    readonly byte[] _buffer = new byte[1000];

    public void OnPriceChanged(object sender, EventArgs e) => _buffer[0]++;
}

sealed class Link
{
    public Link Next;
}

sealed class Badge { }

sealed class Wearer { }

sealed class OnlyLocal { }

sealed class OnlyWeak { }

struct PinnedByHandle { }

struct PinnedForGood { }

struct Bulky { }

// Heaps whose owners are known.
static class Leaks
{
    static event EventHandler PriceChanged;
    static PosixSignalRegistration s_signal;
    static Link s_chain;
    static Wearer s_wearer;
    static object[] s_kept;
    static readonly ConditionalWeakTable<Wearer, Badge> s_badges = new();

    // Each SIGHUP subscribes that many more objects, which nothing unsubscribes.
    public static void SubscribeOnSignal(int count)
    {
        Subscribe(10);
        s_signal = PosixSignalRegistration.Create(PosixSignal.SIGHUP, context =>
        {
            context.Cancel = true;
            Subscribe(count);
            Console.WriteLine("leaked");
        });
    }

    static void Subscribe(int count)
    {
        for (int i = 0; i < count; i++)
            PriceChanged += new Subscriber().OnPriceChanged;
        PriceChanged(null, EventArgs.Empty);
    }

    public static void Chain(int length)
    {
        for (int i = 0; i < length; i++)
            s_chain = new Link { Next = s_chain };
    }

    public static void PlantEachKindOfRoot()
    {
        Chain(1000);
        s_badges.Add(s_wearer = new Wearer(), new Badge());
        s_kept = new object[] { new Bulky[200_000], GC.AllocateArray<PinnedForGood>(100, pinned: true) };
        GCHandle.Alloc(new PinnedByHandle[100], GCHandleType.Pinned);
        GCHandle.Alloc(new OnlyWeak(), GCHandleType.Weak);
        using var started = new SemaphoreSlim(0);
        Program.Start(1, () =>
        {
            var local = new OnlyLocal();
            started.Release();
            Thread.Sleep(Timeout.Infinite);
            GC.KeepAlive(local);
        });
        started.Wait();
    }
}
