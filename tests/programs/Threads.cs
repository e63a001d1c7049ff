// Leaves 250 managed and 250 native threads running, beside as many that end. With the argument `pause` it
// waits for a line before and after that, and starts 450 more beforehand.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using static System.Runtime.CompilerServices.MethodImplOptions;

static class Threads
{
    static readonly SemaphoreSlim started = new(0);

    [DllImport("threads")] static extern void leave_running();
    [DllImport("threads")] static extern void start_and_join();

    static void Pump()
    {
        (stackalloc byte[96 * 1024]).Fill(1);
        started.Release();
        Thread.Sleep(Timeout.Infinite);
    }

    [MethodImpl(NoInlining)]
    static void Resubscribe(string name)
    {
        new Thread(Pump, 512 * 1024) { IsBackground = true, Name = name }.Start();
        started.Wait();
    }

    [MethodImpl(NoInlining)] static void Reconnect() => leave_running();
    [MethodImpl(NoInlining)] static void Ping() => start_and_join();

    static void Pause(string word)
    {
        Console.WriteLine(word);
        Console.ReadLine();
    }

    static void Main(string[] words)
    {
        if (words.Length > 0)
        {
            for (int round = 0; round < 450; round++)
                Resubscribe($"Listener {round}");
            Pause("ready");
        }
        for (int round = 0; round < 250; round++)
        {
            Ping();
            Reconnect();
            Resubscribe("Pump");
        }
        if (words.Length > 0)
            Pause("done");
    }
}
