#include "profiler_native/coreclr/inlined_frames.h"

namespace mxt {

void InlinedFrames::note(FrameId frame, const MethodName& own, const CallPlaceSearch::Call& call,
                         const Target& target) {
    Progress* progress = progress_.ensure(static_cast<uint32_t>(frame));
    if (!progress) return;
    find_place(frame, own, call, target, *progress);
    bool is_direct = progress->certainty == Certainty::named &&
                     static_cast<uint32_t>(target.subject) == progress->last_subject;
    if (progress->tail_caller != TailCallerId{} && target.subject && target.frame != FrameId{} && !is_direct)
        find_tail_calls(frame, progress->tail_caller, target);
}

// A frame makes one call, but the first thing seen under it can be the runtime's work to prepare that call.
// So it is searched a few times, until an instruction names what was seen.
void InlinedFrames::find_place(FrameId frame, const MethodName& own, const CallPlaceSearch::Call& call,
                               const Target& target, Progress& progress) {
    constexpr uint8_t most_searches = 8;
    RuntimeId subject = target.subject;
    if (progress.certainty == Certainty::named || progress.searches == most_searches) return;
    if (progress.searches && (!subject || static_cast<uint32_t>(subject) == progress.last_subject)) return;
    progress.last_subject = static_cast<uint32_t>(subject);
    CallTarget seen = subject ? target.describe(subject) : CallTarget{};
    if (progress.searches && seen.kind == CallTarget::Kind::unknown) return;
    progress.searches++;

    Certainty certainty = search_.search(call, seen);
    if (certainty == Certainty::none || certainty < progress.certainty) return;
    progress.certainty = certainty;
    progress.tail_caller = search_.tail_caller();
    // Without inlining, rows are worth having only if they settle a choice of lines.
    bool is_narrower = certainty >= Certainty::inferred && search_.span().length < call.statement.length;
    if (search_.is_in_own_method() && !is_narrower && !progress.has_rows) return;
    progress.has_rows = true;
    add_rows(frame, FrameId{}, &own);
}

void InlinedFrames::find_tail_calls(FrameId frame, TailCallerId instruction, const Target& target) {
    uint32_t known = searched_for_tail_calls_.last();
    PairId pair = searched_for_tail_calls_.intern(
        mix(static_cast<uint32_t>(frame), static_cast<uint32_t>(target.frame)),
        [&](const Pair& other) { return other.caller == frame && other.callee == target.frame; },
        [&](Pair& fresh) { fresh = {frame, target.frame}; });
    if (static_cast<uint32_t>(pair) > known &&
        search_.search_tail_calls(instruction, target.describe(target.subject)))
        add_rows(target.frame, frame, nullptr);
}

// `own` names the outermost method, if that is the frame's.
void InlinedFrames::add_rows(FrameId frame, FrameId caller, const MethodName* own) {
    uint32_t last = last_.load(relaxed), height = 0;
    bool is_whole = true;
    search_.for_each_method([&](RuntimeId function, MethodToken definition, IlSpan span, bool is_outermost) {
        InlinedFrame* row = rows_.ensure(++last);
        MethodName method = own && is_outermost ? *own
                            : function          ? spell_method(function)
                                                : spell_method(definition);
        method.il = span;
        is_whole =
            is_whole && row && (method.kind == MethodKind::ordinary || method.kind == MethodKind::dynamic);
        if (is_whole) *row = {frame, caller, height++, method};
    });
    if (is_whole) last_.store(last, release);
}

}  // namespace mxt
