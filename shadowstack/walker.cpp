#include "shadowstack/walker.h"

#include "shadowstack/unwind/managed_code.h"

namespace mxt {
namespace {

// Marks the place of frames that could not be unwound.
const Site gap{0, {}, {}, hidden_code, false, {0}};

NodeId cut_below(NodeId node) { return child_node(node, marker_frame(Marker::cut)); }

uint8_t shown_kinds(bool native_frames) { return native_frames ? managed_code | native_code : managed_code; }

}  // namespace

void Walker::adopt() {
    stepper_.adopt();
    last_walk_.clear();
}

MXT_INLINE void Walker::refresh() {
    if (MXT_LIKELY(stepper_.refresh())) return;
    last_walk_.clear();
    shortcuts_.clear();
}

// The node under which a walk's frames go when `last` is as far as it got.
MXT_NOINLINE NodeId Walker::root_beyond(Position last, NodeId root) const {
    if (last.site == &overflow_site) return overflow_node();
    return stepper_.is_outermost(last) ? root : cut_below(root);
}

// A stack for signal handlers can lie above the thread's own.
MXT_INLINE bool Walker::has_reached(const Position& at, uintptr_t end_sp) const {
    return at.registers.sp >= end_sp && stepper_.is_on_own_stack(at.registers.sp);
}

MXT_INLINE NodeId Walker::walk(const Registers& from, Scope scope, bool to_method) {
    refresh();
    if (MXT_UNLIKELY(scope.end_sp != last_scope_.end_sp || scope.root != last_scope_.root ||
                     scope.shown != last_scope_.shown)) {
        last_walk_.clear();
        last_scope_ = scope;
    }
    Position at = to_method ? shortcuts_.to_method(from, stepper_) : stepper_.start(from);
    if (MXT_UNLIKELY(to_method && at.site->kind != managed_code)) return root_beyond(at, scope.root);

    size_t depth = 0;
    last_walk_.drop_changed();
    fresh_.clear();
    NodeId node;
    for (;;) {
        if (last_walk_.meets(at.registers)) {
            node = last_walk_.innermost_node();
            break;
        }
        if (MXT_UNLIKELY(!fresh_.push(at))) return overflow_node();
        bool stepped = stepper_.step(at, ++depth);
        if (MXT_LIKELY(stepped && !has_reached(at, scope.end_sp))) continue;
        node = stepped ? scope.root : root_beyond(at, scope.root);
        last_walk_.clear();
        break;
    }

    bool keep = stepper_.is_repeatable() && last_walk_.prepare(fresh_.size());
    for (const Position* frame = fresh_.end(); frame != fresh_.begin();) {
        frame--;
        if (frame->site->kind & scope.shown) node = child_node(node, frame->site->frame);
        if (MXT_LIKELY(keep)) last_walk_.push(*frame, node);
    }
    if (MXT_UNLIKELY(!keep)) last_walk_.clear();
    return node;
}

NodeId Walker::unwound(const Registers& from, bool native_frames) {
    return walk(from, {UINTPTR_MAX, {}, shown_kinds(native_frames)}, false);
}

NodeId Walker::unwound_to_method(const Registers& from, bool native_frames) {
    return walk(from, {UINTPTR_MAX, {}, shown_kinds(native_frames)}, true);
}

NodeId Walker::interleaved(const Registers& from, ShadowStack& shadow) {
    NodeId method = interleaved_to_method(from, shadow);
    return walk(from, {shadow.top->caller_sp, method, native_code}, false);
}

void Walker::fill_entries(const Registers& from, ShadowStack& shadow) {
    ShadowEntry* filled = shadow.innermost_with_node();
    refresh();
    fresh_.clear();
    Position at = stepper_.start(from);
    ShadowEntry* resumed = shadow.top;
    for (size_t depth = 1; !has_reached(at, filled->caller_sp); depth++) {
        if (at.site->kind == native_code && !fresh_.push(at)) break;
        if (stepper_.step(at, depth)) continue;
        if (stepper_.is_outermost(at) || !fresh_.push({at.registers, &gap})) break;
        // The walk goes on from the caller of the next hooked method.
        while (resumed != filled && (resumed->is_filter() || has_reached(at, resumed->caller_sp))) resumed--;
        if (resumed == filled) break;
        at = stepper_.start(resumed->caller());
        resumed--;
    }

    NodeId node = filled->node;
    const Position* frame = fresh_.end();
    for (ShadowEntry* entry = filled + 1; entry <= shadow.top; entry++) {
        for (; frame != fresh_.begin() && has_reached(frame[-1], entry->caller_sp); frame--) {
            const Site* site = frame[-1].site;
            node = site == &gap ? cut_below(node) : child_node(node, site->frame);
        }
        node = shadow.fill_node(*entry, node);
    }
}

FrameId Walker::site_in_top_method(const Registers& from, const ShadowStack& shadow) {
    if (shadow.empty()) return {};
    refresh();
    Position at = stepper_.start(from);
    for (size_t depth = 1;; depth++) {
        const Site& site = *at.site;
        if (!stepper_.step(at, depth)) return {};
        if (!has_reached(at, shadow.top->caller_sp)) continue;
        return at.registers.sp == shadow.top->caller_sp && site.kind == managed_code ? site.frame : FrameId{};
    }
}

void add_managed_image(uintptr_t base) { add_ready_to_run_image(base); }

}  // namespace mxt
