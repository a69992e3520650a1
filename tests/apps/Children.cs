using System.Diagnostics;
using System.Runtime.InteropServices;

[assembly: System.Runtime.Versioning.SupportedOSPlatform("linux")]

namespace TestApp;

static class Children
{
    const int SetDescriptorFlags = 2;

    [DllImport("libc")]
    static extern int fcntl(int fd, int command, int argument);

    // Starts a child at each SIGWINCH. It keeps all our descriptors, as after a plain fork, and
    // lives until our input closes.
    public static void StartOnSignal()
    {
        using var registration = PosixSignalRegistration.Create(PosixSignal.SIGWINCH, _ =>
        {
            for (int fd = 3; fd < 256; fd++)
                fcntl(fd, SetDescriptorFlags, 0);
            Process.Start("cat");
            Console.WriteLine("started");
        });
        Work.SpinAndRest();
    }
}
