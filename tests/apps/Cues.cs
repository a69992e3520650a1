using System.Diagnostics.Tracing;
using System.Runtime.CompilerServices;

namespace TestApp;

// Drives a manual capture from its own code: one snapshot of First, and one of Second.
static class Cues
{
    [EventSource(Name = "FleetProf")]
    sealed class Declared : EventSource
    {
        [Event(1)] public void Start() => WriteEvent(1);
        [Event(2)] public void Snapshot() => WriteEvent(2);
        [Event(3)] public void Stop() => WriteEvent(3);
        [Event(4)] public void Other() => WriteEvent(4);
    }

    static readonly EventSource Recording = new("FleetProf-Recording");

    // The commands are a class's methods, or else are written by name.
    public static void Drive(bool declared)
    {
        EventSource control = declared ? new Declared() : new EventSource("FleetProf");
        void Say(string name)
        {
            if (declared)
                typeof(Declared).GetMethod(name)!.Invoke(control, null);
            else
                control.Write(name);
        }

        WaitUntil(control.IsEnabled);
        foreach (Action step in new Action[] { First, Second })
        {
            Say("Other");
            Unrecorded();
            Say("Start");
            WaitUntil(Recording.IsEnabled);
            step();
            Say("Snapshot");
            WaitUntil(() => !Recording.IsEnabled());
        }
        Say("Stop");
        WaitUntil(() => !control.IsEnabled());
        Console.WriteLine("detached");
    }

    static void WaitUntil(Func<bool> condition)
    {
        while (!condition())
            Thread.Sleep(5);
    }

    // By work and not by the clock, so that a starved process is sampled as often.
    static void Burn(int millions)
    {
        for (int i = 0; i < millions; i++)
            Work.Burn(1_000_000);
    }

    const MethodImplOptions Distinct =
        MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization;

    [MethodImpl(Distinct)]
    static void Unrecorded() => Burn(100);

    [MethodImpl(Distinct)]
    static void First() => Burn(300);

    [MethodImpl(Distinct)]
    static void Second() => Burn(300);
}
