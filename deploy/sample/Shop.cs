using System.Runtime.CompilerServices;

namespace Orders;

public record Product(int Id, string Name, long Cents);

public record Order(int Id, long Cents, int[] Products);

// Hot methods are kept from being inlined, so that each shows under its own name.
public static class Shop
{
    static readonly string[] Words = ["copper", "kettle", "walnut", "lamp", "linen", "basket", "stone"];

    static readonly Product[] Catalogue = Enumerable.Range(0, 400)
        .Select(id => new Product(id, $"{Words[id % 7]} {Words[id / 7 % 7]} {id}", 199 + id * 37 % 5000))
        .ToArray();

    public static Order PriceOrder(int id)
    {
        var basket = Enumerable.Range(0, 15).Select(line => Catalogue[(id + line * 31) % Catalogue.Length]).ToArray();
        long cents = basket.Sum(product => product.Cents) - BestDiscount(basket);
        return new Order(id, cents, basket.Select(product => product.Id).ToArray());
    }

    public static Product[] Search(string term) =>
        Catalogue.OrderBy(product => EditDistance(term, product.Name)).Take(5).ToArray();

    // Tries every combination of products for a bundle: the planted hot spot.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static long BestDiscount(Product[] basket)
    {
        long best = 0;
        for (int bundle = 1; bundle < 1 << basket.Length; bundle++)
        {
            long cents = 0;
            for (int line = 0; line < basket.Length; line++)
                cents += (bundle >> line & 1) * basket[line].Cents;
            if (cents % 100 == 0)
                best = Math.Max(best, cents / 10);
        }
        return best;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int EditDistance(string typed, string name)
    {
        var row = new int[name.Length + 1];
        for (int j = 0; j < row.Length; j++)
            row[j] = j;
        foreach (char letter in typed)
        {
            int diagonal = row[0]++;
            for (int j = 1; j < row.Length; j++)
                (diagonal, row[j]) = (row[j], Math.Min(Math.Min(row[j], row[j - 1]) + 1, diagonal + (letter == name[j - 1] ? 0 : 1)));
        }
        return row[^1];
    }
}
