// Buffers an upload of 128 MiB, which a memory limit may refuse.
using System;
using System.IO;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

class Starved
{
    static readonly byte[] chunk = new byte[65536];
    static object[] chain;

    static void Main(string[] words)
    {
        if (words[0] == "crash") Receive(new MemoryStream());
        try
        {
            if (words[0] == "catch") Receive(new MemoryStream());
            if (words[0] == "stream") Receive(Stream.Null);
            if (words[0] == "small") Hoard();
            if (words[0] == "hold") Hoard(8000);
            if (words[0] == "churn") for (int round = 0; round < 20; round++) Hoard(2000);
            if (words[0] == "native") Reserve();
            if (words[0] == "pretend") throw new OutOfMemoryException();
            Console.WriteLine("done");
        }
        catch (OutOfMemoryException)
        {
            chain = null;
            Console.WriteLine("failed");
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Receive(Stream destination)
    {
        for (int count = 0; count < 2048; count++) destination.Write(chunk);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Hoard(int links = int.MaxValue)
    {
        chain = null;
        while (links-- > 0)
        {
            var link = new object[1000];
            link[0] = chain;
            chain = link;
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Reserve() => Marshal.AllocHGlobal(new IntPtr(1L << 36));
}
