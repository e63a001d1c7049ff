// Keeps one object at each level of a recursion as deep as its argument.
using System.Runtime.CompilerServices;

class Node
{
    public Node Next;
}

static class Recursion
{
    static Node head;

    static void Main(string[] args) => Build(int.Parse(args[0]));

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Build(int levels)
    {
        if (levels == 0) return 0;
        head = new Node { Next = head };
        return Build(levels - 1) + 1;
    }
}
