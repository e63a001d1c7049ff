// Builds a binary tree whose two recursive calls are on different lines.
using System.Runtime.CompilerServices;

class Fork
{
    public Fork Left, Right;
}

class Leaf : Fork { }

static class Branching
{
    static Fork root;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static Fork Build(int depth)
    {
        if (depth == 0)
            return new Leaf(); // @Leaf
        var left = Build(depth - 1); // @Left
        var right = Build(depth - 1); // @Right
        return new Fork { Left = left, Right = right }; // @Fork
    }

    static void Main(string[] args)
    {
        root = Build(int.Parse(args[0])); // @Main
    }
}
