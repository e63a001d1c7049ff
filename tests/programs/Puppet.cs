// Does what each line of its input says, and answers with a line.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

static class Puppet
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;
    // Samplers take every block of this size.
    const int Size = 8 << 20;

    [DllImport("puppet")] static extern IntPtr puppet_allocate(int size);
    [DllImport("puppet")] static extern void puppet_free(IntPtr block);
    [DllImport("puppet")] static extern IntPtr puppet_malloc_address();
    [DllImport("puppet")] static extern void puppet_close_all_from(int first);
    [DllImport("puppet_late")] static extern IntPtr late_allocate(int size);

    static readonly List<byte[]> objects = new();
    static readonly List<IntPtr> blocks = new();
    static readonly ManualResetEventSlim stopping = new();
    static PosixSignalRegistration[] registrations;

    [MethodImpl(Apart)] static void KeepObject() => objects.Add(new byte[Size - 24]);
    [MethodImpl(Apart)] static void KeepBlock() => blocks.Add(puppet_allocate(Size));
    [MethodImpl(Apart)] static void KeepLateBlock() => blocks.Add(late_allocate(Size));
    [MethodImpl(Apart)] static void KeepSmallBlock() => blocks.Add(Marshal.AllocHGlobal(100));

    static void Release()
    {
        objects.Clear();
        blocks.ForEach(puppet_free);
        blocks.Clear();
    }

    static void Repeat(string times, Action action)
    {
        for (int i = int.Parse(times); i > 0; i--) action();
    }

    static void ShutDown(PosixSignalContext context)
    {
        context.Cancel = true;
        Release();
        Console.WriteLine(context.Signal);
        stopping.Set();
    }

    static object Obey(string verb, string argument)
    {
        switch (verb)
        {
            case "pid": return Environment.ProcessId;
            case "keep": Repeat(argument, () => { KeepObject(); KeepBlock(); }); break;
            case "late": Repeat(argument, KeepLateBlock); break;
            case "small": Repeat(argument, KeepSmallBlock); break;
            case "touch": objects.ForEach(array => Array.Fill(array, (byte)1)); break;
            case "grow": objects.Add(new byte[int.Parse(argument)]); return GC.CollectionCount(0);
            case "reserve": return GC.TryStartNoGCRegion(int.Parse(argument));
            case "unreserve": GC.EndNoGCRegion(); break;
            case "release": Release(); break;
            case "malloc": return puppet_malloc_address();
            case "descriptors": return Directory.GetFileSystemEntries("/proc/self/fd").Length;
            case "close": puppet_close_all_from(int.Parse(argument)); break;
            case "label": Mixedtrace.SetLabel(argument); break;
            case "labels": Repeat(argument, () => { Mixedtrace.SetLabel(Guid.NewGuid().ToString()); KeepSmallBlock(); }); break;
            case "snapshot": return Mixedtrace.Snapshot(argument);
            case "pause": return Mixedtrace.Pause();
            case "resume": return Mixedtrace.Resume();
            case "reset": return Mixedtrace.Reset();
            case "native": return Mixedtrace.SetNativeFrames(argument == "on");
            case "interval": return Mixedtrace.SetSampleInterval(ulong.Parse(argument));
            case "serve":
                registrations = new[] { PosixSignal.SIGINT, PosixSignal.SIGTERM }
                    .Select(signal => PosixSignalRegistration.Create(signal, ShutDown)).ToArray();
                break;
            default: throw new ArgumentException(verb);
        }
        return "done";
    }

    static void Main()
    {
        for (string line; registrations == null && (line = Console.ReadLine()) != null;)
        {
            string[] words = line.Split(' ', 2);
            Console.WriteLine(Obey(words[0], words.ElementAtOrDefault(1)));
        }
        if (registrations != null) stopping.Wait();
    }
}
