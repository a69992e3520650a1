using System.Diagnostics;
using System.Runtime.CompilerServices;

namespace TestApp;

sealed class AlarmException : Exception
{
    public AlarmException(string message) : base(message) { }
}

// Idle until it is told to work for a moment and then throw.
static class Alarms
{
    static long s_sum;

    public static void RaiseOnReport() => Program.Report = () =>
    {
        LeadUp();
        try
        {
            throw new AlarmException("card 4111 <declined>");
        }
        catch (AlarmException)
        {
            return "{}";
        }
    };

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void LeadUp()
    {
        using var self = Process.GetCurrentProcess();
        var end = self.TotalProcessorTime + TimeSpan.FromMilliseconds(300);
        while (self.TotalProcessorTime < end)
            for (int i = 0; i < 1000000; i++)
                s_sum += i;
    }
}
