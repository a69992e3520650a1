// A stand-in for a busy service: 100 threads serve 2,000 routes. Every request passes the same 20
// stages and then 40 to 70 of its route's own, does a little work, and waits for a "database".
// It prints "ready", and exits when its input closes.
using System.Runtime.CompilerServices;
using System.Text.Json;

const int Threads = 100, Routes = 2000, SharedStages = 20;

Func<Stage, Stage>[] kinds =
[
    next => new Stage<byte>(next), next => new Stage<short>(next), next => new Stage<int>(next),
    next => new Stage<long>(next), next => new Stage<float>(next), next => new Stage<double>(next),
    next => new Stage<char>(next), next => new Stage<bool>(next), next => new Stage<Guid>(next),
    next => new Stage<decimal>(next), next => new Stage<DateTime>(next),
    next => new Stage<TimeSpan>(next),
];

var seeded = new Random(1);
var routes = new Stage[Routes];
for (int i = 0; i < Routes; i++)
{
    Stage first = new Handler();
    for (int own = seeded.Next(40, 71); own > 0; own--)
        first = kinds[seeded.Next(kinds.Length)](first);
    for (int shared = 0; shared < SharedStages; shared++)
        first = kinds[shared % kinds.Length](first);
    routes[i] = first;
}

for (int i = 0; i < Threads; i++)
{
    var random = new Random(i);
    new Thread(() =>
    {
        while (true)
            routes[random.Next(Routes)].Serve(random);
    })
    { IsBackground = true }.Start();
}
Console.WriteLine("ready");
Console.In.ReadToEnd();

abstract class Stage
{
    public abstract int Serve(Random random);
}

// Each value type gets machine code and a name of its own.
class Stage<T>(Stage next) : Stage where T : struct
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public override int Serve(Random random) => next.Serve(random) + 1;
}

class Handler : Stage
{
    public override int Serve(Random random)
    {
        var rows = Enumerable.Range(0, 40).Select(_ => random.Next()).Order().ToArray();
        string body = JsonSerializer.Serialize(rows);
        Thread.Sleep(random.Next(2, 12));
        return body.Length;
    }
}
