#include "shadowstack/walker.h"

#include "shadowstack/deep_frames.h"
#include "shadowstack/unwind/managed_code.h"

namespace mxt {
namespace {

// Testing this many frames takes several times as long as the rest of an allocation.
constexpr uint32_t deep_stack = 256;
constexpr uint32_t deep_walks_per_note = 64;

}  // namespace

void Walker::adopt() {
    stepper_.adopt();
    forget();
}

void Walker::show_native_frames(bool are_shown) {
    if (are_shown != shows_native_frames_) forget();
    shows_native_frames_ = are_shown;
}

void Walker::forget() {
    last_walk_.shorten(0);
    frequent_.clear();
    helper_paths_.clear();
}

MXT_INLINE void Walker::refresh() {
    if (MXT_UNLIKELY(!stepper_.refresh())) forget();
}

// The node under which a walk's frames go when `last` is as far as it got.
MXT_NOINLINE NodeId Walker::root_beyond(Position last) const {
    if (last.site == &overflow_site) return overflow_node();
    return stepper_.is_outermost(last) ? NodeId{} : child_node(NodeId{}, marker_frame(Marker::cut));
}

// Skips native code that cannot be unwound. A marker takes its place if frames may be missing.
MXT_NOINLINE bool Walker::resume(Position& at) {
    if (at.site == &overflow_site || at.site->rule.kind == RuleKind::outermost) return false;
    Position cut{at.registers, &cut_site()};
    Stepper::Resumed resumed = stepper_.resume_at_pinvoke(at);
    if (resumed == Stepper::Resumed::no) return false;
    if (shows_native_frames_ || resumed == Stepper::Resumed::at_earlier_caller) fresh_.push(cut);
    return true;
}

// The bottom entry if there is none.
MXT_INLINE ShadowEntry* Walker::newest_known_entry(ShadowEntry* newest) const {
    while (newest != mxt_shadow_stack.bottom && !last_walk_.has_callers_of(*newest)) newest--;
    return newest;
}

MXT_INLINE NodeId Walker::walk(Position at, const Registers& from, uintptr_t hint) {
    ShadowStack& shadow = mxt_shadow_stack;
    // A signal stack can lie anywhere, and then the stack pointer proves nothing.
    if (stepper_.is_on_own_stack(at.registers.sp)) shadow.pop_to(at.registers.sp);
    ShadowEntry* entry = newest_known_entry(shadow.top);
    last_walk_.find_changes(entry->callers);
    fresh_.clear();

    NodeId node;
    FrameId hooked_callee{};
    for (size_t depth = 1;; depth++) {
        if (at.registers.sp >= entry->caller_sp && entry != shadow.bottom) {
            if (MXT_LIKELY(at.registers.sp == entry->caller_sp && hooked_callee == entry->method)) {
                last_walk_.shorten(entry->callers);
                node = last_walk_.innermost().node;
                break;
            }
            // The entry was left behind by an exception.
            entry = newest_known_entry(entry - 1);
            last_walk_.find_changes(entry->callers);
            continue;
        }
        if (last_walk_.meets(at.registers)) {
            node = last_walk_.innermost().node;
            break;
        }
        if (MXT_UNLIKELY(!fresh_.push(at))) return overflow_node();
        hooked_callee = at.site->hooked;
        if (MXT_LIKELY(stepper_.step(at, depth))) continue;
        hooked_callee = {};
        Position last = at;  // The copy lets the compiler keep `at` in registers.
        if (resume(last)) {
            at = last;
            continue;
        }
        node = root_beyond(last);
        last_walk_.shorten(0);
        entry = shadow.bottom;
        break;
    }
    if (MXT_UNLIKELY(last_walk_.size() - entry->callers > deep_stack)) note_deep_frames();

    bool keep = stepper_.is_repeatable() && last_walk_.prepare(fresh_.size());
    unsigned shown = shows_native_frames_ ? managed_code | native_code : managed_code;
    for (const Position* frame = fresh_.end(); frame != fresh_.begin();) {
        frame--;
        if (frame->site->kind & shown) node = child_node(node, frame->site->shown());
        if (MXT_LIKELY(keep)) last_walk_.push(*frame, node);
    }
    if (MXT_UNLIKELY(!keep)) return node;
    is_last_walk_running_ = true;
    recursion_.review(last_walk_, stepper_);
    for (ShadowEntry* newer = shadow.top; newer != entry; newer--) last_walk_.locate(*newer);
    if (MXT_UNLIKELY(frequent_.count_miss())) add_frequent(from, hint, *entry);
    return node;
}

NodeId Walker::walk_from_call(const Registers& from) {
    refresh();
    return walk(stepper_.start(from), from, from.pc);
}

NodeId Walker::walk_from_object(const Registers& from, uintptr_t type) {
    refresh();
    Position at = helper_paths_.to_method(from, type, stepper_);
    return MXT_LIKELY(at.site->kind == managed_code) ? walk(at, from, type) : root_beyond(at);
}

Walker::FramePlace Walker::place_of(NodeId node, NodeId stack, const Registers& from) {
    if (uint32_t index = is_last_walk_running_ ? last_walk_.index_of(node) : 0) {
        return {last_walk_[index].registers.sp, last_walk_[index - 1].registers.sp,
                last_walk_.return_slot(index).address};
    }
    // Frames are told by their method, since one can have lost its line after the node was made.
    auto method_of = [&](NodeId of) {
        const Frame& frame = frames[nodes[of].frame];
        return frame.kind == FrameKind::code ? stepper_.site_for(frame.value, 0)->method : 0;
    };
    uint32_t wanted = method_of(node);
    unsigned inner_calls = 0;
    for (; stack != node; stack = nodes[stack].parent) inner_calls += method_of(stack) == wanted;
    Position callee{};
    FramePlace place{};
    for_each_frame(from, [&](const Position& at) {
        if (callee.site) {
            uintptr_t sp = at.registers.sp;
            place = {callee.registers.sp, sp, Stepper::offset(sp, callee.site->rule.return_address)};
        } else if (at.site->method == wanted && !inner_calls--) {
            callee = at;
        }
        return !place.return_slot;
    });
    return place;
}

// The last walk leaves out the helpers that allocate an object, so it takes them in for a moment.
MXT_NOINLINE void Walker::add_frequent(const Registers& from, uintptr_t hint, const ShadowEntry& entry) {
    uint32_t size = last_walk_.size();
    if (size - entry.callers > FrequentStacks::most_slots) return;
    const LastWalk::KnownFrame innermost = last_walk_.innermost();
    fresh_.clear();
    for (Position at = stepper_.start(from); at.registers.sp < innermost.registers.sp;) {
        if (!fresh_.push(at) || !stepper_.step(at, fresh_.size())) return;
    }
    if (!stepper_.is_repeatable() || !last_walk_.prepare(fresh_.size())) return;
    for (size_t left = fresh_.size(); left;) last_walk_.push(fresh_[--left], innermost.node);
    frequent_.add(hint, last_walk_, entry, stepper_);
    last_walk_.shorten(size);
}

// The innermost frames that have outlasted an allocation are where a hook would save most.
MXT_NOINLINE void Walker::note_deep_frames() {
    constexpr uint32_t noted_frames = 8;
    if (++deep_walks_ % deep_walks_per_note) return;
    for (uint32_t index = last_walk_.size() - noted_frames; index < last_walk_.size(); index++)
        deep_frames.add(last_walk_[index].registers.pc);
}

void add_managed_image(uintptr_t base) { add_ready_to_run_image(base); }

}  // namespace mxt
