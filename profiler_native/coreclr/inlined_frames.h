// Gives a frame the methods that were compiled into it, as rows for the `inlined` table. Stacks are walked
// and interned without them, so inlining costs an allocation nothing.
#pragma once

#include "profiler_native/coreclr/call_place.h"
#include "profiler_native/coreclr/spelling.h"
#include "shadowstack/base/slab.h"
#include "shadowstack/tree/frames.h"

namespace mxt {

struct InlinedFrame {
    FrameId frame;
    uint32_t height;  // 0 for the innermost method. The last row is the frame's own method.
    MethodName method;
};

// Rows are only ever added. A frame's later rows replace its earlier ones.
class InlinedFrames {
public:
    // Takes note of what a frame has called or allocated: `subject` is a function or class ID, which
    // `describe` turns into a target if it is needed, or 0 for native code. One caller at a time.
    void note(FrameId frame, const CallPlaceSearch::Call& call, RuntimeId subject,
              CallTarget (*describe)(RuntimeId subject));

    // For any thread. Rows are numbered from 1.
    uint32_t last() const { return last_.load(acquire); }
    const InlinedFrame& operator[](uint32_t row) const { return rows_[row]; }

private:
    struct Progress {
        uint32_t last_subject;  // Its low bits.
        Certainty certainty;
        uint8_t searches;
        bool has_rows;
    };

    void add_rows(FrameId frame);

    CallPlaceSearch search_;
    Slab<Progress> progress_;
    Slab<InlinedFrame> rows_;
    std::atomic<uint32_t> last_{0};
};

}  // namespace mxt
