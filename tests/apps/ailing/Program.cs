// The service of the guides in docs/guides. It prints "ready", and then answers each line of its
// input with that line, once the ailment that it names has set in.
// `Orders batch ROUNDS` is a load test instead: it prices orders until it is killed.
using Orders;

if (args is ["batch", var rounds])
{
    Batch.Run(int.Parse(rounds));
    return;
}

var builder = WebApplication.CreateSlimBuilder();
builder.Logging.ClearProviders();
var app = builder.Build();
app.Urls.Add("http://127.0.0.1:0");
app.MapGet("/orders/{id:int}", async (int id) =>
{
    await Task.Yield();
    return Stock.Reserve(id);
});
app.MapGet("/reports/daily", async () =>
{
    await Task.Yield();
    return Reports.Rebuild();
});
app.Start();

var client = new HttpClient(new SocketsHttpHandler { UseProxy = false })
{
    BaseAddress = new Uri(app.Urls.First()),
};
var ailments = new Dictionary<string, Action>
{
    ["ping"] = () => { },
    ["spin"] = () => new Thread(Outbox.Poll) { IsBackground = true, Name = "outbox" }.Start(),
    ["leak"] = () => Sessions.Open(5000),
    ["stumble"] = Reports.Stumble,
    ["queue"] = () =>
    {
        ThreadPool.SetMinThreads(16, 16);
        for (int customer = 0; customer < 4; customer++)
            _ = Task.Run(OrderForEver);
    },
    ["stall"] = () => client.GetStringAsync("/reports/daily").Wait(),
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
