// Every public method here is a way to allocate, which Catalogue.cs finds and runs. A way stays on its thread,
// and stores its result in `sink`, so that the JIT neither puts the object on the stack nor makes a tail call.
using System;
using System.Collections;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Data;
using System.IO;
using System.Linq;
using System.Linq.Expressions;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text;
using System.Text.Json;
using System.Text.RegularExpressions;
using System.Threading;
using System.Threading.Tasks;
using System.Xml.Linq;
using static Material;

struct Money : IComparable
{
    public long Units, Nanos;
    public int CompareTo(object other) => 0;
}

struct Tagged
{
    public string Tag;
    public long Value;
}

[StructLayout(LayoutKind.Sequential)]
class Header
{
    public int Length;
    [MarshalAs(UnmanagedType.ByValArray, SizeConst = 16)] public byte[] Digest = new byte[16];
}

enum Colour { Red, Green }

record Point(int X, int Y);

class Finalizable
{
    ~Finalizable() => GC.KeepAlive(this);
}

class Order
{
    public decimal Price = 1;
    public long Count { get; set; } = 5;
    public string Name { get; set; } = "tea";
    public Money Total(int count) => new() { Units = count };
    public object Copy() => MemberwiseClone();
}

static class Material
{
    public static object sink;
    public static int number = 7;
    public static Money? someMoney = new Money();
    public static readonly object boxedMoney = new Money();
    public static readonly Order order = new();
    public static readonly Point point = new(1, 2);
    public static readonly Money[] purse = new Money[4];
    public static readonly Money?[] sparsePurse = { new Money() };
    public static readonly int[] numbers = Enumerable.Range(0, 20).ToArray();
    public static readonly List<int> list = new(numbers);
    public static readonly string text = "one two three four";
    public static readonly byte[] utf8 = Encoding.UTF8.GetBytes(text);
    public static readonly IntPtr nativeText = Marshal.StringToCoTaskMemUTF8(text);
    public static readonly IntPtr header = Marshal.StringToCoTaskMemUTF8(text + text);
    public static readonly Action first = () => { }, second = () => { }, three = first + second + first;
    public static readonly Func<int, Money> total = order.Total;
    public static readonly FieldInfo priceField = typeof(Order).GetField("Price");
    public static readonly PropertyInfo countProperty = typeof(Order).GetProperty("Count");
    public static readonly Regex word = new(@"t\w+");
    public static readonly AsyncLocal<object> ambient = new();
    public static readonly DataRow row = NewRow();

    static DataRow NewRow()
    {
        var table = new DataTable();
        table.Columns.Add("price", typeof(decimal));
        return table.Rows.Add(1m);
    }

    [MethodImpl(MethodImplOptions.NoInlining)] public static object Box<T>(T value) => value;
    [MethodImpl(MethodImplOptions.NoInlining)] public static T New<T>() where T : new() => new T();
    [MethodImpl(MethodImplOptions.NoInlining)] public static T[] NewArray<T>() => new T[5];
    [MethodImpl(MethodImplOptions.NoInlining)] public static object[] Pack(params object[] all) => all;

    public static IEnumerable<int> Count()
    {
        yield return number;
    }

    public static async Task<long> AddOne(Task<long> task) => await task + 1;
    public static async ValueTask<long> AddTwo(Task<long> task) => await task + 2;

    public static async IAsyncEnumerable<long> Stream(Task<long> task)
    {
        yield return await task;
    }

    // The task ends only after `start` has returned, so that whatever awaits it is suspended and resumed.
    public static object Suspend(Func<Task<long>, object> start)
    {
        var source = new TaskCompletionSource<long>();
        object started = start(source.Task);
        source.SetResult(1000);
        return started;
    }

    [DllImport("libc", EntryPoint = "strdup")] public static extern string Duplicate(string text);
    [DllImport("libc", EntryPoint = "getcwd")] public static extern IntPtr GetFolder(StringBuilder into, nint size);
}

static class Ways
{
    public static void Class() => sink = new Point(number, 2);
    public static void GenericNew() => sink = New<Order>();
    public static void AnonymousType() => sink = new { number, text };
    public static void Tuple() => sink = System.Tuple.Create(number, text);

