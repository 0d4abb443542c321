#pragma once

#include <cstdint>

namespace ergon::test {

/// Registers a device that computes on the CPU but keeps a GPU's rules: an operation may not mix
/// its tensors or generators with the host's. Returns its name.
const char* simulated_device();

/// How often the host has waited for that device, or copied to it.
std::int64_t simulated_transfers();

}  // namespace ergon::test
