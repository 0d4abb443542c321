#include <ATen/Parallel.h>

#include "density/gaussian_mixture.hpp"
#include "kernels/conditioning.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kBlockValues = 1 << 19;
constexpr std::int64_t kMostBlockRows = 128;

class ConditionalMixture final : public Conditional {
 public:
  ConditionalMixture(const MixtureForm& form, const Whitening& whitening);

  [[nodiscard]] Draws draw(const Tensor& y, const DrawNoise& noise) const override;

 private:
  Tensor log_scales_;     // `[K]`
  Tensor centre_;         // `[D]`, in y.
  Tensor means_;          // `[D, K]`, in y from there.
  Tensor precisions_;     // `[D + 1, D · K]`, in y. The last row is Λr at the centre.
  Tensor level_weights_;  // `[L, K]`
  Layout layout_;
};

ConditionalMixture::ConditionalMixture(const MixtureForm& form, const Whitening& whitening)
    : layout_(form.layout()) {
  const auto factors = form.factors.to(at::kDouble);
  const auto latent_means = at::linalg_solve_triangular(
      factors, -form.offsets.to(at::kDouble).unsqueeze(2), /*upper=*/false);
  const auto roots = factors.matmul(whitening.matrix.t());
  log_scales_ = form.log_scales.to(at::kDouble).contiguous();
  centre_ = whitening.mean.contiguous();
  means_ = latent_means.squeeze(2).mm(whitening.inverse).t().contiguous();
  const auto precisions = roots.mT().bmm(roots).permute({1, 2, 0});
  precisions_ =
      at::cat({precisions.flatten(1), -(precisions * means_).sum(1).reshape({1, -1})}).contiguous();
  level_weights_ = layout_.has_levels() ? form.level_weights.to(at::kDouble).t().contiguous()
                                        : means_.slice(0, 0, 0);
}

ConditionalMixture::Draws ConditionalMixture::draw(const Tensor& y, const DrawNoise& noise) const {
  const auto rows = y.contiguous();
  const auto columns = rows.size(1);
  TORCH_CHECK(columns == layout_.width() && log_scales_.size(0) == means_.size(1));
  const auto draws = noise.uniforms.size(1);
  const bool is_shared = noise.uniforms.size(0) == 1;
  Draws result{.y = at::empty({rows.size(0), draws, columns}, at::kDouble),
               .log_marginals = at::empty({rows.size(0)}, at::kDouble)};

  const kernel::MixtureByComponent mixture{
      .components = static_cast<std::size_t>(means_.size(1)),
      .coordinates = static_cast<std::size_t>(layout_.continuous),
      .width = static_cast<std::size_t>(columns),
      .log_scales = values_of(log_scales_).data(),
      .centre = values_of(centre_).data(),
      .means = values_of(means_).data(),
      .precisions = values_of(precisions_).data(),
      .level_weights = values_of(level_weights_).data(),
      .groups = layout_.groups};
  const auto filled =
      at::constant_pad_nd((layout_.coordinates_of(rows) - centre_).nan_to_num(0), {0, 1}, 1)
          .contiguous();
  const auto block =
      std::clamp<std::int64_t>(kBlockValues / (precisions_.size(1) + 1), 1, kMostBlockRows);
  at::parallel_for(
      0, (rows.size(0) + block - 1) / block, 1, [&](std::int64_t begin, std::int64_t end) {
        for (auto first = begin * block; first < end * block; first += block) {
          const auto own = filled.slice(0, first, first + block);
          const auto slopes = own.mm(precisions_);
          const auto source = is_shared ? 0 : first * draws;
          kernel::condition(mixture,
                            {.draws = static_cast<std::size_t>(draws),
                             .rows = values_of(rows).data() + first * columns,
                             .filled = values_of(own).data(),
                             .slopes = values_of(slopes).data(),
                             .shares_noise = is_shared,
                             .uniforms = values_of(noise.uniforms).data() + source,
                             .normals = values_of(noise.normals).data() + source * columns},
                            values_of(result.log_marginals).subspan(first, own.size(0)),
                            values_of(result.y).data() + first * draws * columns);
        }
      });
  return result;
}

}  // namespace

std::unique_ptr<Conditional> GaussianMixture::conditional(const Whitening& whitening) const {
  return std::make_unique<ConditionalMixture>(form(), whitening);
}

}  // namespace ergon
