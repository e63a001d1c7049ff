// Builds a heap of a given shape and number of objects, and tells how long it has been made to stand still.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Threading;

class Customer { public long Number; }
class Product { public double Price; }
class Line { public Product Product; public int Quantity; }
class Order { public Customer Customer; public string Reference; public Line[] Lines; }
class Node { public Node Next; public long Value; }

static class BigHeap {
    static readonly Dictionary<int, Order> orders = new();
    static readonly LinkedList<Customer> queue = new();
    static Node head;
    static long longestStall;

    // Five objects for each order, and every order shares a customer and two products with distant ones.
    static void BuildWide(int objects) {
        var random = new Random(1);
        var customers = Array.ConvertAll(new Customer[objects / 100], _ => new Customer());
        var products = Array.ConvertAll(new Product[objects / 100], _ => new Product());
        Line AnyLine() => new Line { Product = products[random.Next(products.Length)] };
        int count = (objects - customers.Length - products.Length) / 5;
        orders.EnsureCapacity(count);
        for (int i = 0; i < count; i++) {
            orders[i] = new Order {
                Customer = customers[random.Next(customers.Length)],
                Reference = "order " + i,
                Lines = new[] { AnyLine(), AnyLine() },
            };
        }
    }

    static void BuildList(int objects) {
        for (int i = 0; i < objects; i++) head = new Node { Next = head, Value = i };
    }

    static void BuildLinked(int objects) {
        for (int i = 0; i < objects / 2; i++) queue.AddLast(new Customer { Number = i });
    }

    static void Tick() {
        for (long ticks = 1, last = Stopwatch.GetTimestamp(), now;; ticks++, last = now) {
            Thread.Sleep(1);
            // dotnet-gcdump sees the end of its dump only when a later event comes, or at its time limit.
            if (ticks % 200 == 0) GC.Collect(0);
            now = Stopwatch.GetTimestamp();
            if (now - last > Interlocked.Read(ref longestStall)) Interlocked.Exchange(ref longestStall, now - last);
        }
    }

    // Answers each line with the longest stall since the last one, in seconds. "collect" runs a GC first.
    static void Main(string[] arguments) {
        int objects = int.Parse(arguments[1]);
        if (arguments[0] == "wide") BuildWide(objects);
        else if (arguments[0] == "list") BuildList(objects);
        else BuildLinked(objects);
        GC.Collect();
        GC.Collect();
        new Thread(Tick) { IsBackground = true }.Start();
        Console.WriteLine("ready");
        while (Console.ReadLine() is string line) {
            if (line == "collect") GC.Collect();
            Thread.Sleep(20);
            Console.WriteLine((double)Interlocked.Exchange(ref longestStall, 0) / Stopwatch.Frequency);
        }
    }
}
