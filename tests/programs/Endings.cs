// Keeps 1000 objects, then does what each line of its input says.
using System;
using System.Diagnostics.Tracing;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

class Kept { }

class Wrapper
{
    readonly IntPtr block = Marshal.AllocHGlobal(1000);

    ~Wrapper() => Marshal.FreeHGlobal(block);
}

class Listener : EventListener
{
    public static volatile bool heard;

    protected override void OnEventWritten(EventWrittenEventArgs written) => heard = true;

    protected override void OnEventSourceCreated(EventSource source)
    {
        if (source.Name == "Microsoft-Windows-DotNETRuntime") EnableEvents(source, EventLevel.Verbose, (EventKeywords)1);
    }
}

static class Endings
{
    static readonly System.Collections.Generic.List<Kept> kept = new();
    static object garbage;

    [DllImport("libc")] static extern void exit(int status);
    [DllImport("libc")] static extern void abort();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Keep()
    {
        for (int count = 0; count < 1000; count++)
        {
            kept.Add(new Kept());
            garbage = new Kept();
        }
        garbage = null;
    }

    static int Recurse(int depth) => Recurse(depth + 1) + 1;

    static void Bustle()
    {
        for (int round = 0; ; round++)
        {
            garbage = new byte[round % 100_000];
            Marshal.FreeHGlobal(Marshal.AllocHGlobal(100));
            try { if (round % 100 == 0) int.Parse("no number"); }
            catch (FormatException) { GC.Collect(2, GCCollectionMode.Forced, blocking: false); }
        }
    }

    static void OnThread(ThreadStart body)
    {
        var thread = new Thread(body, 256 << 10);
        thread.Start();
        thread.Join();
    }

    static int Main()
    {
        for (string line = "keep"; line != null; line = Console.ReadLine())
        {
            switch (line)
            {
                case "keep": Keep(); break;
                case "collect": GC.Collect(); break;
                case "listen": using (new Listener()) for (; !Listener.heard; Thread.Sleep(10)) GC.Collect(); break;
                case "collect-at-exit": AppDomain.CurrentDomain.ProcessExit += (_, _) => { for (int count = 0; count < 5; count++) GC.Collect(); }; break;
                case "abandon": OnThread(() => new Wrapper()); break;
                case "bustle": for (int count = 0; count < 4; count++) new Thread(Bustle) { IsBackground = true }.Start(); break;
                case "return": return 3;
                case "exit": Environment.Exit(4); break;
                // On .NET 6 the join can return while the process is ending.
                case "exit-on-thread": OnThread(() => Environment.Exit(5)); Thread.Sleep(Timeout.Infinite); break;
                case "native-exit": exit(6); break;
                case "abort": abort(); break;
                case "throw": throw new InvalidOperationException("planted");
                case "throw-on-thread": OnThread(() => throw new InvalidOperationException("planted")); break;
                case "fail-fast": Environment.FailFast("planted"); break;
                case "out-of-memory": for (var hoard = new object[0]; ;) hoard = new object[] { hoard, new byte[10000] };
                case "overflow": OnThread(() => Recurse(0)); break;
            }
            Console.WriteLine("done");
        }
        return 0;
    }
}
