// Allocates through a library. It prints "ready", and does a round for each line of its input.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;

static class Borrower
{
    static readonly List<object> kept = new(10_000);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Borrow() => kept.Add(Lender.Lend(200_000));

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Mix()
    {
        kept.Add(new long[3_750 - 3]);
        kept.Add(new int[2_500 - 6]);
    }

    static void Main()
    {
        Console.WriteLine("ready");
        while (Console.ReadLine() != null)
        {
            for (int i = 0; i < 50; i++)
            {
                Borrow();
                Mix();
            }
            Console.WriteLine("done");
        }
    }
}
