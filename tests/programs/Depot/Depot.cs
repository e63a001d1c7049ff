// Three leaks: one of the program's own objects, one inside a managed package, and one inside SQLite.
using System;
using System.Collections.Generic;
using System.Threading.Tasks;
using Microsoft.Data.Sqlite;
using Newtonsoft.Json.Linq;

class Crate {
    public Crate Below;
    public long Weight = 1;
}

static class Depot {
    static Crate top;
    static readonly List<object> kept = new(1000);

    static void Stack() { top = new Crate { Below = top }; }  // @Stack

    static void File(string manifest) {
        kept.Add(JArray.Parse(manifest));  // @File
    }

    static async Task Connect() {
        await Task.Yield();
        var connection = new SqliteConnection("Data Source=:memory:");
        connection.Open();  // @Connect
        kept.Add(connection);
    }

    static async Task Main(string[] arguments) {
        string manifest = "[" + string.Join(",", new int[500]) + "]";
        for (int round = 0; round < 300; round++) {
            for (int crate = 0; crate < 2000; crate++) Stack();
            File(manifest);
            await Connect();
        }
        Console.WriteLine(Environment.GetEnvironmentVariable("DOTNET_RichDebugInfo") ?? "done");
        if (arguments.Length > 0) Console.ReadLine();
    }
}
