#include "shadowstack/clr_internals/address_lookup_gate.h"

#include <thread>

#include "shadowstack/tests/stacks.h"

using namespace mxt;

TEST(no_lookup_passes_while_any_suspension_is_pending) {
    AddressLookupGate gate;
    auto passes = [&] { return gate.pass([] {}); };
    CHECK(!passes());
    gate.on_resuming();
    gate.open();
    CHECK(passes());
    gate.on_suspending();
    gate.on_suspending();
    gate.on_resuming();
    CHECK(!passes());
    gate.on_resuming();
    CHECK(passes());
}

TEST(a_suspension_waits_for_the_lookups_under_way) {
    AddressLookupGate gate;
    gate.open();
    std::atomic<bool> is_suspended{false};
    std::thread suspender;
    CHECK(gate.pass([&] {
        suspender = std::thread([&] {
            gate.on_suspending();
            is_suspended = true;
        });
        while (gate.pass([] {})) std::this_thread::yield();
        CHECK(!is_suspended);
    }));
    suspender.join();
    CHECK(is_suspended);
}
