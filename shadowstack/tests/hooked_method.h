// Native functions that pass for managed methods with hooks.
#pragma once

#include "call_hooks.h"
#include "shadowstack/tests/stacks.h"

namespace mxt::testing {

// Marks its caller's code as the walker would from the code header of a method with hooks.
template <class Body>
MXT_NOINLINE void call_from(FrameId method, Body& body) {
    const Site& site = site_at(caller_registers().pc, settled_generation());
    if (&site != &overflow_site && site.hooked != method) const_cast<Site&>(site).hooked = method;
    body();
}

// A frame that an exception removes gets no leave hook.
enum class Exit { by_return, by_exception };

template <uintptr_t function, class Body>
MXT_NOINLINE void hooked_method(Body body, Exit exit = Exit::by_return) {
    auto caller_sp = caller_registers().sp;
    FrameId method = method_frame(function);
    call_enter_hook(method, caller_sp);
    call_from(method, body);
    if (exit == Exit::by_return) call_leave_hook(caller_sp);
}

}  // namespace mxt::testing
