#include "profiler_native/coreclr/call_place.h"

#include <algorithm>

#include "profiler_native/coreclr/assemblies.h"
#include "profiler_native/coreclr/handlers.h"
#include "profiler_native/coreclr/runtime.h"

namespace mxt {
namespace {

// Limits on the search for one frame. Past them, the frame stays as it is.
constexpr unsigned deepest = 24;
constexpr unsigned most_calls = 512;

// The JIT inlines more than this many bytes of IL only on request, or rarely, where a profile shows it hot.
constexpr uint32_t largest_inlinee = 128;

IlSpan joined(IlSpan one, IlSpan other) {
    if (!one.offset || !other.offset) return one.offset ? one : other;
    uint32_t first = std::min(one.offset, other.offset);
    return {first, std::max(one.offset + one.length, other.offset + other.length) - first};
}

IlSpan instruction_at(uint32_t offset) { return {offset + 1, 0}; }

bool can_be_inlined(MethodToken method, const IlCode& code) {
    constexpr uint32_t no_inlining = 8, aggressive_inlining = 0x100;
    uint32_t flags = metadata_of(method.module)->method_flags(method.token).implementation;
    return !(flags & no_inlining) && (code.size() <= largest_inlinee || (flags & aggressive_inlining));
}

}  // namespace

Certainty CallPlaceSearch::search(const Call& call, const CallTarget& seen) {
    tail_caller_ = {};
    bool is_dynamic = !call.code_start;
    // A thunk has the token of the method that it leads to, but none of its statements.
    if (!is_dynamic && !call.statement.offset) return Certainty::none;
    has_tree_ = is_dynamic ? read_handlers_in(call.function, tree_)
                           : tree_.read(call.code_start, call.function, runtime_major_version());
    if ((is_dynamic && !has_tree_) || !start(seen)) return Certainty::none;
    for (const InlineTree::Method& method : tree_.methods)
        methods_.push_reserved({method, {}, {}, {}, false, false});

    if (is_dynamic) {
        search_handlers();
    } else if (!methods_.empty()) {
        search_tree(static_cast<uint32_t>(call.return_address - 1 - call.code_start));
    } else {
        IlSpan span = call.statement;
        methods_.push_reserved({{call.function, 0, 0, 0}, {}, {}, {}, false, false});
        search_range(0, span.offset - 1, span.offset + span.length, 0);
    }
    // An expression's own IL cannot be read, so what a handler does not name may as well be the expression's.
    Certainty certainty = choose(is_dynamic ? Certainty::related : Certainty::possible);
    if (certainty >= Certainty::related) stop_at_tail_caller();
    return certainty;
}

bool CallPlaceSearch::search_tail_calls(TailCallerId instruction, const CallTarget& seen) {
    MethodToken first = tail_callers_[instruction];
    if (!first.token || !seen.is_call() || !start(seen)) return false;
    // A method of the same name is another override, which the instruction can have called itself.
    if (CallTarget::of_method(first).method == seen.method && seen.is_virtual()) {
        tail_callers_.note_again(instruction, seen.definition);
        return false;
    }
    has_tree_ = true;  // Nothing is left in the frame of a method that is gone.
    methods_.push_reserved({{}, first, {}, {}, false, true});
    search_range(0, 0, UINT32_MAX, 0);
    return choose(Certainty::related) != Certainty::none;
}

bool CallPlaceSearch::start(const CallTarget& seen) {
    seen_ = seen;
    calls_left_ = most_calls;
    is_far_from_statement_ = false;
    for (Choice& made : choices_) made = {};
    methods_.clear();
    return methods_.reserve(tree_.methods.size() + most_calls + 1);
}

Certainty CallPlaceSearch::choose(Certainty weakest) {
    for (Certainty certainty :
         {Certainty::named, Certainty::inferred, Certainty::related, Certainty::possible}) {
        found_ = choice(certainty);
        if (certainty >= weakest && found_.is_made && (calls_left_ || certainty == Certainty::named))
            return certainty;
    }
    return Certainty::none;
}

void CallPlaceSearch::search_handlers() {
    methods_[0].function = 0;
    for (uint32_t handler = methods_[0].first_inlinee; handler; handler = methods_[handler].next_sibling) {
        if (definition_of(handler) == seen_.definition) return;  // It has a frame of its own.
    }
    for (uint32_t handler = methods_[0].first_inlinee; handler; handler = methods_[handler].next_sibling)
        search_range(handler, 0, UINT32_MAX, 1);
}

void CallPlaceSearch::stop_at_tail_caller() {
    MethodToken callee =
        choice(Certainty::named).is_made && seen_.is_call() ? seen_.definition : MethodToken{};
    for (uint32_t method = found_.method; method != 0; method = methods_[method].caller) {
        if (!methods_[method].is_gone) continue;
        callee = methods_[method].definition;
        found_.method = methods_[method].caller;
        found_.span = methods_[method].call;
    }
    MethodToken caller = definition_of(found_.method);
    // Of several calls, only those of a method that is gone are known to have the same callee.
    bool is_one_call = !found_.span.length || !(callee == seen_.definition);
    // The core library's virtual calls reach too many overrides for one sighting to say anything.
    bool is_open = callee == seen_.definition && caller.module == core_library_module() && seen_.is_virtual();
    if (callee.token && caller.token && is_one_call && !is_open)
        tail_caller_ = tail_callers_.note(caller, found_.span.offset - 1, callee);
}

MethodToken CallPlaceSearch::definition_of(uint32_t index) {
    Method& method = methods_[index];
    if (!method.definition.token && method.function) method.definition = MethodToken::of(method.function);
    return method.definition;
}

IlSpan CallPlaceSearch::call_to(uint32_t inlinee) {
    locate_inlinees(methods_[inlinee].caller);
    return methods_[inlinee].call;
}

// The tree does not say which instruction each inlinee replaces, but the JIT numbers them in the order of the
// IL. So the second of two copies of a method replaces the second of two calls to it, or one of the last two
// of three.
void CallPlaceSearch::locate_inlinees(uint32_t caller) {
    if (!methods_[caller].first_inlinee || std::exchange(methods_[caller].has_located_inlinees, true)) return;
    MethodToken definition = definition_of(caller);
    instructions_.clear();
    IlCode(definition).for_each_call(0, UINT32_MAX, [&](const IlCall& call) {
        instructions_.push({call.offset, CallTarget::of_instruction(definition.module, call)});
    });
    auto for_each_inlinee = [&](auto visit) {
        for (uint32_t next = methods_[caller].first_inlinee; next; next = methods_[next].next_sibling)
            visit(methods_[next]);
    };
    for_each_inlinee([](Method& inlinee) { inlinee.as_callee = CallTarget::of_callee(inlinee.function); });
    for_each_inlinee([&](Method& inlinee) {
        auto names_it = [&](const Instruction& call) { return call.target.names(inlinee.as_callee); };
        auto calls = static_cast<size_t>(std::count_if(instructions_.begin(), instructions_.end(), names_it));
        size_t before = 0, after = 0, number = 0;
        for_each_inlinee([&](const Method& other) {
            if (other.as_callee.definition == inlinee.as_callee.definition && &other != &inlinee)
                (&other < &inlinee ? before : after)++;
        });
        if (before + after >= calls) before = after = 0;
        for (const Instruction& call : instructions_) {
            if (calls ? !names_it(call) : !call.target.invokes_delegate()) continue;
            if (!calls || (number >= before && number < calls - after))
                inlinee.call = joined(inlinee.call, instruction_at(call.offset));
            number++;
        }
    });
}

// The code after an inlined method's last statement can belong to the rest of its caller's statement, and an
// argument can be computed where the inlined method uses it. So the callers' statements are searched next.
void CallPlaceSearch::search_tree(uint32_t native_offset) {
    InlineTree::Statement mapped{};
    for (const InlineTree::Statement& statement : tree_.statements) {
        if (statement.native_offset <= native_offset) mapped = statement;
    }
    auto climb = [&](auto search) {
        IlSpan span = instruction_at(mapped.il_offset);
        for (uint32_t method = mapped.method; !choice(Certainty::named).is_made;
             method = methods_[method].caller) {
            if (span.offset) search(method, span);
            if (method == 0) break;
            span = call_to(method);
        }
    };
    auto settle = [this] {
        for (Choice& made : choices_) made.is_final = made.is_made;
    };
    // First what runs from the mapped place until the next one.
    bool runs_on = true;
    climb([&](uint32_t method, IlSpan span) {
        auto [start, end] = statement_around(method, span);
        if (runs_on)
            search_range(method, method == mapped.method ? start : span.offset + span.length, end, 0);
        runs_on &= end == UINT32_MAX;
    });
    settle();
    climb([&](uint32_t method, IlSpan span) {
        auto [start, end] = statement_around(method, span);
        if (method != mapped.method) search_range(method, start, end, 0);
        settle();
    });
    // The JIT also moves a variable's only assignment to where the variable is used. But the object can as
    // well be the runtime's own, made while it prepared a call. So this is a last resort, and never certain.
    if (!seen_.is_allocation() || (choice(Certainty::related).is_made && seen_.is_common_in_runtime()))
        return;
    is_far_from_statement_ = true;
    climb([&](uint32_t method, IlSpan span) {
        search_range(method, 0, span.offset - 1, 0);
        settle();
    });
}

// Optimised code leaves statements out of the map, so each covers all the IL up to the next one.
std::pair<uint32_t, uint32_t> CallPlaceSearch::statement_around(uint32_t method, IlSpan span) const {
    uint32_t start = 0, end = UINT32_MAX;
    for (const InlineTree::Statement& statement : tree_.statements) {
        if (statement.method != method) continue;
        if (statement.il_offset < span.offset) start = std::max(start, statement.il_offset);
        if (statement.il_offset >= span.offset + span.length) end = std::min(end, statement.il_offset);
    }
    return {start, end};
}

void CallPlaceSearch::search_range(uint32_t method, uint32_t start, uint32_t end, unsigned depth) {
    MethodToken definition = definition_of(method);
    bool is_known = methods_[method].function;
    if (depth == deepest) calls_left_ = 0;
    IlCode(definition).for_each_call(start, end, [&](const IlCall& call) {
        if (!calls_left_ || (methods_[method].is_gone && !call.is_in_tail_position())) return;
        calls_left_--;
        CallTarget target = CallTarget::of_instruction(definition.module, call);
        if (is_far_from_statement_ && !target.type && choice(Certainty::related).is_made)
            return;  // `new T[]` fits anything.
        bool is_inlined = search_inlinees(method, call.offset, target, depth);
        if (target.names(seen_)) {
            // An inlined virtual call keeps a real one, for objects of other types.
            bool is_certain = is_known && !is_far_from_statement_ && (!is_inlined || seen_.is_allocation());
            consider(is_certain ? Certainty::named : Certainty::inferred, method, call.offset);
        } else if (!is_inlined) {
            if (is_known && (target.is_call() || !seen_.is_call()))
                consider(Certainty::possible, method, call.offset);
            // With a tree, the inlinees are known. A method without IL is a P/Invoke or the runtime's own.
            bool is_related =
                target.definition.token
                    ? !seen_.definition.token && !seen_.is_call() && !IlCode(target.definition).size()
                    : (!is_known || !has_tree_) && target.is_related_to(seen_);
            if (is_related) consider(Certainty::related, method, call.offset);
            if (target.definition.token) {
                follow_call(method, call.offset, target.definition, has_tree_, depth);
            } else if (seen_.is_call()) {
                follow_call(method, call.offset, tail_callers_[tail_callers_.find(definition, call.offset)],
                            true, depth);
            }
        }
    });
}

// Searches what is left of them after their last mapped statement. Returns whether the call surely has one.
bool CallPlaceSearch::search_inlinees(uint32_t method, uint32_t offset, const CallTarget& target,
                                      unsigned depth) {
    bool is_inlined = false;
    for (uint32_t inlinee = methods_[method].first_inlinee; inlinee;
         inlinee = methods_[inlinee].next_sibling) {
        IlSpan call = call_to(inlinee);
        if (!call.offset || offset + 1 - call.offset > call.length ||
            !(target.names(methods_[inlinee].as_callee) || target.invokes_delegate())) {
            continue;
        }
        uint32_t start = 0;
        for (const InlineTree::Statement& statement : tree_.statements) {
            if (statement.method == inlinee) start = std::max(start, statement.il_offset);
        }
        search_range(inlinee, start, UINT32_MAX, depth + 1);
        is_inlined |= !call.length;
    }
    return is_inlined;
}

// The callee was not seen, so either the frame's call is another one or the callee has no frame.
void CallPlaceSearch::follow_call(uint32_t method, uint32_t offset, MethodToken callee, bool is_gone,
                                  unsigned depth) {
    if (!callee.token || seen_.kind == CallTarget::Kind::unknown) return;
    IlCode code(callee);
    is_gone = is_gone || !can_be_inlined(callee, code);
    if (!code.size() || (is_gone && !seen_.is_call())) return;
    for (uint32_t caller = method; caller != 0; caller = methods_[caller].caller) {
        if (methods_[caller].definition == callee) return;
    }
    methods_.push_reserved({{0, method, 0, 0}, callee, {}, instruction_at(offset), false, is_gone});
    search_range(static_cast<uint32_t>(methods_.size() - 1), 0, UINT32_MAX, depth + 1);
}

void CallPlaceSearch::consider(Certainty certainty, uint32_t method, uint32_t offset) {
    Choice& made = choice(certainty);
    IlSpan span = instruction_at(offset);
    if (made.is_final) return;
    if (!made.is_made) made = {true, false, method, span};
    // Copies of one method differ only in the line that calls them.
    Method &chosen = methods_[made.method], &other = methods_[method];
    if (method && made.method && chosen.caller == other.caller && chosen.definition == other.definition) {
        chosen.call = joined(call_to(made.method), call_to(method));
        method = made.method;
    }
    while (made.method != method) {
        uint32_t& inner = method > made.method ? method : made.method;
        (method > made.method ? span : made.span) = call_to(inner);
        inner = methods_[inner].caller;
    }
    made.span = joined(made.span, span);
}

}  // namespace mxt
