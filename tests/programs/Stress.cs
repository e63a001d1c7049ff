// Everything at once, each on a thread of its own, with collections and snapshots in between. Arguments: rounds, two libraries.
using System;
using System.Diagnostics;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

class Marker { }

static unsafe class Stress
{
    static readonly System.Collections.Concurrent.ConcurrentBag<Marker> markers = new();
    static volatile bool finished;
    static object garbage;

    [DllImport("stress")] static extern int fork_and_wait(int status);
    [DllImport("stress")] static extern void call_on_small_thread(delegate* unmanaged<void> callback);

    [DllImport("libmixedtrace.so")] static extern int mixedtrace_snapshot(string name);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Mark() => markers.Add(new Marker());

    [UnmanagedCallersOnly]
    static void Callback() => Throw(0);

    static void UseLibrary(string path)
    {
        IntPtr library = NativeLibrary.Load(path);
        ((delegate* unmanaged<void>)NativeLibrary.GetExport(library, "use_plugin"))();
        NativeLibrary.Free(library);
    }

    static void Throw(int round)
    {
        try { Console.Write(round % 2 == 0 ? int.Parse("no number") : ((string)null).Length); }
        catch (Exception) { Marshal.FreeHGlobal(Marshal.AllocHGlobal(100)); }
    }

    static void Spawn(int round)
    {
        using var child = Process.Start("/bin/sh", new[] { "-c", "exit " + round % 100 });
        child.WaitForExit();
        if (child.ExitCode != round % 100) Environment.FailFast("wrong status");
    }

    static void StartThread(int round)
    {
        var thread = new Thread(() => Throw(round), 128 << 10) { Name = "brief " + round };
        thread.Start();
        thread.Join();
    }

    static Thread Start(ThreadStart body)
    {
        var thread = new Thread(body);
        thread.Start();
        return thread;
    }

    static void Main(string[] arguments)
    {
        int rounds = int.Parse(arguments[0]);
        bool launched = Environment.GetEnvironmentVariable("MIXEDTRACE_OUTPUT") != null;
        var chores = new Action<int>[] {
            round => UseLibrary(arguments[1 + round % 2]),
            round => UseLibrary(arguments[2 - round % 2]),
            round => call_on_small_thread(&Callback),
            round => { if (fork_and_wait(round % 100) != round % 100) Environment.FailFast("wrong status"); },
            round => { Unloading.Dynamic(round); Unloading.Emitted(round); },
            round => { if (round % 4 == 0) Unloading.Loaded(round / 4); },
            Throw, Spawn, StartThread,
        };
        Thread collector = Start(() =>
        {
            for (int pass = 0; !finished; pass++)
            {
                for (int count = 0; count < 100; count++) garbage = new byte[count * 10];
                GC.Collect(pass % 3, GCCollectionMode.Forced, blocking: pass % 2 == 0, compacting: pass % 4 == 0);
                if (launched && pass % 5 == 1 && pass < 60 && mixedtrace_snapshot("pass " + pass) != 0) Environment.FailFast("no snapshot");
                Thread.Sleep(20);
            }
        });
        chores.Select(chore => Start(() =>
        {
            for (int round = 0; round < rounds; round++)
            {
                chore(round);
                Mark();
            }
        })).ToList().ForEach(thread => thread.Join());
        finished = true;
        collector.Join();
        Console.WriteLine(markers.Count);
    }
}
