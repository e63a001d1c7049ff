// Types and methods whose names the runtime does not spell as C# does.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Threading.Tasks;

namespace Shop
{
    class Cache<T>
    {
        public class Entry<TValue> { }
        public class Plain { }
        [MethodImpl(MethodImplOptions.NoInlining)] public static object Make() => new Cache<T>();
    }

    class Größe木 { }
    class InLambda { } class InLocal { } class InAsync { } class InIterator { } class InGeneric { }

    static class Spelling
    {
        static volatile object sink;

        [MethodImpl(MethodImplOptions.NoInlining)] static void Übung() => sink = new Größe木();
        [MethodImpl(MethodImplOptions.NoInlining)] static void Generic<T>() => sink = new InGeneric();
        static async Task Load() { await Task.Yield(); sink = new InAsync(); }
        static IEnumerable<object> Items() { yield return new InIterator(); }

        static void Main()
        {
            sink = Cache<string>.Make();
            sink = Cache<int>.Make();
            sink = new Cache<string>.Entry<Cache<int>>();
            sink = new Cache<long>.Plain();
            sink = new InLambda[1][,];
            Übung();
            Generic<double>();
            Action lambda = () => sink = new InLambda();
            lambda();
            [MethodImpl(MethodImplOptions.NoInlining)] static void Helper() => sink = new InLocal();
            Helper();
            Load().Wait();
            foreach (var item in Items()) sink = item;
        }
    }
}
