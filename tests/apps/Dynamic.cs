using System.Reflection.Emit;
using System.Runtime.CompilerServices;

namespace TestApp;

// Generated methods that are collected after use, so that later ones take over their addresses.
// DynamicA only ever runs under RunA, and DynamicB under RunB.
static class Dynamic
{
    const int Rounds = 100_000_000;

    public static void Alternate()
    {
        while (true)
        {
            RunA();
            Collect();
            RunB();
            Collect();
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static void RunA() => CountDown("DynamicA")(Rounds);

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static void RunB() => CountDown("DynamicB")(Rounds);

    // The code goes only after a finalizer that another finalizer sets up.
    static void Collect()
    {
        for (int i = 0; i < 3; i++)
        {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
    }

    static Func<int, int> CountDown(string name)
    {
        var method = new DynamicMethod(name, typeof(int), new[] { typeof(int) });
        ILGenerator il = method.GetILGenerator();
        Label again = il.DefineLabel();
        il.MarkLabel(again);
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ldc_I4_1);
        il.Emit(OpCodes.Sub);
        il.Emit(OpCodes.Dup);
        il.Emit(OpCodes.Starg_S, (byte)0);
        il.Emit(OpCodes.Brtrue_S, again);
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ret);
        return method.CreateDelegate<Func<int, int>>();
    }
}
