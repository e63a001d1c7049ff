// A chat server whose visitors leave, but stay in memory. docs/walkthroughs.md finds out why.
using System;
using System.Collections.Generic;
using System.Threading;

namespace Chat;

class Room
{
    // Bounded, so it is no leak, although it grows at first.
    readonly Queue<string> history = new();

    public event Action<string> Posted;

    public void Post(string message)
    {
        history.Enqueue(message);
        if (history.Count > 50)
            history.Dequeue();
        Posted?.Invoke(message);
    }
}

class Session : IDisposable
{
    readonly char[] screen;
    bool isOpen = true;

    public Session(Room room)
    {
        screen = new char[40_000];
        Array.Fill(screen, ' ');
        room.Posted += Show;
    }

    void Show(string message)
    {
        if (isOpen)
            message.CopyTo(screen);
    }

    // The leak: without `room.Posted -= Show`, the room keeps every session alive.
    public void Dispose() => isOpen = false;
}

static class Program
{
    static readonly Room lobby = new();

    static void Main()
    {
        const int visitors = 600;
        for (int visitor = 0; visitor < visitors; visitor++)
        {
            using var session = new Session(lobby);
            lobby.Post($"Visitor {visitor} says hello.");
            Thread.Sleep(5);
        }
        Console.WriteLine($"{visitors} visitors came and went.");
    }
}
