#include "shadowstack/unwind/sites.h"

#include <sys/auxv.h>

#include "shadowstack/base/mappings.h"
#include "shadowstack/unwind/managed_code.h"

namespace mxt {
namespace {

enum class SiteId : uint32_t {};

InternTable<SiteId, Site, 14> sites;

// Some threads end their chain of callers with a zero.
const Site end_of_stack{0, {RuleKind::outermost}, {}, hidden_code, false, {0}};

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
    }
}

}  // namespace

const Site overflow_site{0, {}, {}, hidden_code, false, {0}};
std::atomic<Site*> recent_sites[1 << recent_site_bits];

const Site& look_up_site(uintptr_t address, uint32_t generation) {
    if (!address) return end_of_stack;
    FrameId frame = code_frame(address);
    if (frames[frame].kind != FrameKind::code) return overflow_site;
    SiteId id = sites.intern(
        mix(static_cast<uint32_t>(frame)), [=](const Site& known) { return known.frame == frame; },
        [=](Site& fresh) {
            fresh.address = address;
            fresh.frame = frame;
            describe(fresh);
        });
    if (id == SiteId{}) return overflow_site;
    Site& site = sites[id];
    if (generation) {
        site.generation.store(generation, relaxed);
        recent_site(address).store(&site, release);
    }
    return site;
}

}  // namespace mxt
