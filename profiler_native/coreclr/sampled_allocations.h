// Managed sampling. The runtime picks the objects and reports them as events, so its fast allocator stays on.
#pragma once

#include "profiler_native/coreclr/events.h"
#include "profiler_native/heaps/managed/collection.h"

namespace mxt {

// The events that sampling needs of this runtime's provider.
EventProvider sampling_events(const char16_t* provider_name);

// Returns false if the event is not a sample.
bool handle_sample_event(uint32_t id, Payload payload);

// Whether samples are followed by weak handles. If not, collections must report their survivors.
bool samples_have_handles();

// Finds out which samples have survived. `collection` must be closed.
void judge_samples(Collection& collection, int depth, bool is_background, const GenerationMap& after);

// Call once no more events can come.
void forget_samples();

}  // namespace mxt
