#include "rows/inputs/batches.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kWatchedTraining = 128;
constexpr std::int64_t kSpreadRows = 50000;
constexpr std::int64_t kMostCopies = 16;
constexpr double kRowsForHiddenOne = 8;
constexpr std::int64_t kRowsForForgotten = 5;
/// An input that is missing this often needs no hiding, which would blur what its gaps mean.
constexpr double kOftenMissing = 0.05;

}  // namespace

PredictorBatches::PredictorBatches(const Predictor& model, const MemberFolds& rows,
                                   const Tensor& forgettable, at::Device device,
                                   Generator& generator) {
  const auto& context = *model.context;
  const auto& targets = *model.target_map;
  const auto count = rows.x.size(0);
  const auto contexts =
      in_blocks(rows.x, 4096, [&](const Tensor& x) { return model.contexts(x).to(at::kFloat); });
  const auto copies = targets.schema().points().size(0) == 1
                          ? 1
                          : std::clamp<std::int64_t>(kSpreadRows / count, 1, kMostCopies);
  const auto cells = rows.x.index_select(1, model.targets).repeat({copies, 1});
  const auto uniforms = at::rand({cells.size(0), targets.shape().outputs}, generator, at::kDouble);
  const auto encoded = in_blocks(cells.size(0), 4096, [&](const auto& cut) {
    const auto [z, offsets] = targets.encode(cut(cells), cut(uniforms));
    return std::vector{z.to(at::kFloat), offsets};
  });
  contexts_ = contexts.to(device);
  z_ = encoded[0].to(device);

  const RowsInContext all{.z = encoded[0], .contexts = contexts, .offsets = encoded[1]};
  auto validation = all.select(rows.validation);
  validation.log_shares = rows.log_shares();
  watched_.validation = validation.thinned(kWatchedValidation).on(device);
  const auto first = rows.starts[-1].item<std::int64_t>();
  watched_.training = all.select(first + evenly_spaced(count - first, kWatchedTraining)).on(device);

  const auto may_hide = rows.x.isnan().sum(0) < kOftenMissing * static_cast<double>(count);
  // A user's cells are never hidden.
  const auto padded = [&](const Tensor& features) {
    return at::constant_pad_nd(features.to(at::kFloat), {0, contexts.size(1) - features.size(-1)})
        .to(device);
  };
  readers_ = padded(context.readers() & may_hide.unsqueeze(1));
  forgettings_ = padded(forgettable.to(at::kFloat).mm(context.readers().to(at::kFloat))) > 0;
  blanks_ = padded(context.blank());
}

RowsInContext PredictorBatches::at(const Tensor& chosen, Generator& generator) const {
  const auto rows = chosen.flatten();
  const auto contexts = contexts_.index_select(0, rows);
  const double wanted = static_cast<double>(chosen.size(1)) / kRowsForHiddenOne;
  const auto first = contexts.view({chosen.size(0), chosen.size(1), -1})
                         .slice(1, 0, std::llround(std::ceil(wanted)));
  const auto columns = readers_.size(0);
  const auto uniforms =
      at::rand({first.size(0), first.size(1), columns + 2}, generator, contexts.options());
  // Most lose a cell or two, and a few lose nearly all.
  auto rates = uniforms.slice(2, -1).pow(3).clamp_min(1 / static_cast<double>(columns));
  if (wanted < std::ceil(wanted)) rates *= uniforms.slice(2, -2, -1) < wanted / std::ceil(wanted);
  const auto is_hidden = (uniforms.slice(2, 0, -2) < rates).type_as(contexts).matmul(readers_) > 0;
  first.copy_(at::where(is_hidden, blanks_, first));
  if (forgettings_.size(0) > 0) {
    const auto last = contexts.view({chosen.size(0), chosen.size(1), -1})
                          .slice(1, chosen.size(1) - chosen.size(1) / kRowsForForgotten);
    const auto sets =
        at::randint(forgettings_.size(0), {last.size(0) * last.size(1)}, generator, rows.options());
    last.copy_(at::where(forgettings_.index_select(0, sets).view(last.sizes()), blanks_, last));
  }
  return {.z = points_of(rows, generator), .contexts = contexts};
}

Tensor PredictorBatches::points_of(const Tensor& rows, Generator& generator) const {
  const auto count = contexts_.size(0);
  const auto copies = at::randint(z_.size(0) / count, rows.sizes(), generator, rows.options());
  return z_.index_select(0, rows.add(copies, count));
}

}  // namespace ergon
