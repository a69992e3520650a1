namespace TestApp;

sealed class HeldMarker
{
    public long Number;
}

// An exact number of small objects that a static field holds, for heap snapshots and dumps.
static class Held
{
    static HeldMarker[] s_markers;
    static volatile object s_garbage;

    public static void Plant(int count)
    {
        s_markers = new HeldMarker[count];
        for (int i = 0; i < count; i++)
            s_markers[i] = new HeldMarker { Number = i };
    }

    public static void PlantAndReportStalls(int count)
    {
        Plant(count);
        Program.Start(1, () =>
        {
            for (var clock = System.Diagnostics.Stopwatch.StartNew(); ; clock.Restart())
            {
                Thread.Sleep(1);
                if (clock.ElapsedMilliseconds > 30)
                    Console.WriteLine(clock.ElapsedMilliseconds);
            }
        });
    }

    public static void PlantUnderLoad(int count)
    {
        Plant(count);
        Program.Start(2, () =>
        {
            for (int i = 1; ; i++)
            {
                s_garbage = new byte[i % 2000];
                if (i % 20000 != 0)
                    continue;
                GC.Collect();
                Thread.Sleep(5);
            }
        });
    }
}