    public static void BoxInt() => sink = number;
    public static void BoxDouble() => sink = number / 2.0;
    public static void BoxDecimal() => sink = (decimal)number;
    public static void BoxEnum() => sink = (Colour)number;
    public static void BoxStruct() => sink = new Money { Units = number };
    public static void BoxStructWithReference() => sink = new Tagged { Tag = text, Value = number };
    public static void BoxToInterface() => sink = (IComparable)new Money();
    public static void BoxNullable() => sink = someMoney;
    public static void BoxGeneric() => sink = Box(new Money());
    public static void BoxGenericNullable() => sink = Box(someMoney);
    public static void BoxSharedGeneric() => sink = Box(new KeyValuePair<string, int>(text, number));
    public static void BoxValueTuple() => sink = (number, text);
    public static void BoxParams() => sink = Pack(number, 2.5, Colour.Red);
    public static void BoxEnumerator() => sink = ((IEnumerable<int>)list).GetEnumerator();
    public static void BoxArrayElement() => sink = ((IList)purse)[0];
    public static void BoxNullableArrayElement() => sink = sparsePurse.GetValue(0);
    public static void BoxByArrayCopy() => sink = new ArrayList(purse);
    public static void BoxByEnumToObject() => sink = Enum.ToObject(typeof(Colour), number);
    public static void BoxByConvert() => sink = Convert.ChangeType(number, typeof(long));
    public static void BoxInHashtable() => sink = new Hashtable { [number] = 2.5 };
    public static void BoxInDataRow() => sink = row[0];
    public static void BoxCopy() => sink = RuntimeHelpers.GetObjectValue(boxedMoney);

    public static void BoxTypedReference()
    {
        Money money = default;
        sink = TypedReference.ToObject(__makeref(money));
    }

    public static void FieldGetValue() => sink = priceField.GetValue(order);
    public static void PropertyGetValue() => sink = countProperty.GetValue(order);
    public static void MethodInvoke() => sink = total.Method.Invoke(order, new object[] { number });
    public static void ActivatorClass() => sink = Activator.CreateInstance(typeof(Order));
    public static void ActivatorStruct() => sink = Activator.CreateInstance(typeof(Money));
    public static void ActivatorWithArguments() => sink = Activator.CreateInstance(typeof(Point), number, 2);
    public static void UninitializedObject() => sink = RuntimeHelpers.GetUninitializedObject(typeof(Order));
    public static void GetProperties() => sink = typeof(Order).GetProperties();
    public static void EnumGetValues() => sink = Enum.GetValues(typeof(Colour));

    public static void Delegate() => sink = new Func<int, Money>(order.Total);
    public static void DelegateCombine() => sink = first + second;
    public static void DelegateRemove() => sink = three - second;
    public static void DelegateInvocationList() => sink = three.GetInvocationList();
    public static void DelegateDynamicInvoke() => sink = total.DynamicInvoke(number);
    public static void CreateDelegate() => sink = total.Method.CreateDelegate<Func<int, Money>>(order);
    public static void Iterator() => sink = Count();
    public static void Linq() => sink = numbers.Where(n => n > 3).Select(n => n * 2L).OrderBy(n => -n).ToList();

    public static void Closure()
    {
        int captured = number;
        sink = new Func<int>(() => captured);
    }

    public static void StringConcat() => sink = text + text;
    public static void StringRepeat() => sink = new string('x', number);
    public static void StringInterpolation() => sink = $"{number} of {text} at {2.5:F2}";
    public static void StringFormat() => sink = string.Format("{0} {1}", number, Colour.Green);
    public static void StringSplit() => sink = text.Split(' ');
    public static void StringBuilder() => sink = new StringBuilder().Append(text).Append(number).ToString();
    public static void StringCreate() => sink = string.Create(number, 'x', (span, letter) => span.Fill(letter));
    public static void StringFromUtf8() => sink = Encoding.UTF8.GetString(utf8);
    public static void NumberToString() => sink = (number * 1000.5).ToString();
    public static void SpanToString() => sink = text.AsSpan(number).ToString();
    public static void SpanToArray() => sink = numbers.AsSpan(number).ToArray();
    public static void RegexMatch() => sink = word.Match(text).Value;

