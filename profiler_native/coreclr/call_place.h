// Finds the instruction that made a frame's call, which can lie in a method that has no frame of its own: one
// that the JIT inlined, or that ended in a tail call. docs/stacks.md describes the result.
//
// The runtime maps code only to statements, and the JIT moves an inlined method's return expression into
// its caller's statement. So the statement's instructions are compared with what the frame was seen to do.
#pragma once

#include "profiler_native/coreclr/call_target.h"
#include "profiler_native/coreclr/tail_callers.h"
#include "shadowstack/clr_internals/inline_tree.h"

namespace mxt {

// How an instruction was chosen, from the weakest reason to the best.
enum class Certainty : uint8_t {
    none,
    possible,  // It calls something that might lead on to what was seen.
    related,   // It calls another method of the type that was seen, or native code.
    inferred,  // It names what was seen, in a method that only the IL leads to.
    named,     // It names what was seen, in a method that is known to be there.
};

// One caller at a time.
class CallPlaceSearch {
public:
    struct Call {
        RuntimeId function;
        uintptr_t code_start;  // 0 for a dynamic method. That may be gone, so its ID is only compared.
        uintptr_t return_address;
        IlSpan statement;  // From il_span_at.
    };

    Certainty search(const Call& call, const CallTarget& seen);

    // A method that ended in a tail call belongs to one callee of a frame, and not to the frame. So `search`
    // stops short of it, and this gives the instruction that called it. 0 if there can be no such method.
    TailCallerId tail_caller() const { return tail_caller_; }

    // Finds the tail calls that led from such an instruction's callee to what was seen.
    bool search_tail_calls(TailCallerId instruction, const CallTarget& seen);

    // Calls `visit(function, definition, span, is_outermost)` for each method around the place found, from
    // the innermost outwards. `function` is 0 for a method that only the IL leads to.
    template <class Visit>
    void for_each_method(Visit visit) {
        IlSpan span = found_.span;
        for (uint32_t index = found_.method;; index = methods_[index].caller) {
            visit(methods_[index].function, definition_of(index), span, index == 0);
            if (index == 0) return;
            span = call_to(index);
        }
    }
    IlSpan span() const { return found_.span; }
    bool is_in_own_method() const { return found_.method == 0; }

private:
    struct Method : InlineTree::Method {
        MethodToken definition;
        CallTarget as_callee;
        IlSpan call;  // In its caller. More than one instruction if the IL leaves a choice.
        bool has_located_inlinees;
        bool is_gone;  // It made a tail call, so nothing else in it can be meant.
    };

    // The innermost method that holds all the candidates of one certainty, and where it does.
    struct Choice {
        bool is_made, is_final;
        uint32_t method;
        IlSpan span;
    };

    bool start(const CallTarget& seen);
    Certainty choose(Certainty weakest);
    void search_handlers();
    void stop_at_tail_caller();
    MethodToken definition_of(uint32_t method);
    IlSpan call_to(uint32_t inlinee);
    void locate_inlinees(uint32_t caller);
    void search_tree(uint32_t native_offset);
    std::pair<uint32_t, uint32_t> statement_around(uint32_t method, IlSpan span) const;
    void search_range(uint32_t method, uint32_t start, uint32_t end, unsigned depth);
    bool search_inlinees(uint32_t method, uint32_t offset, const CallTarget& target, unsigned depth);
    void follow_call(uint32_t method, uint32_t offset, MethodToken callee, bool is_gone, unsigned depth);
    void consider(Certainty certainty, uint32_t method, uint32_t offset);
    Choice& choice(Certainty certainty) { return choices_[static_cast<int>(certainty)]; }

    InlineTree tree_;
    bool has_tree_ = false;
    Vector<Method> methods_;  // Those of the tree, and then those that the IL leads to.
    struct Instruction {
        uint32_t offset;
        CallTarget target;
    };
    Vector<Instruction> instructions_;
    CallTarget seen_;
    unsigned calls_left_ = 0;
    bool is_far_from_statement_ = false;
    Choice choices_[static_cast<int>(Certainty::named) + 1] = {};
    Choice found_{};
    TailCallers tail_callers_;
    TailCallerId tail_caller_{};
};

}  // namespace mxt
