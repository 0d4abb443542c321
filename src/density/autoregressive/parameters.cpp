#include "density/autoregressive/parameters.hpp"

#include "density/packing.hpp"

namespace ergon {

std::map<std::string, Tensor*> AutoregressionParameters::named() {
  return {{"order", &order}, {"heaps", &heaps}, {"weights", &weights},         {"scores", &scores},
          {"knots", &knots}, {"edges", &edges}, {"regressions", &regressions}, {"noises", &noises}};
}

std::vector<kernel::Variable> AutoregressionParameters::chain(const Layout& layout) const {
  const auto count = layout.continuous;
  const auto total = count + std::ssize(layout.groups);
  const auto has_shape = [](const Tensor& values, at::IntArrayRef sizes) {
    return values.sizes() == sizes;
  };
  TORCH_CHECK(has_shape(order, {total}) && has_shape(heaps, {count}) && scores.dim() == 1 &&
                  scores.numel() >= 2 && has_shape(knots, {count, scores.numel()}) &&
                  has_shape(edges, {count, edges.size(1) / 2 * 2}) &&
                  has_shape(regressions, {count, 2, layout.width() + 1}) &&
                  has_shape(noises, {count, 2}) &&
                  std::get<0>(order.cpu().sort()).equal(at::arange(total)) &&
                  (edges.diff() >= 0).all().item<bool>(),
              "the autoregressive base does not fit the columns");
  std::vector<std::int64_t> firsts(layout.groups.size());
  std::exclusive_scan(layout.groups.begin(), layout.groups.end(), firsts.begin(), count);
  const auto cells = to_vector(((edges < kNoEdge / 2).sum(1) / 2).cpu());
  const auto heap_of = to_vector(heaps.cpu());

  std::vector<kernel::Variable> variables;
  std::vector<std::optional<std::size_t>> positions(layout.groups.size());
  kernel::Variable next;
  for (const auto ids = order.cpu(); const auto id : values_of<std::int64_t>(ids)) {
    auto own = next;
    if (id < count) {
      own.place = id;
      own.cells = static_cast<std::size_t>(cells[id]);
      if (heap_of[id] >= 0) own.heap = positions.at(static_cast<std::size_t>(heap_of[id]));
      TORCH_CHECK(heap_of[id] < 0 || own.heap, "a number comes before its heaps");
      next.features += kernel::kFeatures;
    } else {
      own.place = firsts[id - count];
      own.levels = layout.groups[id - count] + 1;
      TORCH_CHECK(own.levels <= kernel::kUnits);
      positions[id - count] = variables.size();
    }
    next.marks += own.own_marks();
    next.first_row += own.rows();
    variables.push_back(own);
  }
  return variables;
}

template <class Real>
PackedAutoregression<Real>::PackedAutoregression(const AutoregressionParameters& parameters,
                                                 const Layout& layout) {
  const auto keep = [&](const Tensor& values) {
    return values_of<Real>(arrays_.emplace_back(as_floats<Real>(values)));
  };
  model_ = {.variables = parameters.chain(layout),
            .coordinates = static_cast<std::size_t>(layout.continuous),
            .width = static_cast<std::size_t>(layout.width()),
            .weights = keep(parameters.weights),
            .scores = keep(parameters.scores),
            .knots = keep(parameters.knots),
            .edges = keep(parameters.edges),
            .regressions = keep(parameters.regressions),
            .noises = keep(parameters.noises)};
  const auto& last = model_.variables.back();
  TORCH_CHECK(model_.weights.size() == (last.first_row + last.rows()) * kernel::kUnits,
              "the autoregressive base has the wrong number of weights");
}

template <class Real>
Tensor PackedAutoregression<Real>::terms(const Tensor& rows, const Tensor& normals) const {
  const auto width = static_cast<std::int64_t>(model_.width);
  const auto count = std::ssize(model_.variables);
  TORCH_CHECK(rows.dim() == 2 && rows.size(1) == width &&
                  (!normals.defined() || normals.numel() == 2 * rows.numel()),
              "rows have the wrong shape: ", rows.sizes());
  auto terms = at::empty({rows.size(0), count}, rows.options());
  const auto values = values_of<Real>(rows);
  const auto noise = normals.defined() ? values_of<Real>(normals) : std::span<Real>();
  const auto out = values_of<Real>(terms);
  for_groups(rows.size(0), [&](std::int64_t first, std::int64_t end) {
    kernel::run_chain(model_, values.subspan(first * width, (end - first) * width),
                      noise.empty() ? nullptr : &noise[2 * first * width], &out[first * count]);
  });
  return terms;
}

template class PackedAutoregression<float>;
template class PackedAutoregression<double>;

void for_groups(std::int64_t rows, const std::function<void(std::int64_t, std::int64_t)>& work) {
  constexpr auto kSize = static_cast<std::int64_t>(kernel::kUnits);
  at::parallel_for(0, (rows + kSize - 1) / kSize, 1, [&](std::int64_t first, std::int64_t last) {
    work(first * kSize, std::min(last * kSize, rows));
  });
}

}  // namespace ergon
