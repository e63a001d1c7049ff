// Gives a frame the methods that were compiled into it, and those that tail calls took away above it, as rows
// for the `inlined` table. Stacks are walked and interned without them, so they cost an allocation nothing.
#pragma once

#include "profiler_native/coreclr/call_place.h"
#include "profiler_native/coreclr/spelling.h"
#include "shadowstack/base/slab.h"
#include "shadowstack/tree/frames.h"

namespace mxt {

struct InlinedFrame {
    FrameId frame;
    FrameId caller;   // If not 0, the rows are the tail calls that lie between this frame and `frame`.
    uint32_t height;  // 0 for the innermost method. Without a caller, the last row is the frame's own method.
    MethodName method;
};

// Rows are only ever added. A frame's later rows replace its earlier ones.
class InlinedFrames {
public:
    // What a frame has called or allocated.
    struct Target {
        RuntimeId subject;                          // A function or class ID, or 0 for native code.
        CallTarget (*describe)(RuntimeId subject);  // Called only if it is needed.
        FrameId frame;                              // 0 for an allocation.
    };

    // `own` is the name of the frame's method. One caller at a time.
    void note(FrameId frame, const MethodName& own, const CallPlaceSearch::Call& call, const Target& target);

    // For any thread. Rows are numbered from 1.
    uint32_t last() const { return last_.load(acquire); }
    const InlinedFrame& operator[](uint32_t row) const { return rows_[row]; }

private:
    struct Progress {
        uint32_t last_subject;  // Its low bits.
        TailCallerId tail_caller;
        Certainty certainty;
        uint8_t searches;
        bool has_rows;
    };

    enum class PairId : uint32_t {};
    struct Pair {
        FrameId caller, callee;
    };

    void find_place(FrameId frame, const MethodName& own, const CallPlaceSearch::Call& call,
                    const Target& target, Progress& progress);
    void find_tail_calls(FrameId frame, TailCallerId instruction, const Target& target);
    void add_rows(FrameId frame, FrameId caller, const MethodName* own);

    CallPlaceSearch search_;
    Slab<Progress> progress_;
    InternTable<PairId, Pair, 8> searched_for_tail_calls_;
    Slab<InlinedFrame> rows_;
    std::atomic<uint32_t> last_{0};
};

}  // namespace mxt
