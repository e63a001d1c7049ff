// Each function allocates an array of a type of its own, in one of the shapes that F# compiles differently.
module Ledger

open System.Runtime.CompilerServices
open System.Threading.Tasks

let kept = ResizeArray<obj>(100)

[<MethodImpl(MethodImplOptions.NoInlining)>]
let apply (action: int -> unit) = action 1000

[<MethodImpl(MethodImplOptions.NoInlining)>]
let plain size = kept.Add(Array.zeroCreate<int16> size)

let record size = task {
    do! Task.Delay 1
    kept.Add(Array.zeroCreate<uint16> size)
}

let fetch size = async {
    do! Async.Sleep 1
    kept.Add(Array.zeroCreate<uint32> size)
}

let pages size = seq {
    for _ in 1..2 do
        kept.Add(Array.zeroCreate<int64> size)
        yield size
}

[<MethodImpl(MethodImplOptions.NoInlining)>]
let each extra = apply (fun size -> kept.Add(Array.zeroCreate<uint64> (size + extra)))

[<MethodImpl(MethodImplOptions.NoInlining)>]
let count limit =
    let rec loop n = if n < limit then kept.Add(Array.zeroCreate<float32> 1000); loop (n + 1); kept.Add null
    loop 0

type Account() =
    member _.Post(size) = task {
        do! Task.Yield()
        kept.Add(Array.zeroCreate<decimal> size)
    }

[<EntryPoint>]
let main _ =
    plain 1000
    (record 1000).Wait()
    Async.RunSynchronously(fetch 1000)
    pages 1000 |> Seq.iter ignore
    each 1
    count 2
    Account().Post(1000).Wait()
    0
