// An ASP.NET Core service with eight endpoints, and eight clients that keep it busy over loopback.
// It prints "ready" once it is warm, and exits when its input closes. With the argument "serve" it
// has no clients: it prints its address, and answers each line with the number of requests so far.
// With "logging" after that, ASP.NET Core's own log lines go to whoever traces them.
using System.Collections.Concurrent;
using System.IO.Compression;
using System.Text.Json;
using System.Text.RegularExpressions;
using System.Xml.Linq;

const int Clients = 8, WarmUpRequests = 2000;

var seeded = new Random(1);
var products = Enumerable.Range(0, 300)
    .Select(id => new Product(id, $"item {seeded.Next():x}", $"group{id % 12}", seeded.Next(9999) / 100m))
    .ToList();
var carts = new ConcurrentDictionary<int, Product[]>();

var builder = WebApplication.CreateBuilder();
builder.Logging.ClearProviders();
if (args is ["serve", "logging"])
    builder.Logging.AddEventSourceLogger();
var app = builder.Build();
bool onlyServes = args is ["serve", ..];
long requests = 0;
if (onlyServes)
    app.Use((context, next) =>
    {
        Interlocked.Increment(ref requests);
        return next(context);
    });
app.MapGet("/products/{n}", (int n) => products.Skip(n).Take(40));
app.MapGet("/search/{n}", (int n) => products.Where(p => Regex.IsMatch(p.Name, $"[a-f]{n % 10}+\\d")).Take(20));
app.MapGet("/totals/{n}", (int n) => products.Skip(n).GroupBy(p => p.Group)
    .Select(g => new { g.Key, Sum = g.Sum(p => p.Price) }).OrderBy(g => g.Sum));
app.MapGet("/feed/{n}", (int n) => XElement.Parse(new XElement("feed", products.Skip(n).Take(20)
    .Select(p => new XElement("item", new XAttribute("id", p.Id), p.Name))).ToString()).Value);
app.MapGet("/page/{n}", (int n) => string.Concat(products.Skip(n).Take(60)
    .Select(p => $"<li>{System.Net.WebUtility.HtmlEncode(p.Name)} {p.Price:N2} {DateTime.UtcNow:R}")));
app.MapGet("/export/{n}", (int n) =>
{
    var packed = new MemoryStream();
    using (var zip = new GZipStream(packed, CompressionLevel.Fastest))
        JsonSerializer.Serialize(zip, products.Skip(n).Take(30));
    return Convert.ToBase64String(packed.ToArray());
});
app.MapGet("/stock/{n}", async (int n) =>
{
    await Task.Yield();
    try { return Results.Ok(carts[n].MaxBy(p => p.Price)); }
    catch (KeyNotFoundException) { return Results.NotFound(); }
});
app.MapPost("/carts/{n}", (int n, Product[] cart) => (carts[n % 150] = cart).Sum(p => p.Price));
app.Urls.Add("http://127.0.0.1:0");
await app.StartAsync();
if (onlyServes)
{
    Console.WriteLine(app.Urls.First());
    while (Console.ReadLine() is not null)
        Console.WriteLine(Interlocked.Read(ref requests));
    return;
}

string[] paths = ["products", "search", "totals", "feed", "page", "export", "stock", "carts"];
var http = new HttpClient(new SocketsHttpHandler { UseProxy = false }) { BaseAddress = new Uri(app.Urls.First()) };
int served = 0;
for (int i = 0; i < Clients; i++)
    _ = Task.Run(async () =>
    {
        while (true)
        {
            int n = Random.Shared.Next(200);
            string path = $"{paths[Random.Shared.Next(paths.Length)]}/{n}";
            using var answer = await (path.StartsWith("carts")
                ? http.PostAsJsonAsync(path, products.Skip(n).Take(15))
                : http.GetAsync(path));
            if (Interlocked.Increment(ref served) == WarmUpRequests)
                Console.WriteLine("ready");
        }
    });
Console.In.ReadToEnd();

record Product(int Id, string Name, string Group, decimal Price);
