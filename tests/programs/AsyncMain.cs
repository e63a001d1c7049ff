// Another thread resumes `Fetch`, once every caller has suspended and Main's thread is waiting.
using System;
using System.Threading;
using System.Threading.Tasks;

Thread main = Thread.CurrentThread;
var gate = new TaskCompletionSource();
new Thread(() =>
{
    SpinWait.SpinUntil(() => Repo.HasStarted && main.ThreadState == ThreadState.WaitSleepJoin);
    gate.SetResult();
}).Start();
await Repo.Load(gate.Task);

static class Repo
{
    public static volatile bool HasStarted;
    static volatile object kept;

    public static async Task Load(Task gate) => await Fetch(gate);

    static async Task Fetch(Task gate)
    {
        HasStarted = true;
        await gate;
        for (int i = 0; i < 100; i++) kept = new ushort[20_000];
    }
}
