#include "columns/features.hpp"
#include "density/exact_energy.hpp"
#include "training/checkpoint.hpp"

namespace ergon {

std::vector<FeatureKind> feature_kinds() {
  return {
      ERGON_ENTRY(FeatureKind, input_features),
  };
}

Context::Context(std::vector<std::string> names, const std::vector<std::int64_t>& places,
                 std::int64_t columns)
    : names_(std::move(names)),
      is_hidden_(at::ones({columns}, at::kBool).index_fill_(0, at::tensor(places), false)) {
  features_.reserve(names_.size());
  for (const auto& name : names_)
    features_.push_back(register_module(name, find_in(feature_kinds(), name, "feature").make()));
}

std::shared_ptr<Context> Context::fit(const GivenCells& given, bool is_in_time,
                                      Checkpoint& checkpoint, Notices& notices) {
  auto kinds = feature_kinds();
  std::erase_if(kinds, [&](const FeatureKind& kind) { return is_in_time && !kind.suits_time; });
  auto context = std::make_shared<Context>(checkpoint.kept("context", names_in(kinds)),
                                           given.places, given.x.size(1));
  for (const auto& features : context->features_) features->fit(given, notices);
  checkpoint.keep("context", tensors_of(*context));
  return context;
}

Tensor Context::forward(const Tensor& x, const Tensor& first) const {
  std::vector<Tensor> parts;
  parts.reserve(1 + features_.size());
  if (first.defined()) parts.push_back(first);
  for (const auto& features : features_) {
    const auto own = features->forward(x.masked_fill(is_hidden_, NAN));
    parts.push_back(suits_exact_kernel(own) ? own.nan_to_num(0, HUGE_VAL, -HUGE_VAL)
                                            : own.masked_fill(own.isnan(), 0));
  }
  return parts.size() == 1 ? parts[0] : at::cat(parts, 1);
}

Tensor Context::usual() const {
  std::vector<Tensor> parts;
  parts.reserve(features_.size());
  for (const auto& features : features_)
    parts.push_back(features->usual().expand({features->forward(no_cells()).size(1)}));
  return at::cat(parts);
}

Tensor Context::readers() const {
  std::vector<Tensor> parts;
  parts.reserve(features_.size());
  for (const auto& features : features_)
    parts.push_back(
        features->readers(is_hidden_.numel()).expand({-1, features->forward(no_cells()).size(1)}) &
        ~is_hidden_.unsqueeze(1));
  return at::cat(parts, 1);
}

}  // namespace ergon
