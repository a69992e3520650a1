using System.Runtime.CompilerServices;

namespace TestApp;

// A lightly loaded service of four equal steps, in which a release can make one cost more.
static class Orders
{
    const MethodImplOptions Distinct =
        MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization;
    const int Rounds = 2_000_000;

    [MethodImpl(Distinct)]
    public static void Serve(int pricingCost)
    {
        while (true)
        {
            Parse();
            Check();
            Price(pricingCost);
            Render();
            Thread.Sleep(60);
        }
    }

    [MethodImpl(Distinct)]
    static void Parse() => Work.Burn(Rounds);

    [MethodImpl(Distinct)]
    static void Check() => Work.Burn(Rounds);

    [MethodImpl(Distinct)]
    static void Price(int cost) => Work.Burn(Rounds * cost);

    [MethodImpl(Distinct)]
    static void Render() => Work.Burn(Rounds);
}
