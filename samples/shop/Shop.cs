// A shop that leaks on both heaps. `make demo` traces it.
using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;

namespace Shop;

record Order(int Id, string Customer);

class Receipt
{
    public Order Order;
    public byte[] Pdf;
}

static class Checkout
{
    static readonly List<Receipt> sent = new();

    // The managed leak: nothing ever removes a receipt from the list.
    public static void SendReceipt(Order order)
    {
        sent.Add(new Receipt { Order = order, Pdf = new byte[8_000] });
    }

    // Allocates far more, but it is all garbage, so it is no leak.
    public static int RenderPage(Order order)
    {
        return new string(' ', 20_000).Length + $"<h1>Thank you, {order.Customer}</h1>".Length;
    }
}

static class Catalog
{
    [DllImport("thumbnail")]
    static extern IntPtr thumbnail_create(int width, int height);

    [DllImport("thumbnail")]
    static extern void thumbnail_destroy(IntPtr thumbnail);

    public static void ShowProduct()
    {
        thumbnail_destroy(thumbnail_create(128, 128));
    }

    // The native leak: the same C function as above, but this caller never destroys the result.
    public static void ShowBasket()
    {
        thumbnail_create(64, 64);
    }
}

static class Program
{
    static void Main()
    {
        const int orders = 2_000;
        for (int id = 0; id < orders; id++)
        {
            var order = new Order(id, $"customer {id}");
            Catalog.ShowProduct();
            Catalog.ShowBasket();
            Checkout.RenderPage(order);
            Checkout.SendReceipt(order);
        }
        Console.WriteLine($"Served {orders} orders.");
    }
}
