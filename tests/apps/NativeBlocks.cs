using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace TestApp;

// Takes known amounts of native memory each time it reads the line "report".
static class NativeBlocks
{
    const int MiB = 1 << 20, ReadWrite = 3, PrivateAnonymous = 0x22;

    [DllImport("libc")]
    static extern nint mmap(nint address, nint size, int protection, int flags, int fd, nint offset);

    [DllImport("libc")]
    static extern int munmap(nint address, nint size);

    [DllImport("libc")]
    static extern nint malloc(nint size);

    [DllImport("libc")]
    static extern nint realloc(nint block, nint size);

    [DllImport("libc")]
    static extern void free(nint block);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void MapAndKeep()
    {
        for (int i = 0; i < 8; i++)
        {
            nint block = mmap(0, MiB, ReadWrite, PrivateAnonymous, -1, 0);
            for (int offset = 0; offset < MiB; offset += 1024)
                Marshal.WriteByte(block, offset, 1);
        }
    }

    // Holds 64 MiB for a moment, and keeps the last of them.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void MapAndReturn()
    {
        nint block = mmap(0, 64 * MiB, ReadWrite, PrivateAnonymous, -1, 0);
        munmap(block, 63 * MiB);
    }

    // Of 1,000 blocks that grow from 100 to 1,000 bytes, it keeps every fourth.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void AllocateAndLeak()
    {
        for (int i = 0; i < 1000; i++)
        {
            nint block = realloc(malloc(100), 1000);
            if (i % 4 != 0)
                free(block);
        }
    }

    static string Plant()
    {
        MapAndKeep();
        MapAndReturn();
        AllocateAndLeak();
        return "{}";
    }

    public static void Serve()
    {
        Plant(); // so that compiling these methods takes nothing later
        Program.Report = Plant;
    }
}
