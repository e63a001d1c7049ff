#include "profiler_native/coreclr/inlined_frames.h"

namespace mxt {

// A frame makes one call, but the first thing seen under it can be the runtime's work to prepare that call.
// So it is searched a few times, until an instruction names what was seen.
void InlinedFrames::note(FrameId frame, const CallPlaceSearch::Call& call, RuntimeId subject,
                         CallTarget (*describe)(RuntimeId)) {
    constexpr uint8_t most_searches = 8;
    Progress* progress = progress_.ensure(static_cast<uint32_t>(frame));
    if (!progress || progress->certainty == Certainty::named || progress->searches == most_searches) return;
    if (progress->searches && (!subject || static_cast<uint32_t>(subject) == progress->last_subject)) return;
    progress->last_subject = static_cast<uint32_t>(subject);
    CallTarget seen = subject ? describe(subject) : CallTarget{};
    if (progress->searches && seen.kind == CallTarget::Kind::unknown) return;
    progress->searches++;

    Certainty certainty = search_.search(call, seen);
    if (certainty == Certainty::none || certainty < progress->certainty) return;
    progress->certainty = certainty;
    // Without inlining, rows are worth having only if they settle a choice of lines.
    bool is_narrower = certainty == Certainty::named && search_.span().length < call.statement.length;
    if (search_.is_in_own_method() && !is_narrower && !progress->has_rows) return;
    progress->has_rows = true;
    add_rows(frame);
}

void InlinedFrames::add_rows(FrameId frame) {
    uint32_t last = last_.load(relaxed), height = 0;
    bool is_whole = true;
    search_.for_each_method([&](RuntimeId function, MethodToken definition, IlSpan span) {
        InlinedFrame* row = rows_.ensure(++last);
        MethodName method = function ? spell_method(function) : spell_method(definition);
        method.il = span;
        is_whole = is_whole && row && method.kind == MethodKind::ordinary;
        if (is_whole) *row = {frame, height++, method};
    });
    if (is_whole) last_.store(last, release);
}

}  // namespace mxt
