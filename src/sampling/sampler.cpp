#include "sampling/sampler.hpp"

#include <array>

#include "core/catalogue.hpp"
#include "sampling/langevin.hpp"
#include "sampling/momentum.hpp"

namespace ergon {
namespace {

struct SamplerKind {
  std::string_view name;
  std::unique_ptr<Sampler> (*make)(const SamplerSettings&);
};

constexpr std::array kSamplers{
    SamplerKind{.name = "mala", .make = make_mala},
    SamplerKind{.name = "ula", .make = make_unadjusted_langevin},
    SamplerKind{.name = "hmc", .make = make_hmc},
    SamplerKind{.name = "underdamped", .make = make_underdamped_langevin},
};

}  // namespace

std::unique_ptr<Sampler> make_sampler(std::string_view name, const SamplerSettings& settings) {
  return find_in(kSamplers, name, "sampler").make(settings);
}

std::vector<std::string> sampler_names() { return names_in(kSamplers); }

}  // namespace ergon
