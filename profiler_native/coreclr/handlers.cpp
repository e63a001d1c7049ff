#include "profiler_native/coreclr/handlers.h"

#include <algorithm>
#include <initializer_list>

#include "profiler_native/coreclr/assemblies.h"
#include "profiler_native/coreclr/runtime.h"
#include "profiler_native/model/switches.h"

namespace mxt {
namespace {

// The JIT has asked to inline `callee` into `caller` while it compiled `expression`.
struct Request {
    RuntimeId expression, caller, callee;

    bool operator==(const Request& other) const {
        return expression == other.expression && caller == other.caller && callee == other.callee;
    }
};

// Thousands of endpoints stay below the first. Past either, a method just has no frame.
constexpr size_t most_requests = 1 << 15, most_methods = 128;

std::atomic<bool> is_watching{false}, has_aspnet{false}, has_expressions{false};
MXT_THREAD_LOCAL RuntimeId expression_being_compiled;

SpinLock requests_lock;  // A leaf.
Vector<Request, Use::tables> requests;

bool starts_with_any(const char16_t* text, std::initializer_list<const char16_t*> starts) {
    for (const char16_t* start : starts) {
        const char16_t* at = text;
        while (*start && *start == *at) start++, at++;
        if (!*start) return true;
    }
    return false;
}

bool has_file_name(RuntimeId module, std::initializer_list<const char16_t*> starts) {
    Metadata::Name path = {};
    uintptr_t base = 0;
    uint32_t flags = 0;
    if (runtime->module_info(module, &base, Metadata::longest_name, path, &flags) < 0) return false;
    const char16_t* file = path;
    for (const char16_t* at = path; *at; at++) {
        if (*at == u'/') file = at + 1;
    }
    return starts_with_any(file, starts);
}

// An expression also calls accessors, constructors and operators, to bind arguments or to map objects.
bool could_be_handler(RuntimeId function) {
    RuntimeId type = 0, module = 0;
    Token token = 0, owner = 0;
    if (runtime->function_info(function, &type, &module, &token, 0, nullptr, nullptr) < 0 ||
        has_file_name(module, {u"System.", u"Microsoft."})) {
        return false;
    }
    Metadata* metadata = metadata_of(module);
    Metadata::Name name = {};
    return metadata && metadata->method(token, &owner, name) >= 0 &&
           !starts_with_any(name, {u"get_", u"set_", u"op_", u".ctor"});
}

}  // namespace

void watch_for_handlers() { is_watching.store(true); }

void look_for_aspnet(RuntimeId loaded_module) {
    if (!is_watching.load(relaxed) || (has_aspnet.load() && has_expressions.load())) return;
    if (has_file_name(loaded_module, {u"Microsoft.AspNetCore."})) has_aspnet.store(true);
    if (has_file_name(loaded_module, {u"System.Linq.Expressions."})) has_expressions.store(true);
    if (has_aspnet.load() && has_expressions.load()) change_events(monitor_jit_compilation);
}

void note_dynamic_compilation_started(RuntimeId function) {
    Untracked untracked;
    Metadata::Name name = {};
    bool is_expression = has_aspnet.load(relaxed) && runtime->dynamic_function_name(function, name) >= 0 &&
                         starts_with_any(name, {u"lambda_method"});
    expression_being_compiled = is_expression ? function : 0;
}

void note_dynamic_compilation_finished() { expression_being_compiled = 0; }

void note_inlining(RuntimeId caller, RuntimeId callee, int32_t* is_allowed) {
    *is_allowed = true;
    Request request{expression_being_compiled, caller, callee};
    Untracked untracked;
    if (!request.expression || (caller == request.expression && !could_be_handler(callee))) return;
    Locked locked(requests_lock);
    bool is_wanted = caller == request.expression;
    for (const Request& known : requests) {
        if (known == request) return;
        is_wanted |= known.expression == request.expression && known.callee == caller;
    }
    if (is_wanted && requests.size() < most_requests) requests.push(request);
}

void forget_handlers_in(RuntimeId dynamic_method) {
    Locked locked(requests_lock);
    Request* end = std::remove_if(requests.begin(), requests.end(),
                                  [=](const Request& known) { return known.expression == dynamic_method; });
    requests.shorten(static_cast<size_t>(end - requests.begin()));
}

bool read_handlers_in(RuntimeId dynamic_method, InlineTree& tree) {
    auto& methods = tree.methods;
    methods.clear();
    tree.statements.clear();
    if (!methods.reserve(most_methods)) return false;
    methods.push_reserved({dynamic_method, 0, 0, 0});
    Locked locked(requests_lock);
    // The JIT asks about a method's callees only after it has asked about that method.
    for (const Request& request : requests) {
        if (request.expression != dynamic_method) continue;
        for (auto caller = static_cast<uint32_t>(methods.size());
             caller-- && methods.size() < most_methods;) {
            if (methods[caller].function != request.caller) continue;
            auto added = static_cast<uint32_t>(methods.size());
            methods.push_reserved(
                {request.callee, caller, 0, std::exchange(methods[caller].first_inlinee, added)});
        }
    }
    return methods.size() > 1;
}

}  // namespace mxt
