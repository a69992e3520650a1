// The service of the guides in docs/guides. It prints "ready", and then answers each line of its
// input with that line, once the ailment that it names has set in.
// `Orders batch BUILD` is a load test instead, in which the build "change" has a slower step.
using Orders;

if (args is ["batch", var build])
{
    Batch.Run(build == "change" ? 5 : 1);
    return;
}

var builder = WebApplication.CreateSlimBuilder();
builder.Logging.ClearProviders();
var app = builder.Build();
app.Urls.Add("http://127.0.0.1:0");
app.MapGet("/orders/{id:int}", async (int id) =>
{
    await Task.Delay(1);
    return Stock.Reserve(id);
});
app.MapGet("/reports/daily", async () =>
{
    await Task.Delay(1);
    return Reports.Rebuild();
});
app.Start();

var client = new HttpClient(new SocketsHttpHandler { UseProxy = false })
{
    BaseAddress = new Uri(app.Urls.First()),
    Timeout = Timeout.InfiniteTimeSpan,
};
var ailments = new Dictionary<string, Action>
{
    ["ping"] = () => { },
    ["spin"] = () => new Thread(Outbox.Poll) { IsBackground = true, Name = "outbox" }.Start(),
    ["leak"] = () => Sessions.Open(5000),
    ["seep"] = () => new Thread(Codec.Open) { IsBackground = true }.Start(),
    ["stumble"] = Reports.Stumble,
    ["queue"] = () =>
    {
        ThreadPool.SetMinThreads(16, 16);
        for (int customer = 0; customer < 4; customer++)
            _ = Task.Run(OrderForEver);
    },
    ["stall"] = () =>
    {
        Reports.Stuck = true;
        _ = client.GetStringAsync("/reports/daily");
    },
    ["recover"] = () => Reports.Stuck = false,
};

Console.WriteLine("ready");
while (Console.ReadLine() is string line)
{
    ailments[line]();
    Console.WriteLine(line);
}

async Task OrderForEver()
{
    for (int id = 1; ; id++)
        await client.GetStringAsync($"/orders/{id}");
}
