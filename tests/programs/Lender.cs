// The library of Borrower.cs.
using System.Runtime.CompilerServices;

public static class Lender
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static byte[] Lend(int size) => new byte[size - 24];
}
