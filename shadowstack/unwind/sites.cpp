#include "shadowstack/unwind/sites.h"

#include <sys/auxv.h>

#include "shadowstack/base/mappings.h"
#include "shadowstack/unwind/managed_code.h"

namespace mxt {
namespace {

enum class SiteId : uint32_t {};

InternTable<SiteId, Site, 14> sites;

// Some threads end their chain of callers with a zero.
const Site end_of_stack{0, {RuleKind::outermost}, {}, hidden_code, false, 0, {0}};

// The unit tests link this code into their executable, and want its frames.
bool is_own_library(const NativeModule& module) {
    auto holds = [&](uintptr_t address) { return address >= module.start && address < module.end; };
    return holds(reinterpret_cast<uintptr_t>(&look_up_site)) && !holds(getauxval(AT_PHDR));
}

// The runtime does not report an image that several assemblies share.
bool find_in_unreported_image(uintptr_t address, ManagedCode& found) {
    Mapping mapping;
    return is_readable(address) && find_mapping(address, mapping, nullptr) && mapping.executable &&
           add_ready_to_run_image(mapping.file_start) && find_ready_to_run_code(address, found);
}

// A filter runs in a frame of its own, which no hook has seen.
FrameId hooked_method(const ManagedCode& code) {
    FrameId method =
        code.method && code.part != MethodPart::filter ? find_method_frame(code.method) : FrameId{};
    return method != FrameId{} && frames[method].is_hooked.load(relaxed) ? method : FrameId{};
}

void describe(Site& site) {
    site.rule = signal_rule(site.address);
    bool is_signal_return = site.rule.kind == RuleKind::signal;
    ManagedCode code;
    if (NativeModuleId id = frames[site.frame].module; id != NativeModuleId{}) {
        const NativeModule& module = native_module(id);
        if (!is_signal_return) site.rule = native_rule(module, site.address);
        site.kind = is_own_library(module) ? hidden_code : native_code;
        site.is_function_start = is_function_start(module, site.address);
    } else if (is_signal_return) {
        site.kind = native_code;
    } else if (find_ready_to_run_code(site.address, code) || find_compiled_code(site.address, code) ||
               find_in_unreported_image(site.address, code)) {
        site.rule = managed_rule(code, site.address);
        site.kind = managed_code;
        site.hooked = hooked_method(code);
        site.method = static_cast<uint32_t>(code.base + code.function.start());
        uint32_t size = function_end(code.base, code.function) - code.function.start();
        site.method_size = size <= UINT16_MAX ? static_cast<uint16_t>(size) : 0;
    }
}

// Null when memory is refused.
template <class Fill>
Site* site_of(FrameId frame, Fill fill) {
    SiteId id = sites.intern(
        mix(static_cast<uint32_t>(frame)), [=](const Site& known) { return known.frame == frame; },
        [=](Site& fresh) {
            fresh.frame = frame;
            fill(fresh);
        });
    return id == SiteId{} ? nullptr : &sites[id];
}

}  // namespace

const Site overflow_site{0, {}, {}, hidden_code, false, 0, {0}};
std::atomic<Site*> recent_sites[1 << recent_site_bits];

const Site& cut_site() {
    const Site* site = site_of(marker_frame(Marker::cut), [](Site& fresh) { fresh.kind = managed_code; });
    return site ? *site : overflow_site;
}

const Site& look_up_site(uintptr_t address, uint32_t generation) {
    if (!address) return end_of_stack;
    FrameId frame = code_frame(address);
    if (frames[frame].kind != FrameKind::code) return overflow_site;
    Site* found = site_of(frame, [=](Site& fresh) {
        fresh.address = address;
        describe(fresh);
    });
    if (!found) return overflow_site;
    Site& site = *found;
    if (generation) {
        site.generation.store(generation, relaxed);
        recent_site(address).store(&site, release);
    }
    return site;
}

}  // namespace mxt
