// Ordinary application code with no hints to the compiler, so that tiering and profile-guided
// inlining differ from start to start. It prints "ready", and exits when its input closes.
using System.Text;
using System.Text.Json;
using System.Text.RegularExpressions;

new Thread(() =>
{
    var random = new Random();
    while (true)
        Orders.Handle(random);
})
{ IsBackground = true }.Start();
Console.WriteLine("ready");
Console.In.ReadToEnd();

record Line(string Sku, int Quantity, decimal Price);

record Order(string Customer, List<Line> Lines);

static class Orders
{
    public static long Sink;

    public static void Handle(Random random)
    {
        Order order = Wire.RoundTrip(Make(random));
        Sink += Validation.Check(order) + Stock.Reserve(order);
        Sink += Invoice.Render(order, Pricing.Quote(order)).Length;
    }

    static Order Make(Random random) => new(
        $"customer{random.Next(1000)}@example.com",
        Enumerable.Range(0, random.Next(10, 30))
            .Select(_ => new Line($"SKU-{random.Next(500)}", random.Next(1, 9), random.Next(9999) / 100m))
            .ToList());
}

static class Wire
{
    public static Order RoundTrip(Order order) =>
        JsonSerializer.Deserialize<Order>(JsonSerializer.Serialize(order));
}

static class Validation
{
    static readonly Regex Sku = new(@"^[A-Z]+-\d+$");

    public static int Check(Order order) => order.Lines.Count(line => Sku.IsMatch(line.Sku));
}

static class Stock
{
    public static int Reserve(Order order) =>
        order.Lines.GroupBy(line => line.Sku).OrderBy(group => group.Key)
            .Sum(group => group.Sum(line => line.Quantity));
}

static class Pricing
{
    const int Offers = 6; // the slower build doubles this

    public static decimal Quote(Order order)
    {
        decimal best = decimal.MaxValue;
        for (int offer = 0; offer < Offers; offer++)
        {
            decimal total = 0;
            foreach (Line line in order.Lines)
                total += Math.Round(line.Price * line.Quantity * (100 - offer) / 100, 2);
            best = Math.Min(best, total);
        }
        return best;
    }
}

static class Invoice
{
    public static string Render(Order order, decimal total)
    {
        var text = new StringBuilder(order.Customer);
        foreach (Line line in order.Lines)
            text.AppendLine($"{line.Sku,-10} {line.Quantity,3} {line.Price:F2}");
        return text.Append(total).ToString();
    }
}
