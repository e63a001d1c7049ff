// F#'s state machines are not C#'s: their fields have other names, and their state stays as it is while they run.
module Awaiting

open System.Threading.Tasks

let mutable kept: obj = null

let leaf (gate: Task) = task {
    do! gate
    for _ in 1..100 do
        kept <- Array.zeroCreate<uint16> 20_000
}

let middle gate = task {
    do! leaf gate
}

let outer gate = task {
    do! Task.CompletedTask
    do! middle gate
}

[<EntryPoint>]
let main _ =
    for _ in 1..3 do
        let gate = TaskCompletionSource()
        let all = outer gate.Task
        gate.SetResult()
        all.Wait()
    0
