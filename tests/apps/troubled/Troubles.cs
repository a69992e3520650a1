using System.Diagnostics.Tracing;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

// One thread that spins in one method after another, so that a capture shows which times it holds.
static class Story
{
    const MethodImplOptions Distinct =
        MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization;

    static Thread teller;
    static volatile bool over;
    static long sink;

    // The previous method ends here, but not before it has had enough time to be sampled.
    public static void Tell(ThreadStart method)
    {
        over = true;
        teller?.Join();
        over = false;
        teller = method == null ? null : new Thread(method) { IsBackground = true };
        teller?.Start();
    }

    [MethodImpl(Distinct)]
    public static void LongAgo() => sink += Spin();

    [MethodImpl(Distinct)]
    public static void Lately() => sink += Spin();

    [MethodImpl(Distinct)]
    public static void LastWords() => sink += Spin();

    [MethodImpl(Distinct)]
    static long Spin()
    {
        long value = sink;
        for (long i = 0; i < 200_000_000 || !over; i++)
            value = value * 6364136223846793005 + i;
        return value;
    }
}

static class Troubles
{
    record Hoarded(object Next);

    static Hoarded hoard;

    public static void Hoard(int count)
    {
        for (int i = 0; i < count; i++)
            hoard = new Hoarded(hoard);
    }

    // Outside the managed heap, so that it causes no collection.
    public static void Grow(int mebibytes)
    {
        IntPtr block = Marshal.AllocHGlobal(mebibytes << 20);
        for (int offset = 0; offset < mebibytes << 20; offset += 4096)
            Marshal.WriteByte(block, offset, 1);
    }

    public static void ThrowAndCatch(string message)
    {
        try
        {
            throw new TimeoutException(message);
        }
        catch (TimeoutException)
        {
        }
    }
}

[EventSource(Name = "Troubled-Signals")]
sealed class Signals : EventSource
{
    public static readonly Signals Log = new();
    public static volatile int Level;

    readonly PollingCounter level;

    Signals() => level = new PollingCounter("level", this, () => Level);

    [NonEvent]
    public void Nothing()
    {
    }

    [Event(1)]
    public void OrderFailed(int Order, string Reason) => WriteEvent(1, Order, Reason);
}

// The program's own reader of the runtime's counters. It counts the rounds of readings.
sealed class Listener : EventListener
{
    int heard;

    public Listener(string seconds)
    {
        var runtime = EventSource.GetSources().First(source => source.Name == "System.Runtime");
        EnableEvents(runtime, EventLevel.Critical, EventKeywords.None,
            new Dictionary<string, string> { ["EventCounterIntervalSec"] = seconds });
    }

    public int Heard => heard;

    protected override void OnEventWritten(EventWrittenEventArgs written)
    {
        if (written.EventName == "EventCounters" &&
            ((IDictionary<string, object>)written.Payload[0])["Name"] is "cpu-usage")
            Interlocked.Increment(ref heard);
    }
}
