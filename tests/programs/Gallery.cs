// A Tizen app's life: it allocates, and then runs until it is stopped. A file beside it can end it at once.
using System;
using System.Collections.Generic;
using System.IO;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

static class Gallery
{
    static readonly List<byte[]> Pictures = new List<byte[]>(100);

    [DllImport("device_leaks")]
    static extern void leak_blocks(int count, nint size);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Open()
    {
        for (int index = 0; index < 100; index++)
            Pictures.Add(new byte[50000]);
        leak_blocks(10, 300007);
        GC.KeepAlive(new byte[60000]);
    }

    static int Main()
    {
        Open();
        string folder = AppContext.BaseDirectory;
        string[] variables = { "AUL_APPID", "USER", "MIXEDTRACE_MAX_FILE" };
        File.WriteAllText(folder + "id", string.Join(' ', Array.ConvertAll(variables, Environment.GetEnvironmentVariable)));
        File.WriteAllText(folder + "pid.new", Environment.ProcessId.ToString());
        File.Move(folder + "pid.new", folder + "pid", true);
        if (!File.Exists(folder + "status"))
            Thread.Sleep(Timeout.Infinite);
        Console.WriteLine("giving up");
        return int.Parse(File.ReadAllText(folder + "status"));
    }
}
