// A small web service with a few hot spots to find. `Orders load URL` keeps one busy.
using Orders;

if (args is ["load", var target])
{
    await Load.RunAsync(new Uri(target));
    return;
}

var builder = WebApplication.CreateSlimBuilder();
builder.Logging.ClearProviders();
builder.WebHost.UseUrls("http://127.0.0.1:0");

var app = builder.Build();
app.MapGet("/orders/{id:int}", (int id) => Shop.PriceOrder(id));
app.MapGet("/search/{term}", (string term) => Shop.Search(term));
await app.StartAsync();
Console.WriteLine(app.Urls.First());
await app.WaitForShutdownAsync();