    public static void ArrayOfBytes() => sink = new byte[number];
    public static void ArrayOfReferences() => sink = new string[number];
    public static void ArrayOfStructs() => sink = new Tagged[number];
    public static void ArrayOfSharedGeneric() => sink = NewArray<string>();
    public static void ArrayJagged() => sink = new[] { new int[number], new int[2] };
    public static void ArrayOfRank2() => sink = new short[number, 3];
    public static void ArrayOfRank3() => sink = new object[number, 2, 2];
    public static void ArrayOfRank8() => sink = new byte[2, 2, 2, 2, 2, 2, 2, number];
    public static void ArrayWithLowerBound() => sink = Array.CreateInstance(typeof(int), new[] { 3 }, new[] { 1 });
    public static void ArrayByType() => sink = Array.CreateInstance(typeof(Money), number);
    public static void ArrayUninitialized() => sink = GC.AllocateUninitializedArray<byte>(3000);
    public static void ArrayOfHalfAContext() => sink = new byte[5000];
    public static void ArrayOfManyContexts() => sink = new byte[30_000];
    public static void ArrayOnLoh() => sink = new byte[90_000];
    public static void ArrayOnPoh() => sink = GC.AllocateArray<byte>(20_000, pinned: true);

    public static void CloneObject() => sink = order.Copy();
    public static void CloneArray() => sink = numbers.Clone();
    public static void CloneDelegate() => sink = first.Clone();
    public static void CloneRecord() => sink = point with { X = number };

    public static void ListGrowth() => sink = new List<int> { 1, 2, 3, 4, 5, 6, 7, 8, 9 };
    public static void Dictionary() => sink = new Dictionary<int, string> { [1] = text, [2] = text };
    public static void ConcurrentQueue() => sink = new ConcurrentQueue<int>(numbers);
    public static void BigInteger() => sink = System.Numerics.BigInteger.Pow(number, 200);
    public static void ExceptionUnthrown() => sink = new InvalidOperationException(text);

    public static void AsyncCompleted() => sink = AddOne(Task.FromResult(1000L));
    public static void AsyncSuspended() => sink = Suspend(AddOne);
    public static void AsyncValueTask() => sink = Suspend(task => AddTwo(task).AsTask());
    public static void AsyncWhenAll() => sink = Suspend(task => Task.WhenAll(task, AddOne(task)));
    public static void AsyncIterator() => sink = Suspend(task => Stream(task).GetAsyncEnumerator().MoveNextAsync());
    public static void AsyncLocal() => sink = ambient.Value = number;
    public static void Cancellation() => sink = new CancellationTokenSource().Token.Register(first);

    public static void MarshalString() => sink = Marshal.PtrToStringUTF8(nativeText);
    public static void MarshalReturnedString() => sink = Duplicate(text);
    public static void MarshalStruct() => sink = Marshal.PtrToStructure(nativeText, typeof(Money));
    public static void MarshalClass() => sink = Marshal.PtrToStructure<Header>(header);

    public static void JsonWrite() => sink = JsonSerializer.Serialize(order);
    public static void JsonRead() => sink = JsonSerializer.Deserialize<Order>("{\"Count\":3,\"Name\":\"rice\"}");
    public static void XmlRead() => sink = XElement.Parse("<order count='3'>rice</order>");
    public static void BinaryRead() => sink = new BinaryReader(new MemoryStream(utf8)).ReadChars(number);
}

// These take much longer for each byte, and so are given fewer bytes.
static class SlowWays
{
    public static void ClassWithFinalizer() => sink = new Finalizable();
    public static void MarshalStringBuilder() => sink = GetFolder(new StringBuilder(500), 500);
    public static void CustomAttributes() => sink = typeof(AttributeTargets).GetCustomAttributes(false);
    public static void StackTrace() => sink = new System.Diagnostics.StackTrace();
    public static void ExpressionTree() => sink = (Expression<Func<int, int>>)(n => n + number);
    public static void WeakTable() => sink = new ConditionalWeakTable<object, object> { { order, text } };

    public static void ExceptionThrown()
    {
        try { throw new InvalidOperationException(text); }
        catch (InvalidOperationException caught) { sink = caught; }
    }

    public static void ExceptionFromRuntime()
    {
        try { sink = (string)boxedMoney; }
        catch (InvalidCastException caught) { sink = caught; }
    }

    public static void ExceptionFromCpu()
    {
        try { sink = ((int[])Box<int[]>(null)).Length; }
        catch (NullReferenceException caught) { sink = caught; }
    }
}
