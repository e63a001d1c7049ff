// Threads that leave their allocation contexts partly unused. It waits for a line before and after.
using System;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading;

class Note { public Note Next; }
class BriefNote : Note { }
class IdleNote : Note { }
class BusyNote : Note { }

static class Contexts
{
    static Note notes;
    static object sink;

    static void Main()
    {
        // These threads are older than any attach.
        var wake = Enumerable.Range(0, 200).Select(_ => new SemaphoreSlim(0)).ToArray();
        var done = new SemaphoreSlim(0);
        foreach (SemaphoreSlim signal in wake) new Thread(() => Serve(signal, done)) { IsBackground = true }.Start();
        Pause("ready");
        RunThreads(2000, 10, () => Keep(new BriefNote()));
        WakeBetweenCollections(40, wake, done);
        RunThreads(500, 1, () => { Keep(new BusyNote()); Churn<short>(1000, 100); });
        RunThreads(8, 8, () => Churn<int>(5000, 5000));
        RunThreads(200, 200, () => Churn<long>(1000, 300));
        Pause("done");
    }

    static void Pause(string message)
    {
        Console.WriteLine(message);
        Console.ReadLine();
    }

    static void Keep(Note note) => note.Next = Interlocked.Exchange(ref notes, note);

    static void Churn<T>(int size, int count)
    {
        const int header = 24;
        for (int made = 0; made < count; made++) sink = new T[(size - header) / Unsafe.SizeOf<T>()];
    }

    static void RunThreads(int count, int atOnce, ThreadStart work)
    {
        for (int started = 0; started < count; started += atOnce)
        {
            Thread[] threads = Enumerable.Range(0, atOnce).Select(_ => new Thread(work)).ToArray();
            foreach (Thread thread in threads) thread.Start();
            foreach (Thread thread in threads) thread.Join();
        }
    }

    // The garbage after each note never fills the context, so only the note can be sampled.
    static void Serve(SemaphoreSlim signal, SemaphoreSlim done)
    {
        for (;;)
        {
            signal.Wait();
            Keep(new IdleNote());
            sink = new char[200];
            done.Release();
        }
    }

    static void WakeBetweenCollections(int rounds, SemaphoreSlim[] wake, SemaphoreSlim done)
    {
        for (int round = 0; round < rounds; round++)
        {
            foreach (SemaphoreSlim signal in wake) signal.Release();
            foreach (SemaphoreSlim _ in wake) done.Wait();
            Churn<float>(1000, 500);
            GC.Collect(0);
        }
    }
}
