namespace TestApp;

// A process for tests to capture: `TestApp SCENARIO [ARGUMENT]`. It prints "ready" once the
// scenario runs, echoes each line of its input to show that it is alive, and exits when the input
// closes.
static class Program
{
    static readonly Dictionary<string, Action<int?>> Scenarios = new()
    {
        ["idle"] = _ => { },
        ["sirens"] = _ => Sirens.RaiseOnReport(),
        ["spin"] = threads => Start(threads ?? 1, Work.Spin),
        ["alarms"] = _ => Alarms.RaiseOnReport(),
        ["light"] = _ => Start(1, Work.SpinAndRest),
        ["blocked"] = threads =>
        {
            Blocked.StartAll(threads ?? 50);
            Start(1, Work.Spin);
        },
        ["deep"] = depth => Start(1, () => Work.Recurse(depth ?? 300)),
        ["held"] = count => Held.Plant(count ?? 100000),
        ["held-timed"] = count => Held.PlantAndReportStalls(count ?? 100000),
        ["held-under-load"] = count => Held.PlantUnderLoad(count ?? 100000),
        ["leak"] = count => Leaks.SubscribeOnSignal(count ?? 5000),
        ["roots"] = _ => Leaks.PlantEachKindOfRoot(),
        ["hot-line"] = _ => Start(1, HotLine.Run),
        ["hot-line-on-report"] = _ => Planted.OnReport(HotLine.Begin),
        ["dumped"] = _ => Dumped.Plant(),
        ["dumped-busy"] = _ => DumpedBusy.Plant(),
        ["dumped-crash"] = _ => Dumped.CrashOnReport(),
        ["dumped-collecting"] = _ => Dumped.CollectForEverOnReport(),
        ["split"] = _ => Start(1, Work.Split),
        ["orders"] = cost => Start(1, () => Orders.Serve(cost ?? 1)),
        ["thirds"] = _ => Start(1, SelfTimed.Thirds),
        ["copy-split"] = _ => Start(1, SelfTimed.CopySplit),
        ["ping-pong"] = _ => SelfTimed.PingPong(),
        ["leaf"] = _ => Start(1, SelfTimed.CallLeaf),
        ["timed-waits"] = _ => SelfTimed.Waits(),
        ["native-blocks"] = _ => NativeBlocks.Serve(),
        ["parent"] = _ => Start(1, Children.StartOnSignal),
        ["cues"] = declared => Start(1, () => Cues.Drive(declared == 1)),
        ["planted-collections"] = _ => Planted.OnReport(Planted.Collect),
        ["planted-storm"] = count => Planted.OnReport(() => Planted.Storm(count ?? 1000)),
        ["planted-churn"] = _ => Planted.OnReport(Planted.Churn),
        ["planted-throws"] = _ => Planted.OnReport(Planted.Throw),
        ["planted-allocations"] = _ => Planted.OnReport(Planted.Allocate),
        ["planted-waits"] = _ => Planted.OnReport(Planted.Contend),
        ["planted-deadlock"] = _ => Planted.OnReport(Planted.Deadlock),
        ["planted-awaits"] = _ => Planted.OnReport(Planted.AwaitChain),
        ["planted-events"] = _ => Planted.PrepareEvents(Planted.WriteEvents),
        ["planted-flood"] = _ => Planted.PrepareEvents(Planted.Flood),
        ["counted"] = rounds => Counted.Prepare(rounds ?? 0),
        ["counted-plugins"] = _ => Counted.LoadPlugins(),
        ["counted-deep"] = _ => Counted.Descend(),
        ["counted-far"] = _ => Counted.CountFar(),
        ["dynamic"] = _ => Start(1, Dynamic.Alternate),
        ["eras"] = _ => Eras.Run(),
        ["eras-storm"] = _ => Eras.Storm(),
        ["native-wait"] = milliseconds => Start(1, () => Mixed.WithNativeWait(milliseconds ?? 20)),
        ["lock-wait"] = _ => Start(3, Mixed.WithLock),
        ["bursts"] = _ => Start(1, Mixed.InPoolBursts),
        ["native-busy"] = _ => Start(1, Mixed.InNativeCode),
        ["start-up"] = status => Launched.StartUp(status ?? 0),
        ["start-child"] = _ => Launched.StartChild(),
        ["debug-output"] = _ => Launched.WriteDebugOutput(),
        ["lines"] = _ => Planted.OnReport(() => Lines.Run()),
        ["markers"] = count => Launched.AllocateMarkers(count ?? 1000),
        ["ticking"] = _ => Start(1, Ticking.Run),
        ["lazy-gauge"] = _ => Ticking.AddLazyGauge(),
        ["compiling"] = _ => Start(1, Ticking.CompileForEver),
        ["short-threads"] = _ => Start(1, Mixed.InShortThreads),
    };

    // Answers the line "report", where a scenario has something to tell.
    public static Func<string> Report = SelfTimed.ReportTicks;

    public static void Start(int threads, ThreadStart body)
    {
        for (int i = 0; i < threads; i++)
            new Thread(body) { IsBackground = true }.Start();
    }

    static int Main(string[] args)
    {
        if (args.Length == 0 || !Scenarios.TryGetValue(args[0], out var scenario))
        {
            Console.Error.WriteLine($"scenarios: {string.Join(", ", Scenarios.Keys)}");
            return 2;
        }
        scenario(args.Length > 1 ? int.Parse(args[1]) : null);
        Console.WriteLine("ready");
        while (Console.ReadLine() is string line)
            Console.WriteLine(line == "report" ? Report() : line);
        return 0;
    }
}
