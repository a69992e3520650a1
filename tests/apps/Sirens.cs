using System.Runtime.CompilerServices;

namespace TestApp;

// Each "report" throws one numbered exception, whose message would do harm as markup or in a terminal.
static class Sirens
{
    static int raised;

    public static void RaiseOnReport()
    {
        Program.Start(1, Work.SpinAndRest);
        Program.Report = Raise;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static string Raise()
    {
        try
        {
            throw new TimeoutException($"alarm {++raised} secret </script><b>\u001b[31m");
        }
        catch (TimeoutException)
        {
            return raised.ToString();
        }
    }
}
